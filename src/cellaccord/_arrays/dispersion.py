"""The selection of variable genes by their normalized dispersion (Satija et al. 2015)."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

BIN_COUNT = 20


def select_dispersed_genes(logarithms: sp.csr_matrix, gene_count: int) -> np.ndarray:
    """Return the ascending indices of the `gene_count` genes that scanpy's flavor "seurat" selects, with any ties."""
    cell_count, values = logarithms.shape[0], np.expm1(logarithms.data).astype(np.float64)
    means, squares = (
        np.bincount(logarithms.indices, weights, logarithms.shape[1]) / cell_count for weights in (values, values**2)
    )
    variances = (squares - means**2) * cell_count / (cell_count - 1)
    dispersions = pd.Series(np.log(np.divide(variances, means, out=np.full(len(means), np.nan), where=variances > 0)))
    bins = dispersions.groupby(pd.cut(np.log1p(means), BIN_COUNT, labels=False))
    scores = (dispersions - bins.transform("mean")) / bins.transform("std")
    # A gene that is alone in its bin scores 1.
    scores[(bins.transform("count") == 1) & dispersions.notna()] = 1
    return np.sort(scores.dropna().nlargest(gene_count, keep="all").index)
