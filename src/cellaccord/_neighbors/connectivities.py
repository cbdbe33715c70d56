"""The three kinds of edge weights of `scanpy.pp.neighbors`.

They are implemented here because importing umap or scanpy would take a worker longer than its runs.
"""

from typing import Any

import numpy as np

from .._execution.kernels import compile_kernel
from .graph import Graph

FUZZY_UNION, MAXIMUM, MEAN = range(3)


def compute_connectivities(
    neighbors: np.ndarray, distances: np.ndarray, method: str, *, self_loops: bool = False
) -> Graph:
    """Return the symmetric graph. Each row lists a cell's neighbors by ascending distance, without the cell itself."""
    if self_loops:
        return _build_gaussian_graph_with_self_loops(neighbors, distances)
    if method == "umap":
        weights, combination = _compute_umap_weights(distances), FUZZY_UNION
    elif method == "gauss":
        weights, combination = _compute_gaussian_weights(neighbors, distances, slice(None)), MAXIMUM
    else:
        weights, combination = _compute_jaccard_weights(neighbors), MEAN
    weights = weights.astype(np.float32, copy=False)
    return Graph(len(neighbors), *_symmetrize_edges(neighbors, weights, combination))


def _build_gaussian_graph_with_self_loops(neighbors: np.ndarray, distances: np.ndarray) -> Graph:
    """Return scanpy's graph for a search that includes the cell itself and one more neighbor.

    scanpy then sorts each row by cell index. It takes the bandwidth from, and symmetrizes, all but its two ends.
    """
    cell_count, cells = len(neighbors), np.arange(len(neighbors))
    neighbors, distances = np.column_stack([cells, neighbors]), np.column_stack([np.zeros(cell_count), distances])
    order = neighbors.argsort(axis=1)
    neighbors, distances = (np.take_along_axis(values, order, axis=1) for values in (neighbors, distances))
    weights = _compute_gaussian_weights(neighbors, distances, slice(1, -1)).astype(np.float32)

    def create_matrix(ranks: slice) -> Any:
        edges = np.column_stack([cells.repeat(neighbors[:, ranks].shape[1]), neighbors[:, ranks].ravel()])
        return Graph(cell_count, edges, weights[:, ranks].ravel(), is_symmetric=False).to_csr()

    return Graph.from_matrix(create_matrix(slice(None)).maximum(create_matrix(slice(1, -1)).T))


def _compute_umap_weights(distances: np.ndarray) -> np.ndarray:
    """Return weights exp(-(d - nearest) / width) whose rows sum to log2(k), as in UMAP."""
    neighbor_count = distances.shape[1]
    excess, min_widths = _subtract_nearest(distances)
    # Newton's method in 1 / width, from below: the sum is convex there, so the steps never overshoot.
    # All rows are updated together, so that NumPy's vectorized exp applies.
    max_rates = 1 / np.maximum(min_widths, np.float32(1e-30))
    rates = np.zeros(len(distances), np.float32)
    weights = np.ones_like(excess)
    target = np.float32(np.log2(neighbor_count + 1))
    rows, row_excess, row_weights = np.arange(len(excess)), excess, weights
    for _ in range(64):
        active_indices = _apply_newton_step(rows, row_excess, row_weights, rates, max_rates, target)
        if not len(active_indices):
            break
        if len(active_indices) < len(rows):
            rows, row_excess = rows[active_indices], row_excess.take(active_indices, axis=0)
        row_weights = np.exp(row_excess * -rates[rows, None])
        weights[rows] = row_weights
    return weights


@compile_kernel
def _subtract_nearest(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances minus the smallest non-zero distance, and UMAP's minimum width of each row."""
    cell_count, neighbor_count = distances.shape
    excess, min_widths = np.empty((cell_count, neighbor_count), np.float32), np.empty(cell_count, np.float32)
    for cell in range(cell_count):
        nearest = total = 0.0
        for rank in range(neighbor_count):
            nearest = nearest or distances[cell, rank]
            total += distances[cell, rank]
            excess[cell, rank] = distances[cell, rank] - nearest
        min_widths[cell] = 1e-3 * total / (neighbor_count + 1)
    return excess, min_widths


@compile_kernel
def _apply_newton_step(
    rows: np.ndarray, excess: np.ndarray, weights: np.ndarray, rates: np.ndarray, max_rates: np.ndarray, target: float
) -> np.ndarray:
    """Update `rates`, and return the indices into `rows` that have not converged."""
    active_indices = np.empty(len(rows), np.int64)
    active_count = 0
    for index in range(len(rows)):
        row = rows[index]
        total = slope = 0.0
        for rank in range(excess.shape[1]):
            total += weights[index, rank]
            slope += weights[index, rank] * excess[index, rank]
        if total - target > 2e-6 and slope > 0 and rates[row] < max_rates[row]:
            # The step is taken on the logarithm of the sum, which is closer to linear.
            rates[row] = min(rates[row] + np.log(total / target) * total / slope, max_rates[row])
            active_indices[active_count] = index
            active_count += 1
    return active_indices[:active_count]


def _compute_gaussian_weights(neighbors: np.ndarray, distances: np.ndarray, bandwidth_ranks: slice) -> np.ndarray:
    squared_distances = distances.astype(np.float64) ** 2
    variances = np.maximum(np.median(squared_distances[:, bandwidth_ranks], axis=1), 1e-30)[:, None]
    neighbor_variances = variances[neighbors, 0]
    return np.sqrt(2 * np.sqrt(variances * neighbor_variances) / (variances + neighbor_variances)) * np.exp(
        -squared_distances / (variances + neighbor_variances)
    )


@compile_kernel
def _compute_jaccard_weights(neighbors: np.ndarray) -> np.ndarray:
    cell_count, neighbor_count = neighbors.shape
    weights = np.empty((cell_count, neighbor_count), np.float32)
    neighbor_of = np.full(cell_count, -1)
    for cell in range(cell_count):
        for other in neighbors[cell]:
            neighbor_of[other] = cell
        for rank in range(neighbor_count):
            shared_count = 0
            for second in neighbors[neighbors[cell, rank]]:
                shared_count += neighbor_of[second] == cell
            weights[cell, rank] = shared_count / (2 * neighbor_count - shared_count)
    return weights


@compile_kernel
def _find_reverse_ranks(neighbors: np.ndarray) -> np.ndarray:
    """Return each cell's rank, from 1, among the neighbors of each of its neighbors; 0 if it is not one."""
    cell_count, neighbor_count = neighbors.shape
    reverse_ranks = np.empty((cell_count, neighbor_count), np.int32)
    for cell in range(cell_count):
        for rank in range(neighbor_count):
            other, reverse_rank = np.uint32(neighbors[cell, rank]), np.int32(0)
            for other_rank in range(neighbor_count):
                is_match = neighbors[other, other_rank] == np.int32(cell)
                reverse_rank = np.int32(reverse_rank + np.int32(other_rank + 1) * is_match)
            reverse_ranks[cell, rank] = reverse_rank
    return reverse_ranks


@compile_kernel
def _symmetrize_edges(neighbors: np.ndarray, weights: np.ndarray, combination: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each connected pair once, with the weights of its two directions combined."""
    cell_count, neighbor_count = neighbors.shape
    edges, edge_weights = np.empty((neighbors.size, 2), np.int32), np.empty(neighbors.size, np.float32)
    reverse_ranks, edge_count = _find_reverse_ranks(neighbors), np.uint64(0)
    for cell in range(cell_count):
        for rank in range(neighbor_count):
            other, forward_weight = neighbors[cell, rank], weights[cell, rank]
            reverse_rank = reverse_ranks[cell, rank]
            reverse_weight = weights[np.uint32(other), np.uint32(max(reverse_rank - 1, 0))] * (reverse_rank > 0)
            if combination == FUZZY_UNION:
                edge_weights[edge_count] = forward_weight + reverse_weight - forward_weight * reverse_weight
            else:
                edge_weights[edge_count] = (
                    max(forward_weight, reverse_weight)
                    if combination == MAXIMUM
                    else (forward_weight + reverse_weight) / 2
                )
            edges[edge_count, 0], edges[edge_count, 1] = min(cell, other), max(cell, other)
            edge_count += np.uint64((edge_weights[edge_count] > 0) & ((reverse_rank == 0) | (cell < other)))
    return edges[:edge_count], edge_weights[:edge_count]
