"""The parameters that all Leiden implementations share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._neighbors.graph import Graph
from .protocol import Clusterer


@dataclass(frozen=True, kw_only=True)
class LeidenClusterer(Clusterer):
    """Leiden on a `Graph`. The fields are those of `LeidenRecipe`."""

    name = "Leiden"
    library: ClassVar[str]
    input_type = "graph"
    # Whether scanpy's record holds the objective itself, and so depends on the resolution and the weights.
    records_objective: ClassVar[bool] = False
    # The arguments of `scanpy.tl.leiden` that its record omits, in descending order of likelihood.
    unrecorded_variants: ClassVar[tuple[Mapping[str, Any], ...]] = ({}, {"use_weights": False})

    resolution: float = 1.0
    n_iterations: int = 2
    seed: int = 0
    seeding: str = "random_state"
    directed: bool = False
    use_weights: bool = True
    single_edges: bool = False

    def describe(self) -> str:
        """Return the parameters as text for the table of steps."""
        return f"{self.library}, resolution={self.resolution:g}, n_iterations={self.n_iterations}, seed={self.seed}"

    def compute_objective(self, graph: Graph, labels: np.ndarray) -> float:
        """Return the modularity that this clusterer maximizes."""
        return graph.compute_modularity(labels, self.resolution, weighted=self.use_weights, directed=self.directed)

    def compute_recorded_modularity(self, graph: Graph, labels: np.ndarray) -> float:
        """Return the value that scanpy stores in uns[key]["modularity"], which each library defines differently."""
        return self.compute_objective(graph, labels)

    def convert_to_igraph(self, graph: Graph, *, merge_parallel_edges: bool) -> tuple[Any, list[float]]:
        """Return the igraph.Graph that scanpy builds, and its weights.

        scanpy stores each undirected edge twice. `merge_parallel_edges` stores it once, with twice the weight.
        """
        import igraph

        if graph.is_symmetric and not self.directed and (self.single_edges or merge_parallel_edges):
            edges, weights = graph.edges.T, graph.weights if self.use_weights else np.ones(len(graph.edges))
            if not self.single_edges:
                weights = weights * (np.float32(1) + (edges[0] != edges[1]))
        else:
            entries = graph.to_csr().tocoo()
            edges, weights = np.array(entries.coords), entries.data if self.use_weights else np.ones(entries.nnz)
        # igraph creates a Python integer for each array element. Sharing one integer per cell is twice as fast.
        endpoints = np.arange(graph.cell_count).astype(object).take(edges)
        return igraph.Graph(graph.cell_count, zip(*endpoints, strict=True), directed=self.directed), weights.tolist()
