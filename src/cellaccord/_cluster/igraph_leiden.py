"""Leiden by igraph."""

from typing import Any

from .._neighbors.graph import Graph
from .leiden import LeidenClusterer


class IgraphLeiden(LeidenClusterer):
    """`scanpy.tl.leiden(flavor="igraph")`."""

    library = "igraph"
    records_objective = True
    unrecorded_variants = ({}, {"directed": True}, {"single_edges": True}, {"use_weights": False})

    def prepare_input(self, data: Graph) -> tuple[Any, list[float]]:
        """Build the igraph.Graph. Merging parallel edges gives the same labels in much less time."""
        return self.convert_to_igraph(data, merge_parallel_edges=True)

    def fit_predict(self, prepared_input: tuple[Any, list[float]]) -> list[int]:
        """Return the membership vector."""
        from .igraph_rng import seed_igraph

        graph, weights = prepared_input
        strengths = {}
        if self.directed:
            strengths["node_weights"] = graph.strength(mode="out", weights=weights)
            strengths["node_in_weights"] = graph.strength(mode="in", weights=weights)
        with seed_igraph(self.seed, self.seeding):
            return graph.community_leiden(
                "modularity", weights, resolution=self.resolution, n_iterations=self.n_iterations, **strengths
            ).membership
