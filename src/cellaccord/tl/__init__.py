"""Tools: cluster stability, its controls, and an audit of imputation."""

from .._replay.recipes import KMeansRecipe, LeidenRecipe
from ._audit import imputation_audit
from ._consensus import find_consensus_clusters
from ._kmeans import kmeans
from ._merge import merge_clusters
from ._score_runs import score_runs
from ._seeds import seed_stability
from ._separation import score_separation
from ._standard import standard_leiden
from ._subsample import subsample_stability
from ._sweep import stability_sweep

__all__ = [
    "KMeansRecipe",
    "LeidenRecipe",
    "find_consensus_clusters",
    "imputation_audit",
    "kmeans",
    "merge_clusters",
    "score_runs",
    "score_separation",
    "seed_stability",
    "stability_sweep",
    "standard_leiden",
    "subsample_stability",
]
