"""Repetition of a stored imputation on a subset of the cells, or on modified values."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from anndata import AnnData
from threadpoolctl import threadpool_limits

from .._arrays.normalization import ScaleName
from .._arrays.statistics import compute_matrix_statistics
from .._arrays.views import mask_genes
from .._impute.config import ImputationConfig
from .._impute.flavors import FLAVORS
from .._impute.imputer import create_scale, fit_imputation
from .._impute.problem import ImputationProblem
from . import columns, layers, matrices
from .expression_input import find_expression_features
from .imputation import ImputationResult, read_output
from .references import ColumnKey
from .results import StaleResultError


def read_batches(adata: AnnData, batch_key: ColumnKey | None) -> np.ndarray:
    """Return each cell's batch. Without `batch_key`, all cells form one."""
    return (
        np.zeros(adata.n_obs, int) if batch_key is None else columns.read_complete_codes(adata, batch_key, "batch_key")
    )


@dataclass(frozen=True, eq=False)
class StoredImputer:
    """The parameters and per-cell inputs of a stored imputation, as plain data."""

    config: ImputationConfig
    scale: ScaleName
    gene_mask: np.ndarray
    feature_mask: np.ndarray
    batches: np.ndarray
    ensemble_labels: np.ndarray | None

    @classmethod
    def from_adata(cls, adata: AnnData, key: str) -> Self:
        """Read the imputation `key`."""
        result = ImputationResult.read(adata, key)
        params = result.params
        config = ImputationConfig.from_params(params)
        flavor = FLAVORS[config.flavor]
        if result.model_version != flavor.model_version:
            raise StaleResultError(
                f"The imputation {key!r} has model_version={result.model_version}; expected {flavor.model_version} "
                f"for flavor={config.flavor!r}. Run ca.pp.ccimpute again, then repeat the steps that used its layer."
            )
        labels = None
        if params["ensemble"] is not None:
            labels = np.asarray(read_output(adata, key, "obsm"), np.int64)
            if flavor.value_model.pools_batches:  # each batch's labels are stored with an offset of n_clusters
                labels = np.where(labels < 0, -1, labels % params["n_clusters"])
        return cls(
            replace(config, n_clusters=None) if result.summary["n_clusters_estimated"] else config,
            params["scale"],
            matrices.resolve_gene_mask(adata, params["mask_var"]) & find_expression_features(adata),
            find_expression_features(adata),
            read_batches(adata, params["batch_key"]),
            labels,
        )

    def impute(self, values: Any, cell_indices: np.ndarray, *, thread_count: int = 1) -> Any:
        """Impute `values`, which has one row for each of `cell_indices`, and return a matrix of the same format."""
        config = replace(
            self.config, n_clusters=self.config.n_clusters and min(self.config.n_clusters, len(cell_indices))
        )
        batches = np.unique(self.batches[cell_indices], return_inverse=True)[1]
        labels = None if self.ensemble_labels is None else self.ensemble_labels[cell_indices]
        with threadpool_limits(1, "blas"):
            rows = matrices.create_rows(values, thread_count)
            gene_rows = mask_genes(rows, self.feature_mask)
            statistics = compute_matrix_statistics(gene_rows)
            scale = create_scale(config.flavor, self.scale, statistics)[0]
            problem = ImputationProblem(gene_rows, statistics, scale, config, batches, self.gene_mask, thread_count)
            fit = fit_imputation(problem, layers.select_layer_dtype(values, statistics), labels)
            observed_counts = (statistics if rows is gene_rows else compute_matrix_statistics(rows)).observed_counts
            entry_count = int(observed_counts.sum() + fit.imputed_counts.sum())
            return layers.build_layer(values, rows, fit.impute_block, entry_count, thread_count)[0]
