"""Leiden by NetworKit."""

from typing import Any

import numpy as np

from .._neighbors.graph import Graph
from .leiden import LeidenClusterer


class NetworkitLeiden(LeidenClusterer):
    """`scanpy.tl.leiden(flavor="networkit")`."""

    library = "networkit"

    def prepare_input(self, data: Graph) -> Any:
        """Build the undirected networkit.Graph."""
        import networkit
        import scipy.sparse as sp

        upper_triangle = sp.csr_matrix(sp.triu(data.to_csr(), 1))
        return networkit.GraphFromCsr(upper_triangle, directed=False, weighted=self.use_weights)

    def fit_predict(self, prepared_input: Any) -> list[int]:
        """Return the membership vector."""
        import networkit

        limit = np.iinfo(np.int64).max
        if self.seeding == "rng":
            seed = int(np.random.default_rng(self.seed).integers(limit))
        else:
            seed = int(np.random.RandomState(self.seed % 2**32).randint(limit, dtype=np.int64))
        networkit.setSeed(seed, useThreadId=True)
        iteration_count = self.n_iterations if self.n_iterations > 0 else 3
        optimizer = networkit.community.ParallelLeiden(
            prepared_input, iterations=iteration_count, gamma=self.resolution
        )
        thread_count = networkit.getMaxNumberOfThreads()
        networkit.setNumberOfThreads(1)  # with more threads, the labels are not reproducible
        try:
            optimizer.run()
        finally:
            networkit.setNumberOfThreads(thread_count)
        return optimizer.getPartition().getVector()

    def compute_recorded_modularity(self, graph: Graph, labels: np.ndarray) -> float:
        """Return the modularity at resolution 1."""
        return graph.compute_modularity(labels, 1.0, weighted=self.use_weights)
