"""Values of the default flavor on data with known answers."""

from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from anndata import AnnData, read_h5ad
from helpers import assert_raises_without_mutation, impute_matrix, to_dense

import cellaccord as ca
from cellaccord._adata.imputation_probe import classify_matrix
from cellaccord._adata.imputation_replay import StoredImputer


def create_two_types(first_rates, second_rates):
    """Return 2 x 200 cells whose leading genes have these detection rates, and the value 4.5 where detected."""
    cell_ranks = np.random.default_rng(0).permuted(np.tile(np.arange(200)[:, None], 300), axis=0)
    rates = [
        np.pad(np.float64(rates), (0, 300 - len(rates)), constant_values=0.8) for rates in (first_rates, second_rates)
    ]
    values = 4.5 * np.vstack([cell_ranks < np.round(200 * type_rates) for type_rates in rates])
    return AnnData(values, obsm={"types": np.repeat([[0], [1]], 200, axis=0)})


@pytest.mark.parametrize(
    ("rates", "expected_weights"),
    [
        pytest.param((0.8, 0.8), (1, 1), id="common-gene"),
        pytest.param((0.42, 0.46), (0.5, 0.5), id="insignificant-difference"),
        pytest.param((0.2, 0.2), (0, 0), id="rare-everywhere"),
        pytest.param((0.2, 0), (0.46, 0), id="marker"),
        pytest.param((0.04, 0), (0, 0), id="below-the-marker-rate"),
        pytest.param((0.9, 0.1), (1, 0), id="low-type"),
    ],
)
def test_values_follow_the_formula(rates, expected_weights):
    adata = create_two_types([rates[0]], [rates[1]])
    ca.pp.ccimpute(adata, ensemble="types")
    # Zeros leave the other values unchanged here, so the fill fraction has its maximum of 0.84.
    expected = np.where(adata.X[:, 0] > 0, 4.5, 0.84 * 4.5 * np.repeat(expected_weights, 200))
    np.testing.assert_allclose(adata.layers["ccimpute"][:, 0], expected, atol=1e-5)


def test_random_batches_get_equal_values_and_are_replayed():
    adata = create_two_types([0.2], [0])
    adata.obs["batch"] = np.random.default_rng(0).choice(["a", "b"], 400)
    ca.pp.ccimpute(adata, ensemble="types", key_added="unbatched")
    ca.pp.ccimpute(adata, ensemble="types", batch_key="batch")
    assert np.isclose(adata.layers["ccimpute"], adata.layers["unbatched"]).all(axis=0).mean() > 0.99
    repeated = StoredImputer.from_adata(adata, "ccimpute").impute(adata.X, np.arange(400))
    np.testing.assert_array_equal(repeated, adata.layers["ccimpute"])


def test_nearly_empty_cells_are_not_imputed_and_change_no_other_cell(counts):
    droplets = np.random.default_rng(0).poisson(0.01, (300, counts.n_vars))
    imputed = impute_matrix(np.vstack([to_dense(counts.X), droplets]).astype(np.float32))
    np.testing.assert_array_equal(imputed[counts.n_obs :], droplets)
    np.testing.assert_allclose(imputed[: counts.n_obs], impute_matrix(counts.X), rtol=1e-4)


def test_many_types_gain_no_unexpressed_genes():
    rng = np.random.default_rng(0)
    is_expressed = np.repeat(rng.random((70, 600)) < 0.3, 20, axis=0)
    imputed = impute_matrix(sp.csr_matrix(rng.poisson(2.0 * is_expressed), dtype=np.float32))
    assert np.mean(imputed[~is_expressed] > 0) < 0.002
    assert np.mean(imputed[is_expressed] > 0) > 0.99


def test_result_of_the_earlier_model_is_read_but_not_repeated():
    adata = read_h5ad(Path(__file__).parents[1] / "data" / "format_1.h5ad")
    assert ca.get.imputed_mask(adata).sum() == adata.uns["ccimpute"]["summary"]["n_imputed"]
    with assert_raises_without_mutation(adata, "model_version=1; expected 2"):
        StoredImputer.from_adata(adata, "ccimpute")


@pytest.mark.parametrize("is_scaled", [False, True])
def test_layer_is_recognized_if_imputed_values_are_the_gene_minima(logged, is_scaled):
    logged.obs["one_group"] = "a"
    ca.pp.ccimpute(logged, ensemble="one_group")
    for matrix, expected in ((logged.X, "observed"), (logged.layers["ccimpute"], "imputed")):
        values = to_dense(matrix)
        if is_scaled:
            values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-6)
        assert classify_matrix(logged, "ccimpute", values) == expected
