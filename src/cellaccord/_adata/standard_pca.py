"""The PCA of `tl.standard_leiden`."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from anndata import AnnData
from fast_array_utils.stats import mean_var

from .._arrays.blocks import Block, Rows
from .._arrays.normalization import Scale
from .._arrays.pca import check_varies, compute_pca
from .._arrays.sampling import permute_indices
from . import matrices
from .expression_input import find_expression_features, read_expression

GENE_COUNT, COMPONENT_COUNT, GENE_SELECTION_SAMPLE_SIZE = 2000, 50, 30_000


def compute_standard_pca(
    adata: AnnData, layer: str | None, thread_count: int
) -> tuple[np.ndarray, np.ndarray, dict[str, Any], float]:
    """Return the coordinates, the loadings, a description of the steps and the total variance."""
    matrix, name, target_sum = matrices.select_matrix(adata, layer), matrices.describe_matrix(layer), None
    _, rows, statistics, scale_name = read_expression(adata, matrix, name, None, thread_count, allows_scaled=True)
    gene_indices = np.flatnonzero(find_expression_features(adata))
    if scale_name is None:  # scaled values need no further step
        values = matrices.load_matrix(matrix).astype(np.float32, copy=False)
        values = values if len(gene_indices) == adata.n_vars else values[:, gene_indices]
    else:
        target_sum = statistics.median_total if scale_name == "linear" else None
        scale = Scale() if target_sum is None else Scale.from_totals(statistics.totals, target_sum)
        if len(gene_indices) > GENE_COUNT:
            is_sampled = permute_indices(adata.n_obs, 0) < GENE_SELECTION_SAMPLE_SIZE
            gene_indices = gene_indices[_select_variable_genes(_read_logarithms(rows, scale, is_sampled, gene_indices))]
        values = _read_logarithms(rows, scale, np.ones(adata.n_obs, bool), gene_indices)
    points, components = compute_pca(values, COMPONENT_COUNT)
    loadings = np.zeros((adata.n_vars, len(components)))
    loadings[gene_indices] = components.T
    steps = {"source": name, "target_sum": target_sum, "n_genes": len(gene_indices), "n_components": len(components)}
    return points, loadings, steps, float(mean_var(values, axis=0, correction=1)[1].sum())


def _read_logarithms(rows: Rows, scale: Scale, cell_mask: np.ndarray, gene_indices: np.ndarray) -> sp.csr_matrix:
    """Collect part of the matrix as natural logarithms, block by block, so that it is never copied entirely."""

    def read_block(block: Block) -> sp.csr_matrix:
        values = scale.apply_log(block).to_csr(rows.shape[1])[cell_mask[block.rows]]
        values = values if len(gene_indices) == rows.shape[1] else values[:, gene_indices]
        return values if scale.factors is None else values * np.float32(np.log(2))

    return sp.vstack(list(rows.map(read_block)), format="csr")


def _select_variable_genes(values: sp.csr_matrix) -> np.ndarray:
    import scanpy as sc

    check_varies(values)
    sc.pp.highly_variable_genes(adata := AnnData(values), flavor="seurat", n_top_genes=GENE_COUNT)
    return np.flatnonzero(adata.var["highly_variable"])
