"""Leiden by leidenalg."""

from typing import Any

import numpy as np

from .._neighbors.graph import Graph
from .leiden import LeidenClusterer


class LeidenalgLeiden(LeidenClusterer):
    """`scanpy.tl.leiden(flavor="leidenalg")`."""

    library = "leidenalg"
    unrecorded_variants = ({}, {"directed": False}, {"directed": False, "single_edges": True}, {"use_weights": False})

    def prepare_input(self, data: Graph) -> tuple[Any, list[float]]:
        """Build the igraph.Graph."""
        return self.convert_to_igraph(data, merge_parallel_edges=False)

    def fit_predict(self, prepared_input: tuple[Any, list[float]]) -> list[int]:
        """Return the membership vector."""
        import leidenalg

        graph, weights = prepared_input
        seed, limits = self.seed % 2**31, np.iinfo(np.int32)
        if self.seeding == "rng":
            seed = int(np.random.default_rng(self.seed).integers(limits.min, limits.max, dtype=np.int32))
        return leidenalg.find_partition(
            graph,
            leidenalg.RBConfigurationVertexPartition,
            weights=weights,
            n_iterations=self.n_iterations,
            seed=seed,
            resolution_parameter=self.resolution,
        ).membership

    def compute_recorded_modularity(self, graph: Graph, labels: np.ndarray) -> float:
        """Return the unweighted modularity at resolution 1."""
        return graph.compute_modularity(labels, 1.0, weighted=False, directed=self.directed)
