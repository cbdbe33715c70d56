"""Exact search against the matrix of all distances."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances

from cellaccord._arrays.backend import get_backend
from cellaccord._neighbors.config import NeighborsConfig
from cellaccord._neighbors.table import NeighborTable

NOISE = np.random.default_rng(0).normal(size=(2500, 20))


POINTS = {
    "noise": NOISE.astype(np.float32),
    "huge": NOISE * 1e30,
    "tiny": NOISE * 1e-30,
    "groups too far apart for single precision": NOISE + 1e7 * (np.arange(2500) % 2)[:, None],
    "an outlier": np.vstack([NOISE, np.full(20, 1e25)]),
    "sorted": np.sort(NOISE[:, :1], axis=0),
    "tied": np.round(NOISE[:, :3]).astype(int),
    "identical": np.zeros((2500, 4)),
    "as many points as neighbors": NOISE[:30],
}


@pytest.mark.parametrize("name", POINTS)
def test_search_equals_sorting_all_distances(name, device):
    points = POINTS[name]
    cells = np.arange(0, len(points), 7)
    distances, neighbors = get_backend(device).search_neighbors(points, cells, 30, 2)
    all_distances = cdist(points[cells], points)
    np.testing.assert_array_equal(neighbors, np.argsort(all_distances, axis=1, kind="stable")[:, :30])
    np.testing.assert_allclose(distances, np.sort(all_distances, axis=1)[:, :30], rtol=1e-12)


@pytest.mark.parametrize(
    ("metric", "first_cell"), [("cosine", 1), ("cosine", 0), ("correlation", 1), ("l2", 1), ("chebyshev", 1)]
)
def test_distances_are_those_of_the_metric(metric, first_cell):
    points = NOISE[:300] + 1
    points[0] *= first_cell
    table = NeighborTable.from_points(points, NeighborsConfig(10, metric=metric), 1)
    all_distances = pairwise_distances(points, metric=metric)
    np.fill_diagonal(all_distances, np.inf)
    np.testing.assert_allclose(table.distances, np.sort(all_distances, axis=1)[:, :9], rtol=1e-6)
    np.testing.assert_allclose(table.distances, np.take_along_axis(all_distances, table.neighbors, axis=1), rtol=1e-6)
