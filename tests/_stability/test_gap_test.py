"""The test for a gap in density."""

import numpy as np
import pytest
from helpers import simulate_blobs
from simulations import create_graph, simulate_gradient
from sklearn.cluster import KMeans

from cellaccord._stability.separation import PvalueBounds, assign_pair_verdicts, score_pairs


def score_points(points, codes):
    return score_pairs(np.asarray(points, np.float64), create_graph(points), np.asarray(codes, np.int64))[0]


NULL_MODELS = {
    "normal": lambda seed: np.random.default_rng(seed).normal(size=(1000, 20)),
    "sheet": lambda seed: np.random.default_rng(seed).uniform(size=(1000, 2)),
    "straight": lambda seed: simulate_gradient(seed, curved=False),
    "curved": lambda seed: simulate_gradient(seed, curved=True),
}


@pytest.mark.parametrize("cluster_count", [2, 7])
@pytest.mark.parametrize("model", NULL_MODELS)
def test_clusters_chosen_on_data_without_gaps_are_rarely_separated(model, cluster_count):
    false_positive_count = 0
    for seed in range(10):
        points = NULL_MODELS[model](seed)
        codes = KMeans(cluster_count, n_init=1, random_state=0).fit_predict(points)
        false_positive_count += score_points(points, codes)["pvalue_adj"].min() <= 0.05
    assert false_positive_count <= 1


def test_gap_matches_the_density_of_two_normal_populations():
    """At a distance of 5, the density at the midpoint is 2 exp(-25/8) = 0.09 of a peak. Windows smooth both."""
    adata = simulate_blobs([4000, 4000], spread=5 / 2**0.5)
    [pair] = score_points(adata.X, adata.obs["group"].cat.codes).itertuples()
    assert pair.distance == pytest.approx(5, abs=0.1)
    assert 0.7 < pair.gap < 0.91
    assert pair.pvalue_adj < 1e-10


def test_isolated_clusters_are_paired_and_small_ones_are_inconclusive():
    adata = simulate_blobs([200, 200, 40, 4], spread=20)
    pairs = score_points(adata.X, adata.obs["group"].cat.codes)
    assert set(pairs["first"]) | set(pairs["second"]) == {0, 1, 2, 3}
    expected = np.where(pairs["second"] == 3, "too few cells to tell", "separated")
    assert assign_pair_verdicts(pairs, 0.05).tolist() == expected.tolist()


def test_one_cluster_has_no_pairs():
    assert score_points(NULL_MODELS["normal"](0), np.zeros(1000)).empty


def test_smallest_pvalue_of_each_cluster_equals_that_of_the_full_table():
    points = np.asarray(simulate_blobs([600, 600, 500, 400], spread=3).X, np.float64)
    codes = KMeans(5, n_init=1, random_state=0).fit_predict(points).astype(np.int64)
    pairs, gaps = score_points(points, codes), PvalueBounds.from_points(points, create_graph(points), codes, 1)
    assert np.any(pairs["pvalue_adj"] > gaps.bounds)  # the contact region decides for some pairs
    expected = [pairs["pvalue_adj"][pairs[["first", "second"]].eq(code).any(axis=1)].min() for code in range(5)]
    assert [gaps.find_smallest_pvalue(mask) for mask in np.eye(5, dtype=bool)] == expected
    assert gaps.find_smallest_pvalue(np.zeros(5, bool)) == 1
