"""A weighted graph of cells."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._execution.kernels import compile_kernel

OVERLAP_ROW_COUNT = 10_000


@dataclass(frozen=True, eq=False)
class Graph:
    """An edge list: edges x 2 cell indices, and their weights. A symmetric graph lists its upper triangle.

    SciPy is imported on first use, because worker processes do not need it.
    """

    cell_count: int
    edges: np.ndarray
    weights: np.ndarray
    is_symmetric: bool = True

    @classmethod
    def from_matrix(cls, matrix: Any) -> Self:
        """Convert a dense or sparse adjacency matrix."""
        import scipy.sparse as sp

        matrix = sp.csr_array(matrix)
        is_symmetric = not (matrix != matrix.T).nnz
        entries = matrix.tocoo(copy=False)
        kept = np.flatnonzero((entries.data != 0) & ((entries.row <= entries.col) | (not is_symmetric)))
        edges = np.column_stack([entries.row[kept], entries.col[kept]])
        return cls(matrix.shape[0], edges, entries.data[kept], is_symmetric)

    def to_csr(self) -> Any:
        """Return the adjacency matrix."""
        import scipy.sparse as sp

        matrix = sp.csr_matrix((self.weights, tuple(self.edges.T)), shape=(self.cell_count, self.cell_count))
        return matrix.maximum(matrix.T) if self.is_symmetric else matrix

    def __getitem__(self, cell_indices: np.ndarray) -> Graph:
        """Return the subgraph that ascending `cell_indices` induce."""
        if len(cell_indices) == self.cell_count:
            return self
        new_indices = np.full(self.cell_count, -1, np.int64)
        new_indices[cell_indices] = np.arange(len(cell_indices))
        edges = new_indices[self.edges]
        edge_indices = np.flatnonzero((edges[:, 0] | edges[:, 1]) >= 0)
        return Graph(len(cell_indices), edges.take(edge_indices, axis=0), self.weights[edge_indices], self.is_symmetric)

    def compute_overlap(self, other: Graph) -> tuple[float, float]:
        """Return the weighted Jaccard index of two graphs: over all edges, and over the edges that both have."""
        if self.is_symmetric and other.is_symmetric:
            first, second = self._sample_upper_triangle(), other._sample_upper_triangle()
        else:
            first, second = self.to_csr(), other.to_csr()
        minima, maxima = first.minimum(second), first.maximum(second)
        intersection = float(minima.sum())
        unions = float(maxima.sum()), float(maxima.multiply(minima > 0).sum())
        return intersection / max(unions[0], 1e-30), intersection / max(unions[1], 1e-30)

    def _sample_upper_triangle(self) -> Any:
        """Return the matrix of the edge list, limited to about OVERLAP_ROW_COUNT evenly spaced rows."""
        import scipy.sparse as sp

        is_sampled = np.arange(self.cell_count) % max(self.cell_count // OVERLAP_ROW_COUNT, 1) == 0
        edge_indices = np.flatnonzero(is_sampled[self.edges[:, 0]])
        weights, edges = self.weights[edge_indices], self.edges.take(edge_indices, axis=0)
        weights = weights * np.where(edges[:, 0] == edges[:, 1], 0.5, 1)  # a pair stands for two entries
        return sp.csr_matrix((weights, tuple(edges.T)), shape=(self.cell_count, self.cell_count))

    def compute_modularity(
        self, labels: np.ndarray, resolution: float, *, weighted: bool, directed: bool = False
    ) -> float:
        """Return the modularity of a partition. `directed` matters only if the graph is not symmetric."""
        weights = self.weights if weighted else np.ones(len(self.weights), np.float32)
        weights = weights.astype(np.result_type(weights, np.float32), copy=False)
        # A symmetric matrix has two entries for a pair, and one for a self-loop.
        loop_factor = 0.5 if self.is_symmetric else 1.0
        totals = _sum_cluster_weights(self.edges, weights, labels.astype(np.uint32), loop_factor)
        outgoing, incoming, internal = totals / max(totals[0].sum(), 1e-300)
        expected = outgoing @ incoming if directed and not self.is_symmetric else np.sum((outgoing + incoming) ** 2) / 4
        return float(internal.sum() - resolution * expected)


@compile_kernel
def _sum_cluster_weights(edges: np.ndarray, weights: np.ndarray, labels: np.ndarray, loop_factor: float) -> np.ndarray:
    """Return the weight of the edges from, to and within each cluster."""
    totals = np.zeros((3, labels.max() + 1))
    for edge in range(len(edges)):
        source, target = labels[edges[edge, 0]], labels[edges[edge, 1]]
        weight = weights[edge] * (loop_factor if edges[edge, 0] == edges[edge, 1] else 1.0)
        totals[0, source] += weight
        totals[1, target] += weight
        totals[2, source] += weight * (source == target)
    return totals
