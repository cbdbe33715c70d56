"""Matrices that are not plain counts or logarithms."""

import numpy as np
import pytest
import scanpy as sc
import scipy.sparse as sp
from anndata import AnnData
from helpers import assert_raises_without_mutation, score_all_cells, to_dense

import cellaccord as ca

RNG = np.random.default_rng


@pytest.mark.parametrize("flavor", ["pooled", "paper"])
@pytest.mark.parametrize(("gene_type", "other_type"), [("Gene Expression", "Antibody Capture"), ("GEX", "ADT")])
def test_other_features_neither_affect_nor_receive_imputation(counts, flavor, gene_type, other_type):
    antibodies = RNG(0).poisson(300, (counts.n_obs, 20)) * (RNG(1).random((counts.n_obs, 20)) < 0.7)
    adata = AnnData(sp.hstack([antibodies, counts.X], "csr", "float32"))
    adata.var["feature_types"] = [other_type] * 20 + [gene_type] * counts.n_vars
    for each in (adata, counts):
        ca.pp.ccimpute(each, 3, flavor=flavor, n_starts=3)
        ca.tl.standard_leiden(each, layer="ccimpute")
    layer = to_dense(adata.layers["ccimpute"])
    np.testing.assert_array_equal(layer[:, :20], antibodies)
    np.testing.assert_allclose(layer[:, 20:], to_dense(counts.layers["ccimpute"]), atol=1e-4)
    np.testing.assert_array_equal(adata.obs["ccimpute_n_imputed"], counts.obs["ccimpute_n_imputed"])
    np.testing.assert_array_equal(adata.obs["leiden"], counts.obs["leiden"])
    record = score_all_cells(adata)
    assert (record["params"]["refit"], record["summary"]["mean_ari"]) == ("impute", 1)


@pytest.mark.parametrize("names", ["barcodes", "Ensembl", "symbols"])
def test_transposed_matrix_is_refused(counts, names):
    if names == "barcodes":
        counts.obs_names = ["".join(RNG(index).choice(list("ACGT"), 16)) + "-1" for index in range(counts.n_obs)]
    else:
        counts.var_names = [
            f"ENSG{index:011}" if names == "Ensembl" else f"RPL{index}" for index in range(counts.n_vars)
        ]
    for function in (ca.pp.ccimpute, ca.tl.standard_leiden):
        with assert_raises_without_mutation(transposed := counts.T.copy(), r"transposed.*adata\.T"):
            function(transposed)
        function(counts)


@pytest.mark.parametrize("noise", [0, 0.1], ids=["integers", "fractions"])
@pytest.mark.parametrize("function", [ca.pp.ccimpute, ca.tl.standard_leiden])
def test_a_few_negative_counts_are_not_read_as_scaled(counts, function, noise):
    counts.X.data[::200] = -1 - noise
    with assert_raises_without_mutation(counts, "a few negative values.*Set them to 0"):
        function(counts)


@pytest.mark.parametrize("cell_count", [150, 100])
def test_values_scaled_without_centering_are_refused(logged, cell_count):
    logged.raw = logged.copy()
    sc.pp.scale(logged, zero_center=False, max_value=10)
    with assert_raises_without_mutation(adata := logged[:cell_count].copy(), "unit variance.*use_raw=True"):
        ca.pp.ccimpute(adata)


def create_small_counts():
    counts = ca.datasets.simulate(200, 300, depth=250, dropout_midpoint=None).X
    counts.data = np.minimum(counts.data, 18)
    return counts


@pytest.mark.parametrize(
    ("transform", "expected_scale"),
    [
        (lambda x: sp.diags(RNG(0).uniform(0.5, 1.5, 200)) @ x, "linear"),
        (lambda x: x.multiply(RNG(0).uniform(1.2, 1.4, x.shape)), "linear"),
        (lambda x: x.log1p(), "log"),
        (lambda x: (sp.diags(RNG(0).uniform(0.5, 1.5, 200)) @ x).log1p() / np.log(2), "log"),
        (lambda x: x.multiply(RNG(0).uniform(20, 40, x.shape)).log1p(), "log"),
    ],
    ids=["size factors", "fractional counts", "logged counts", "log2 with size factors", "logged TPM"],
)
def test_scale_of_small_fractional_values_is_inferred(transform, expected_scale):
    adata = AnnData(sp.csr_matrix(transform(create_small_counts()), dtype=np.float32))
    ca.pp.ccimpute(adata, 1)
    assert adata.uns["ccimpute"]["params"]["scale"] == expected_scale


def test_ambiguous_scale_must_be_given():
    counts = create_small_counts()
    adata = AnnData(sp.csr_matrix(counts.multiply(RNG(0).uniform(0.8, 1, counts.shape))))
    with assert_raises_without_mutation(adata, "scale='log' or scale='linear'"):
        ca.pp.ccimpute(adata, 1)
    ca.pp.ccimpute(adata, 1, scale="linear")


def test_matrix_without_zeros_gives_a_warning(counts):
    counts.X = np.log2(to_dense(counts.X) + 2)
    with pytest.warns(UserWarning, match="no zeros"):
        ca.pp.ccimpute(counts, 3)


@pytest.mark.parametrize("case", ["layer", "X", "logged X"])
def test_imputed_values_are_not_imputed_again(counts, case):
    ca.pp.ccimpute(counts, 3)
    counts.layers["observed"] = counts.X
    if case != "layer":
        counts.X = counts.layers["ccimpute"].log1p() if case == "logged X" else counts.layers["ccimpute"].copy()
    with assert_raises_without_mutation(counts, "already holds the values.*'observed'"):
        ca.pp.ccimpute(counts, layer="ccimpute" if case == "layer" else None, key_added="again")
    ca.pp.ccimpute(counts, 3, layer="observed")
