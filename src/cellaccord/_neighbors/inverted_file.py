"""Approximate Euclidean neighbors of every point, by an inverted file.

k-means divides the points into lists, and each point is compared with the lists whose centroids are nearest to it.
The number of those is calibrated on a sample, so the recall does not depend on the data. The points of one list probe
similar lists, so their comparisons are matrix products, where a library's general query has to loop over points.
"""

from math import ceil

import numpy as np

from .._arrays.cpu.neighbors import TILE_COLUMNS, query_nearest, update_nearest
from .._arrays.euclidean_index import EuclideanIndex
from .._arrays.sampling import permute_indices
from .._execution.kernels import compile_kernel
from .._execution.threads import map_library_calls

TARGET_RECALL = 0.96
CALIBRATION_SAMPLE_SIZE = 384
MEAN_LIST_SIZE, MAX_QUERIES_PER_TASK = 192, 1024
TRAINING_POINTS_PER_LIST, TRAINING_ITERATIONS = 32, 4


def search_inverted_file(
    points: np.ndarray, count: int, calibrated_count: int, thread_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and indices of `count` points near each, with itself, in single precision.

    They include about TARGET_RECALL of its `calibrated_count` nearest other points.
    """
    index = EuclideanIndex(points)
    centroids = _fit_centroids(index, thread_count)
    list_codes = _assign_lists(index, np.arange(len(points)), centroids, thread_count)
    used_lists, list_codes = np.unique(list_codes, return_inverse=True)
    centroids = centroids[used_lists]
    probe_count = _calibrate_probe_count(index, centroids, list_codes, calibrated_count, thread_count)
    order = np.argsort(list_codes, kind="stable").astype(np.int32)
    list_starts = np.append(0, np.cumsum(np.bincount(list_codes)))
    index.reorder_points(order)
    distances, neighbors = np.empty((len(points), count), np.float32), np.empty((len(points), count), np.int32)

    def search_batch(batch: np.ndarray) -> None:
        queries = index.create_queries(batch)
        bounds = queries @ centroids.T
        is_probed = bounds <= np.partition(bounds, probe_count - 1, axis=1)[:, [probe_count - 1]]
        squared_distances, nearest = index.allocate_results(len(batch), count)
        # The nearest lists come first, so that their points exclude most of the others.
        lists = np.flatnonzero(is_probed.any(axis=0))
        lists = lists[np.argsort(bounds.sum(axis=0)[lists], kind="stable")]
        _probe_lists(
            index.points, index.terms, list_starts, lists, is_probed, batch, queries, squared_distances, nearest
        )
        batch_distances = np.sqrt(squared_distances) * index.scale
        if len(rows := np.flatnonzero(nearest[:, -1] < 0)):  # the probed lists have under `count` points
            batch_distances[rows], nearest[rows] = query_nearest(index, batch[rows], count)
        distances[order[batch]], neighbors[order[batch]] = batch_distances, order[nearest]

    batch_starts = np.union1d(list_starts[1:-1], np.arange(MAX_QUERIES_PER_TASK, len(points), MAX_QUERIES_PER_TASK))
    list(map_library_calls(search_batch, np.split(np.arange(len(points)), batch_starts), thread_count))
    return distances, neighbors


def _fit_centroids(index: EuclideanIndex, thread_count: int) -> np.ndarray:
    """Run a few of Lloyd's iterations on a sample. The centroids have the format of `index.terms`."""
    list_count = ceil(len(index.points) / MEAN_LIST_SIZE)
    sample = permute_indices(len(index.points), 0)[: TRAINING_POINTS_PER_LIST * list_count]
    centroids, columns = index.terms[sample[:list_count]], index.terms[sample].T.astype(np.float64, order="C")
    for _ in range(TRAINING_ITERATIONS):
        list_codes = _assign_lists(index, sample, centroids, thread_count)
        sizes = np.bincount(list_codes)
        sums = np.column_stack([np.bincount(list_codes, column) for column in columns])
        centroids = (sums[sizes > 0] / sizes[sizes > 0, None]).astype(np.float32)
        centroids[:, -1] = np.sum(centroids[:, :-2] ** 2, axis=1)
    return centroids


def _assign_lists(index: EuclideanIndex, indices: np.ndarray, centroids: np.ndarray, thread_count: int) -> np.ndarray:
    def assign_batch(batch: np.ndarray) -> np.ndarray:
        return (index.create_queries(batch) @ centroids.T).argmin(axis=1)

    batches = np.array_split(indices, ceil(len(indices) / MAX_QUERIES_PER_TASK))
    return np.concatenate(list(map_library_calls(assign_batch, batches, thread_count)))


def _calibrate_probe_count(
    index: EuclideanIndex, centroids: np.ndarray, list_codes: np.ndarray, count: int, thread_count: int
) -> int:
    """Return how many of the nearest lists contain TARGET_RECALL of the exact neighbors of a sample."""

    def rank_neighbor_lists(batch: np.ndarray) -> np.ndarray:
        list_ranks = np.argsort(np.argsort(index.create_queries(batch) @ centroids.T, axis=1, kind="stable"), axis=1)
        return np.take_along_axis(list_ranks, list_codes[query_nearest(index, batch, count + 1)[1][:, 1:]], axis=1)

    sample = permute_indices(len(list_codes), 0, 1)[:CALIBRATION_SAMPLE_SIZE]
    ranks = np.vstack(list(map_library_calls(rank_neighbor_lists, np.array_split(sample, 4), thread_count)))
    return ceil(np.quantile(ranks, TARGET_RECALL)) + 1


@compile_kernel
def _probe_lists(
    points: np.ndarray,
    terms: np.ndarray,
    list_starts: np.ndarray,
    lists: np.ndarray,
    is_probed: np.ndarray,
    cell_indices: np.ndarray,
    queries: np.ndarray,
    squared_distances: np.ndarray,
    neighbors: np.ndarray,
) -> None:
    rows, selected_queries = np.empty(len(queries), np.int64), np.empty_like(queries)
    for list_code in lists:
        row_count = 0
        for row in range(len(queries)):
            rows[row_count] = row
            row_count += is_probed[row, list_code]
        for position in range(row_count):
            query, selected_query = queries[rows[position]], selected_queries[position]
            for axis in range(len(query)):
                selected_query[axis] = query[axis]
        for start in range(list_starts[list_code], list_starts[list_code + 1], TILE_COLUMNS):
            tile = terms[start : min(start + TILE_COLUMNS, list_starts[list_code + 1])]
            bounds = np.dot(selected_queries[:row_count], tile.T)
            update_nearest(points, cell_indices, rows[:row_count], start, bounds, squared_distances, neighbors)
