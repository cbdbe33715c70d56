"""One deep neighbor search, which is filtered to give the neighbors within any subset of the cells."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._execution.kernels import compile_kernel
from .config import NeighborsConfig
from .connectivities import compute_connectivities
from .graph import Graph
from .search import is_indexable, search_approximate, search_exact

RECALL_SAMPLE_SIZE = 384
# Expected rows per run with too few neighbors in the subset, which are searched again. The first makes a worker
# import scikit-learn. Depth costs little in the exact search, and much in PyNNDescent.
MAX_INCOMPLETE_ROWS = {"exact": 0.002, "inverted file": 0.05, "PyNNDescent": 50}
# An approximate search replaces a missed neighbor by one within this multiple of n_neighbors.
APPROXIMATE_DEPTH_FACTOR = 5


@dataclass(frozen=True, eq=False)
class NeighborTable:
    """The nearest neighbors of each cell, to a depth at which a subset rarely leaves a row incomplete."""

    points: Any
    config: NeighborsConfig
    neighbors: np.ndarray
    distances: np.ndarray

    @classmethod
    def from_points(cls, points: Any, config: NeighborsConfig, fraction: float, thread_count: int = 1) -> Self:
        """Search to the depth that subsets with `fraction` of the cells need."""
        depth = _compute_depth(points, config, fraction)
        if config.search == "exact":
            return cls(points, config, *search_exact(points, np.arange(points.shape[0]), depth, config, thread_count))
        return cls(points, config, *search_approximate(points, depth, config, thread_count))

    def __getitem__(self, cell_indices: np.ndarray) -> Graph:
        """Return the graph that a search among ascending `cell_indices` alone would give."""
        count = min(self.config.other_cell_count, len(cell_indices) - 1)
        new_indices = np.full(len(self.neighbors), -1, np.int32)
        new_indices[cell_indices] = np.arange(len(cell_indices))
        neighbors, distances, is_incomplete = _filter_rows(
            self.neighbors, self.distances, cell_indices, new_indices, count
        )
        if len(rows := np.flatnonzero(is_incomplete)):
            neighbors[rows], distances[rows] = search_exact(self.points[cell_indices], rows, count, self.config)
        return compute_connectivities(neighbors, distances, self.config.method, self_loops=self.config.self_loops)

    def measure_recall(self, thread_count: int = 1) -> float:
        """Return the fraction of the exact neighbors that the table lists, on a sample of the cells."""
        if self.config.search == "exact":
            return 1.0
        cell_indices, expected = self._search_sample(self.neighbors.shape[1], thread_count)
        return float(np.mean(np.any(expected[:, :, None] == self.neighbors[cell_indices, None, :], axis=2)))

    def measure_locality(self, graph: Graph) -> float:
        """Return the fraction of a cell's edges in `graph` that an approximate search could have found, on a sample."""
        count = self.config.other_cell_count
        cell_indices, nearest = self._search_sample(min(APPROXIMATE_DEPTH_FACTOR * count, graph.cell_count - 1))
        edge_counts = graph.to_csr()[cell_indices[:, None], nearest].getnnz(axis=1)
        return float(np.minimum(edge_counts / count, 1).mean())

    def _search_sample(self, depth: int, thread_count: int = 1) -> tuple[np.ndarray, np.ndarray]:
        cell_indices = np.random.default_rng(0).permutation(len(self.neighbors))[:RECALL_SAMPLE_SIZE]
        return cell_indices, search_exact(self.points, cell_indices, depth, self.config, thread_count)[0]


def build_graph(points: Any, config: NeighborsConfig, thread_count: int = 1) -> Graph:
    """Return the neighbor graph of all points."""
    return NeighborTable.from_points(points, config, 1, thread_count)[np.arange(points.shape[0])]


def _compute_depth(points: Any, config: NeighborsConfig, fraction: float) -> int:
    """Return the depth from the binomial probability that too few of a row's neighbors are sampled."""
    from scipy.special import bdtr

    cell_count, count = points.shape[0], config.other_cell_count
    algorithm = (
        "exact" if config.search == "exact" else "inverted file" if is_indexable(points, config) else "PyNNDescent"
    )
    incomplete_rows = cell_count * fraction * bdtr(count - 1, np.arange(count, 10 * count + 100), max(fraction, 0.2))
    return min(count + int(np.sum(incomplete_rows > MAX_INCOMPLETE_ROWS[algorithm])), cell_count - 1)


@compile_kernel
def _filter_rows(
    table: np.ndarray, table_distances: np.ndarray, cell_indices: np.ndarray, new_indices: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    neighbors = np.empty((len(cell_indices), count), np.int32)
    distances = np.empty((len(cell_indices), count), np.float32)
    is_incomplete = np.empty(len(cell_indices), np.bool_)
    for row in range(len(cell_indices)):
        output_rank = rank = 0
        while output_rank < count and rank < table.shape[1]:
            neighbor = table[cell_indices[row], rank]
            neighbors[row, output_rank] = new_indices[neighbor]
            distances[row, output_rank] = table_distances[cell_indices[row], rank]
            output_rank += (neighbor >= 0) & (new_indices[neighbor] >= 0)
            rank += 1
        is_incomplete[row] = output_rank < count
    return neighbors, distances, is_incomplete
