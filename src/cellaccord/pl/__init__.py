"""Plots. Each reads stored results only, takes `ax`, and returns Axes."""

from ._consensus import consensus
from ._distributions import stability
from ._embedding import stability_embedding
from ._imputation import imputation
from ._separation import cluster_separation
from ._stability import stability_pairs, stability_runs
from ._sweep import stability_sweep
from ._tree import cluster_tree

__all__ = [
    "cluster_separation",
    "cluster_tree",
    "consensus",
    "imputation",
    "stability",
    "stability_embedding",
    "stability_pairs",
    "stability_runs",
    "stability_sweep",
]
