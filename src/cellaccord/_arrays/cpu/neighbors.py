"""Nearest points and nearest centroids, by matrix products on tiles."""

from math import ceil

import numpy as np

from ..._execution.kernels import compile_simd_kernel
from ..._execution.threads import map_in_threads, map_library_calls
from ..euclidean_index import EuclideanIndex
from ..sampling import permute_indices

# A tile of bounds fits in the CPU cache. STRIDE bounds are compared in one vectorized step.
TILE_ROWS, TILE_COLUMNS, STRIDE = 192, 2048, 64
POINTS_PER_TASK = 4096
# The first tile is divided into this many groups per neighbor, whose minima estimate the last neighbor's distance.
GROUPS_PER_NEIGHBOR = 4
MAX_BOUND = np.float32(1e30)


def find_nearest_centroids(points: np.ndarray, centroids: np.ndarray, thread_count: int) -> np.ndarray:
    """Return the index of each point's nearest centroid."""

    def assign_points(start: int) -> np.ndarray:
        scores = points[start : start + POINTS_PER_TASK] @ centroids.T
        scores -= np.sum(centroids**2, axis=1) / 2
        return scores.argmax(axis=1)

    return np.concatenate(list(map_in_threads(assign_points, range(0, len(points), POINTS_PER_TASK), thread_count)))


def search_neighbors(
    points: np.ndarray, cell_indices: np.ndarray, count: int, thread_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and indices of the `count` nearest points, including the cell itself."""
    index, batches = EuclideanIndex(points), np.array_split(cell_indices, ceil(len(cell_indices) / TILE_ROWS))
    results = map_library_calls(lambda batch: query_nearest(index, batch, count), batches, thread_count)
    distances, neighbors = zip(*results, strict=True)
    return np.vstack(distances), np.vstack(neighbors)


def query_nearest(index: EuclideanIndex, cell_indices: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Compute `search_neighbors` on the calling thread."""
    squared_distances, neighbors = index.allocate_results(len(cell_indices), count)
    # In sequential order, each cell of a sorted trajectory would be nearer than the last, so no bound would apply.
    column_starts = TILE_COLUMNS * permute_indices(ceil(len(index.points) / TILE_COLUMNS), 0)
    for row_start in range(0, len(cell_indices), TILE_ROWS):
        rows = np.arange(row_start, min(row_start + TILE_ROWS, len(cell_indices)))
        queries = index.create_queries(cell_indices[rows])
        for column_start in column_starts:
            bounds = queries @ index.terms[column_start : column_start + TILE_COLUMNS].T
            update_nearest(index.points, cell_indices, rows, column_start, bounds, squared_distances, neighbors)
    return np.sqrt(squared_distances) * index.scale, neighbors


@compile_simd_kernel
def update_nearest(
    points: np.ndarray,
    cell_indices: np.ndarray,
    rows: np.ndarray,
    column_start: int,
    bounds: np.ndarray,
    squared_distances: np.ndarray,
    neighbors: np.ndarray,
) -> None:
    """Insert the points from `column_start` that `bounds`, with one row for each of `rows`, do not exclude."""
    for position, row in enumerate(rows):
        row_bounds, point, cut = bounds[position], points[cell_indices[row]], -MAX_BOUND
        # Filling an empty row with nearly the right points first avoids most insertions.
        if neighbors[row, -1] < 0 and len(row_bounds) >= 2 * GROUPS_PER_NEIGHBOR * neighbors.shape[1]:
            cut = _estimate_smallest_bound(row_bounds, neighbors.shape[1])
            _insert_points(
                points, point, column_start, row_bounds, -MAX_BOUND, cut, squared_distances[row], neighbors[row]
            )
        _insert_points(points, point, column_start, row_bounds, cut, MAX_BOUND, squared_distances[row], neighbors[row])


@compile_simd_kernel
def _estimate_smallest_bound(bounds: np.ndarray, count: int) -> np.float32:
    """Return a value that at least `count` of `bounds`, and few more, do not exceed."""
    minima = bounds[: GROUPS_PER_NEIGHBOR * count].copy()
    for start in range(len(minima), len(bounds), len(minima)):
        stride = bounds[start : start + len(minima)]
        for offset in range(len(stride)):
            minima[offset] = min(minima[offset], stride[offset])
    cut = MAX_BOUND
    for minimum in minima:  # np.partition takes seconds to compile
        if minimum < cut:
            smaller_count = 0
            for offset in range(len(minima)):
                smaller_count += minima[offset] <= minimum
            cut = minimum if smaller_count >= count else cut
    return cut


@compile_simd_kernel
def _insert_points(
    points: np.ndarray,
    point: np.ndarray,
    column_start: int,
    bounds: np.ndarray,
    lower: np.float32,
    upper: np.float32,
    squared_distances: np.ndarray,
    neighbors: np.ndarray,
) -> None:
    """Update the neighbors of `point` with the candidates whose bounds are above `lower` and at most `upper`."""
    for start in range(0, len(bounds), STRIDE):
        if squared_distances[-1] == 0 and neighbors[-1] < column_start + start:
            break  # all neighbors are duplicates of the cell, which no bound excludes
        stride, limit, has_candidate = (
            bounds[start : start + STRIDE],
            min(np.float32(squared_distances[-1]), upper),
            False,
        )
        for offset in range(len(stride)):
            has_candidate |= (stride[offset] <= limit) & (stride[offset] > lower)
        if not has_candidate:
            continue
        for offset in range(len(stride)):
            if stride[offset] > limit or stride[offset] <= lower:
                continue
            candidate, squared_distance = column_start + start + offset, 0.0
            for axis in range(len(point)):
                squared_distance += (point[axis] - points[candidate, axis]) ** 2
            _insert_sorted(squared_distances, neighbors, squared_distance, candidate)


@compile_simd_kernel
def _insert_sorted(
    squared_distances: np.ndarray, neighbors: np.ndarray, squared_distance: float, candidate: int
) -> None:
    """Insert a point into a row that is sorted by distance and then by index, unless it sorts after the last."""
    rank = len(neighbors) - 1
    if (squared_distance, candidate) >= (squared_distances[rank], neighbors[rank]):
        return
    while rank and (squared_distance, candidate) < (squared_distances[rank - 1], neighbors[rank - 1]):
        squared_distances[rank], neighbors[rank] = squared_distances[rank - 1], neighbors[rank - 1]
        rank -= 1
    squared_distances[rank], neighbors[rank] = squared_distance, candidate
