"""The published value model against its definition."""

import literal
import numpy as np
import pytest
from anndata import AnnData
from helpers import impute_matrix, to_dense
from sklearn.metrics import adjusted_rand_score

import cellaccord as ca


def create_noisy_ensemble(groups, n_clusterings, noise):
    rng = np.random.default_rng(0)
    shape = len(groups), n_clusterings
    return np.where(rng.random(shape) < noise, rng.integers(0, 3, shape), np.asarray(groups)[:, None])


@pytest.mark.parametrize("solver", ["linear", "mean"])
@pytest.mark.parametrize("threshold", [0, 0.6, 1])
def test_values_and_consensus_match_the_definition(logged, solver, threshold):
    logged.obsm["members"] = labels = create_noisy_ensemble(logged.obs["group"].cat.codes, 5, 0.25)
    ca.pp.ccimpute(logged, flavor="paper", ensemble="members", solver=solver, threshold=threshold)
    x = to_dense(logged.X).astype(float)
    expected = literal.impute_matrix(x, labels, threshold, solver)
    assert np.sum(expected != x) > 500
    np.testing.assert_allclose(to_dense(logged.layers["ccimpute"]), expected, atol=1e-5, rtol=0)
    np.testing.assert_allclose(
        to_dense(logged.obsp["ccimpute_consensus"]), literal.count_agreements(labels, threshold) / 5, atol=1e-6
    )
    np.testing.assert_array_equal(logged.obs["ccimpute_n_imputed"], np.sum(expected != x, axis=1))
    np.testing.assert_array_equal(logged.var["ccimpute_n_imputed"], np.sum(expected != x, axis=0))


@pytest.mark.parametrize(("flavor", "threshold", "solver"), [("paper", 0.65, "linear"), ("bioconductor", 0.75, "mean")])
def test_flavors_follow_from_their_own_ensemble(logged, flavor, threshold, solver):
    ca.pp.ccimpute(logged, 3, flavor=flavor)
    labels = logged.obsm["ccimpute_labels"]
    assert np.median([adjusted_rand_score(logged.obs["group"], member) for member in labels.T]) > 0.9
    expected = literal.impute_matrix(to_dense(logged.X).astype(float), labels, threshold, solver)
    np.testing.assert_allclose(to_dense(logged.layers["ccimpute"]), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("flavor", ["pooled", "paper"])
def test_passes_over_gene_ranges_change_nothing(logged, monkeypatch, flavor):
    expected = impute_matrix(logged.X, 3, flavor=flavor, n_starts=5)
    monkeypatch.setattr("cellaccord._impute.value_model.ENTRIES_PER_PASS", 200)
    monkeypatch.setattr("cellaccord._impute.value_model.ENTRIES_PER_TASK", 50)
    np.testing.assert_allclose(impute_matrix(logged.X, 3, flavor=flavor, n_starts=5), expected, atol=1e-6)


def test_tied_vote_imputes_nothing():
    adata = AnnData(np.array([[0, 0, 1.5], [2.5, 2.5, 1.5], [0, 3.5, 2.5]]), obsm={"one": np.zeros((3, 1), int)})
    ca.pp.ccimpute(adata, flavor="paper", ensemble="one")
    np.testing.assert_allclose(adata.layers["ccimpute"][:, :2], [[0, 3], [2.5, 2.5], [0, 3.5]])
