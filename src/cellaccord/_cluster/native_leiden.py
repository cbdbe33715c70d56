"""Leiden by this package's own kernel."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from .._neighbors.graph import Graph
from .leiden import LeidenClusterer

if TYPE_CHECKING:
    from .native_kernels import Adjacency


@dataclass(frozen=True, kw_only=True)
class NativeLeiden(LeidenClusterer):
    """Optimizes the same modularity as the libraries, with other random numbers. Edge directions are ignored."""

    library = "native"
    releases_gil = True

    # Reproduces the modularity, the number of clusters and the stability of leidenalg, which are lower than igraph's.
    random_refinement: bool = False

    @classmethod
    def from_clusterer(cls, clusterer: LeidenClusterer) -> Self:
        """Copy the parameters of another implementation."""
        return cls(**asdict(clusterer)).with_params(random_refinement=clusterer.library == "leidenalg")

    def prepare_input(self, data: Graph) -> Adjacency:
        """Build the symmetric CSR matrix."""
        from .native_kernels import build_adjacency

        weights = data.weights if self.use_weights else np.ones(len(data.weights), np.float32)
        if not 0 <= weights.min(initial=0) <= weights.max(initial=0) < np.inf:
            raise ValueError("The graph has negative or non-finite weights. Leiden expects finite weights from 0.")
        if weights.dtype != np.float32:  # modularity does not depend on the scale, which could exceed float32
            weights = (weights / (weights.max(initial=0) or 1)).astype(np.float32)
        # The matrix of an asymmetric graph is added to its transpose, which doubles the diagonal.
        loop_factor = 1.0 if data.is_symmetric else 2.0
        return build_adjacency(data.cell_count, np.ascontiguousarray(data.edges, np.int32), weights, loop_factor)

    def fit_predict(self, prepared_input: Adjacency) -> np.ndarray:
        """Return the membership vector."""
        from .native_kernels import compute_leiden_labels

        rng = np.random.default_rng(self.seed)
        return compute_leiden_labels(
            prepared_input, float(self.resolution), int(self.n_iterations), self.random_refinement, rng
        )

    def is_node_optimal(self, graph: Graph, labels: np.ndarray) -> bool:
        """Return whether no move of a single cell raises the modularity of `labels`, which are codes from 0."""
        from .native_kernels import is_node_optimal

        return bool(is_node_optimal(self.prepare_input(graph), labels.astype(np.uint32), float(self.resolution)))

    def estimate_memory(self, cell_count: int) -> int:
        """Return the bytes of one thread's neighbors, edge list and two levels of the graph."""
        return 1000 * cell_count
