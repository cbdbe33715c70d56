"""Stored results as tables and arrays."""

from .._adata.results import StaleResultError
from ._cellxgene import for_cellxgene
from ._imputation import consensus, imputation_audit, imputed_mask
from ._result_info import ResultInfo, result_info
from ._results import stored_results
from ._separation import cluster_separation
from ._stability import (
    cluster_composition,
    pipeline_steps,
    stability_clusters,
    stability_pairs,
    stability_runs,
    stability_scores,
    stability_sweep,
)

__all__ = [
    "ResultInfo",
    "StaleResultError",
    "cluster_composition",
    "cluster_separation",
    "consensus",
    "for_cellxgene",
    "imputation_audit",
    "imputed_mask",
    "pipeline_steps",
    "result_info",
    "stability_clusters",
    "stability_pairs",
    "stability_runs",
    "stability_scores",
    "stability_sweep",
    "stored_results",
]
