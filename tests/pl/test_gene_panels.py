"""Observed beside imputed values of several genes."""

import numpy as np
import pytest
import scanpy as sc
from anndata.acc import A

import cellaccord as ca

GENES = ["MS4A1", "CD3D"]


def test_dots_have_the_observed_and_imputed_detection_rates(analyzed):
    dots = ca.pl.imputation(analyzed, GENES, groupby="cell_type").collections[0]
    tables = [sc.get.obs_df(analyzed, GENES, use=source) for source in (A.X, A.layers["ccimpute"])]
    expected = [(table > 0).groupby(analyzed.obs["cell_type"], observed=True).mean() for table in tables]
    np.testing.assert_allclose(dots.get_sizes() / dots.get_sizes().max(), np.ravel(expected) / np.max(expected))
    assert np.sum(expected[1].to_numpy()) > np.sum(expected[0].to_numpy())


def test_embedding_has_an_observed_and_an_imputed_tile_per_gene(analyzed):
    ax = ca.pl.imputation(analyzed, GENES, basis="pca")
    assert [text.get_text() for text in ax.texts] == [
        f"{gene}, {state}" for gene in GENES for state in ("observed", "imputed")
    ]
    subset = analyzed[:, "CD3D"]
    assert [np.count_nonzero(tile.get_array()) for tile in ax.collections[2:]] == [
        subset.X.nnz,
        subset.layers["ccimpute"].nnz,
    ]


def test_too_many_genes_are_refused(analyzed):
    with pytest.raises(ValueError, match="Pass 1 to 12"):
        ca.pl.imputation(analyzed, analyzed.var_names[:13], basis="pca")
