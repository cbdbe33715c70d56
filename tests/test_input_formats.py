"""Unusual matrices, through every function that reads them."""

import numpy as np
import pytest
import scipy.sparse as sp
from anndata import AnnData
from helpers import MATRIX_FORMATS, READERS, assert_raises_without_mutation, to_dense

import cellaccord as ca


def analyze_matrix(matrix):
    adata = AnnData(matrix)
    ca.pp.ccimpute(adata, 3)
    ca.tl.imputation_audit(adata)
    ca.tl.standard_leiden(adata, 0.5)
    ca.tl.kmeans(adata, 3, use_rep="X", n_init=2)
    ca.tl.subsample_stability(adata, refit="pca", n_runs=2, n_jobs=1)
    ca.tl.subsample_stability(adata, "kmeans", n_runs=2)
    ca.tl.subsample_stability(adata, "kmeans", recipe=ca.tl.LeidenRecipe(use_rep="X"), n_runs=2, key_added="on X")
    dots = [np.asarray(part.get_offsets()) for part in ca.pl.imputation(adata, "5").collections]
    return {
        "obs": adata.obs.select_dtypes("number"),
        "audit": ca.get.imputation_audit(adata),
        "mask": to_dense(ca.get.imputed_mask(adata)),
        "export": to_dense(ca.get.for_cellxgene(adata).X),
        "plot": np.vstack(dots),
    }


@pytest.fixture(scope="module")
def expected_analysis(_counts):
    return analyze_matrix(_counts.X.copy())


@pytest.mark.filterwarnings("ignore:On all cells")
@pytest.mark.parametrize("form", MATRIX_FORMATS)
def test_every_form_of_a_matrix_gives_the_same_analysis(counts, expected_analysis, form):
    matrix = MATRIX_FORMATS[form](counts.X)
    stored = matrix.data.copy() if sp.issparse(matrix) else matrix.copy()
    for name, actual in analyze_matrix(matrix).items():
        np.testing.assert_allclose(actual, expected_analysis[name], rtol=1e-4, err_msg=name)
    np.testing.assert_array_equal(matrix.data if sp.issparse(matrix) else matrix, stored)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_non_finite_values_are_refused_everywhere(logged, value):
    logged.X = to_dense(logged.X)
    logged.X[3, 4] = value
    for call in (
        lambda: ca.tl.standard_leiden(logged),
        lambda: ca.tl.kmeans(logged, 3, use_rep="X"),
        lambda: ca.tl.subsample_stability(logged, "group", recipe=ca.tl.LeidenRecipe(use_rep="X")),
    ):
        with assert_raises_without_mutation(logged, "NaN or infinite"):
            call()


@pytest.mark.filterwarnings("ignore:On all cells", "ignore:Number of distinct clusters")
@pytest.mark.parametrize("identical", [False, True])
@pytest.mark.parametrize("shape", [(2, 40), (3, 7), (5, 2), (12, 40), (12, 3000), (60, 7)], ids=str)
def test_tiny_data_is_analyzed_or_refused_with_the_fix(shape, identical):
    x = np.random.default_rng(0).poisson(2.0, shape).astype(np.float32)
    x[:, 0] = 1
    adata = AnnData(np.tile(x[0], (len(x), 1)) if identical else x)
    adata.obs["half"] = np.arange(len(x)) % 2
    options = {"n_runs": 2, "n_jobs": 1}
    steps = [
        lambda: ca.pp.ccimpute(adata),
        lambda: ca.tl.imputation_audit(adata),
        lambda: ca.tl.imputation_audit(adata, groupby="half"),
        lambda: ca.tl.standard_leiden(adata, n_neighbors=min(max(len(x) // 2, 2), 15)),
        lambda: ca.tl.kmeans(adata, 2, use_rep="X"),
        *(
            lambda tool=tool, key=key: tool(adata, key, **options)
            for tool in (ca.tl.subsample_stability, ca.tl.seed_stability, ca.tl.stability_sweep)
            for key in ("leiden", "kmeans")
        ),
        *(lambda reader=reader: reader(adata) for reader in READERS),
    ]
    refusals = []
    for step in steps:
        try:
            step()
        except (ValueError, KeyError) as error:
            refusals.append(str(error))
    assert all(any(fix in message for fix in (". Pass ", ". Run ")) for message in refusals), refusals
    assert "ccimpute" in adata.uns
    assert ("kmeans_stability" in adata.uns) != identical  # identical cells form one cluster, which is not scored
    assert not refusals or identical or len(x) < 12
