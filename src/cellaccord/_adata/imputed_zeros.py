"""The fraction of the zeros that an imputation has filled."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arrays.blocks import Block, Rows
from .imputation import read_output


def summarize_imputed_zeros(
    adata: AnnData, key: str, observed: Rows, groups: pd.Categorical
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a table with one row per group, and the fraction for each gene."""
    gene_count = adata.n_vars

    def count_nonzeros(block: Block) -> tuple[np.ndarray, np.ndarray]:
        return np.diff(block.indptr), np.bincount(block.genes, minlength=gene_count)

    cell_zero_counts, gene_zero_counts = [], np.full(gene_count, adata.n_obs)
    for cell_counts, gene_counts in observed.map(count_nonzeros):
        cell_zero_counts.append(gene_count - cell_counts)
        gene_zero_counts -= gene_counts
    imputed_counts = read_output(adata, key, "obs").to_numpy(np.int64)
    cells = pd.DataFrame({"n_cells": 1, "n_zeros": np.concatenate(cell_zero_counts), "n_imputed": imputed_counts})
    table = cells.groupby(groups, observed=True).sum()
    table["zeros_filled"] = table["n_imputed"] / table["n_zeros"]
    gene_fractions = read_output(adata, key, "var").to_numpy() / np.where(
        gene_zero_counts > 0, gene_zero_counts, np.nan
    )
    return table.set_axis(table.index.astype(object)), gene_fractions.astype(np.float32)
