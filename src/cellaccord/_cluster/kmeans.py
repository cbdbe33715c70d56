"""k-means by scikit-learn."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._execution.threads import limit_library_threads
from .protocol import Clusterer


@dataclass(frozen=True, kw_only=True)
class KMeansClusterer(Clusterer):
    """`sklearn.cluster.KMeans` on one thread. The fields are those of `KMeansRecipe`."""

    name = "k-means"
    input_type = "coordinates"
    releases_gil = True

    n_clusters: int
    n_init: int | Literal["auto"] = 10
    max_iter: int = 300
    seed: int = 0

    def describe(self) -> str:
        """Return the parameters as text for the table of steps."""
        return f"scikit-learn, n_clusters={self.n_clusters}, n_init={self.n_init}, seed={self.seed}"

    def get_min_cell_count(self) -> tuple[int, str]:
        """Return the number of clusters."""
        return max(self.n_clusters, 2), f"n_clusters={self.n_clusters}"

    def fit_predict(self, prepared_input: Any) -> np.ndarray:
        """Return the labels of the best initialization."""
        from sklearn.cluster import KMeans

        model = KMeans(self.n_clusters, n_init=self.n_init, max_iter=self.max_iter, random_state=self.seed % 2**32)
        with limit_library_threads():
            return model.fit_predict(prepared_input)
