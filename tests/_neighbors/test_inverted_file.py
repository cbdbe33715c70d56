import numpy as np
import pytest
from sklearn.metrics import pairwise_distances

from cellaccord._neighbors.config import NeighborsConfig, select_search_mode
from cellaccord._neighbors.search import search_approximate, search_exact


@pytest.mark.parametrize(("metric", "dimension_count"), [("euclidean", 2), ("euclidean", 30), ("cosine", 8)])
def test_recall_is_calibrated_and_distances_are_exact(metric, dimension_count):
    points, config = np.random.default_rng(0).normal(size=(5000, dimension_count)), NeighborsConfig(metric=metric)
    neighbors, distances = search_approximate(points, 20, config)
    expected, _ = search_exact(points, np.arange(1000), 14, config)
    assert 0.94 < np.any(expected[:, :, None] == neighbors[:1000, None], axis=2).mean() < 1
    all_distances = pairwise_distances(points[:50], points, metric)
    np.testing.assert_allclose(distances[:50], np.take_along_axis(all_distances, neighbors[:50], axis=1), rtol=1e-5)
    assert np.all(np.diff(distances) >= 0)
    assert np.array_equal(neighbors, search_approximate(points, 20, config, thread_count=3)[0])


@pytest.mark.parametrize("case", ["duplicates", "identical", "deeper than lists", "tiny"])
def test_rows_have_distinct_other_cells(case):
    points, depth = np.random.default_rng(0).normal(size=(2500, 2)), 20
    match case:
        case "duplicates":
            points[:2000] = 0
        case "identical":
            points[:] = 1
        case "deeper than lists":
            depth = 900
        case "tiny":
            points, depth = points[:3], 2
    neighbors, distances = search_approximate(points, depth, NeighborsConfig())
    assert np.all(np.diff(np.sort(np.column_stack([neighbors, np.arange(len(points))]))) > 0)
    np.testing.assert_allclose(distances, np.linalg.norm(points[neighbors] - points[:, None], axis=2), rtol=1e-5)


def test_search_mode_depends_on_size_metric_and_preference():
    assert select_search_mode(50_000) == "exact"
    assert select_search_mode(50_000, prefers_speed=True) == "approximate"
    assert select_search_mode(50_000, "manhattan", prefers_speed=True) == "exact"
    assert select_search_mode(10_000, prefers_speed=True) == "exact"
    assert select_search_mode(200_000, "manhattan") == "approximate"


def test_other_metrics_use_pynndescent():
    points, config = np.random.default_rng(0).normal(size=(300, 3)), NeighborsConfig(metric="manhattan")
    expected = search_exact(points, np.arange(300), 10, config)[0]
    assert np.mean(search_approximate(points, 10, config)[0] == expected) > 0.95
