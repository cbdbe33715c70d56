"""Hartigan's k-means."""

import numpy as np
import pytest

from cellaccord._impute.kmeans import compute_centroids, run_kmeans


def compute_inertia(points, labels):
    return np.sum((points - compute_centroids(points, labels)[labels]) ** 2)


@pytest.mark.parametrize("local_search", [False, True])
def test_no_single_move_improves_kmeans(local_search):
    points = np.random.default_rng(0).normal(size=(60, 4))
    labels = run_kmeans(points, 5, start_count=6, rng=np.random.default_rng(1), local_search=local_search)
    moved = [np.where(np.arange(60) == cell, cluster, labels) for cell in range(60) for cluster in range(5)]
    assert min(compute_inertia(points, other) for other in moved) > compute_inertia(points, labels) - 1e-4
