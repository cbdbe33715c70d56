"""Exact and approximate nearest-neighbor search. Results exclude the query cell."""

from math import ceil
from typing import Any

import numpy as np

from .._arrays.backend import get_backend
from .._execution.threads import map_library_calls
from .config import ANGULAR_METRICS, INDEXED_METRICS, MAX_EXACT_SEARCH_CELLS, NeighborsConfig
from .inverted_file import search_inverted_file

QUERIES_PER_TASK = 192
# EuclideanIndex copies the points, so wider matrices go to scikit-learn.
MAX_INDEX_DIMENSIONS = 256


def search_exact(
    points: Any, cell_indices: np.ndarray, depth: int, config: NeighborsConfig, thread_count: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and distances of the `depth` nearest neighbors of each of `cell_indices`."""
    if (euclidean_points := _convert_to_euclidean(points, config)) is not None:
        backend = get_backend("cpu")
        distances, neighbors = backend.search_neighbors(euclidean_points, cell_indices, depth + 1, thread_count)
        return _remove_self(cell_indices, neighbors, _convert_distances(distances, config))
    from sklearn.neighbors import NearestNeighbors

    model = NearestNeighbors(algorithm="brute", metric=config.metric, metric_params=config.metric_kwds).fit(points)

    def search_batch(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distances, neighbors = model.kneighbors(points[batch], depth + 1)
        return _remove_self(batch, neighbors, distances)

    batches = np.array_split(cell_indices, ceil(len(cell_indices) / QUERIES_PER_TASK))
    neighbor_parts, distance_parts = zip(*map_library_calls(search_batch, batches, thread_count), strict=True)
    return np.vstack(neighbor_parts), np.vstack(distance_parts)


def search_approximate(
    points: Any, depth: int, config: NeighborsConfig, thread_count: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and distances of `depth` approximate neighbors of every cell."""
    cell_indices = np.arange(points.shape[0])
    if (euclidean_points := _convert_to_euclidean(points, config)) is not None:
        calibrated_count = min(config.other_cell_count, depth)
        distances, neighbors = search_inverted_file(euclidean_points, depth + 1, calibrated_count, thread_count)
        return _remove_self(cell_indices, neighbors, _convert_distances(distances, config))
    if config.metric in INDEXED_METRICS and points.shape[0] <= MAX_EXACT_SEARCH_CELLS:
        return search_exact(points, cell_indices, depth, config, thread_count)
    from pynndescent import NNDescent

    # n_jobs=1, because the result depends on the thread count.
    index = NNDescent(
        points, metric=config.metric, metric_kwds=config.metric_kwds, n_neighbors=depth + 1, random_state=0, n_jobs=1
    )
    return _remove_self(cell_indices, *index.neighbor_graph)


def is_indexable(points: Any, config: NeighborsConfig) -> bool:
    """Return whether `EuclideanIndex` supports the matrix type and the metric."""
    is_supported = isinstance(points, np.ndarray) and points.shape[1] <= MAX_INDEX_DIMENSIONS
    return is_supported and config.metric in INDEXED_METRICS and not config.metric_kwds


def _convert_distances(distances: np.ndarray, config: NeighborsConfig) -> np.ndarray:
    """Convert the Euclidean distances between the points of `_convert_to_euclidean` to the metric."""
    return distances**2 / 2 if config.metric in ANGULAR_METRICS else distances


def _convert_to_euclidean(points: Any, config: NeighborsConfig) -> np.ndarray | None:
    """Return points with the same neighbors by Euclidean distance, or None. Angles need non-zero norms."""
    if not is_indexable(points, config):
        return None
    if config.metric not in ANGULAR_METRICS:
        return np.asarray(points)
    points = points.astype(np.float64)
    if config.metric == "correlation":
        points -= points.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(points, axis=1, keepdims=True)
    return points / norms if norms.all() else None


def _remove_self(
    cell_indices: np.ndarray, neighbors: np.ndarray, distances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Remove each cell from its own row. Among duplicate points it can be at any rank, or absent."""
    is_other = neighbors != cell_indices[:, None]
    is_other[is_other.all(axis=1), -1] = False
    shape = len(cell_indices), neighbors.shape[1] - 1
    neighbors, distances = neighbors[is_other].reshape(shape), distances[is_other].reshape(shape)
    return neighbors.astype(np.int32, copy=False), distances.astype(np.float32, copy=False)
