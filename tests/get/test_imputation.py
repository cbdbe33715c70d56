"""The getters of an imputation."""

import literal
import numpy as np
import pytest
from helpers import to_dense

import cellaccord as ca


def test_above_max_links_each_cell_keeps_its_strongest_links(logged):
    logged.obsm["members"] = labels = np.random.default_rng(0).integers(0, 2, (logged.n_obs, 6))
    whole = ca.pp.ccimpute(logged, flavor="paper", ensemble="members", copy=True)
    ca.pp.ccimpute(logged, flavor="paper", ensemble="members", max_links=1500)
    exact, kept = literal.count_agreements(labels, 0.65) / 6, to_dense(logged.obsp["ccimpute_consensus"])
    assert whole.uns["ccimpute"]["summary"]["consensus_complete"]
    assert logged.uns["ccimpute"]["summary"]["links_per_cell"] == 5
    assert np.count_nonzero(kept) <= 1500
    np.testing.assert_array_equal(kept, kept.T)
    np.testing.assert_allclose(kept[kept > 0], exact[kept > 0], rtol=1e-6)
    np.testing.assert_allclose(np.sort(kept)[:, -5:], np.sort(exact)[:, -5:], rtol=1e-6)
    np.testing.assert_array_equal(to_dense(logged.layers["ccimpute"]), to_dense(whole.layers["ccimpute"]))

    cells = [9, 3, 100]
    for selection in (cells, logged.obs_names[cells]):
        np.testing.assert_allclose(ca.get.consensus(logged, selection), exact[np.ix_(cells, cells)], rtol=1e-6)
    np.testing.assert_allclose(
        ca.get.consensus(logged, threshold=0), literal.count_agreements(labels, 0) / 6, rtol=1e-6
    )
    with pytest.raises(KeyError, match="'nobody'"):
        ca.get.consensus(logged, ["nobody"])


def test_mask_follows_subsetting_and_detects_a_replaced_input(analyzed):
    expected = to_dense(analyzed.layers["ccimpute"]) != to_dense(analyzed.X)
    np.testing.assert_array_equal(to_dense(ca.get.imputed_mask(analyzed[::-2, ::3].copy())), expected[::-2, ::3])
    analyzed.X = analyzed.layers["ccimpute"]
    with pytest.raises(ca.get.StaleResultError, match="no longer holds"):
        ca.get.imputed_mask(analyzed)
