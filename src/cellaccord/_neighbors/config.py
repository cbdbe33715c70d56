"""The parameters of a k-nearest-neighbor graph."""

from dataclasses import dataclass
from typing import Any, Literal

# The values of `method` in `scanpy.pp.neighbors`.
METHODS = ("umap", "gauss", "jaccard")
# Exact search is quadratic. Up to this size it is faster than compiling and running PyNNDescent.
MAX_EXACT_SEARCH_CELLS = 150_000
# The inverted file needs no long compilation, and is faster than the exact search from about this size.
MIN_INVERTED_FILE_CELLS = 20_000
ANGULAR_METRICS = "cosine", "correlation"
INDEXED_METRICS = "euclidean", "l2", *ANGULAR_METRICS

type SearchMode = Literal["exact", "approximate"]


@dataclass(frozen=True)
class NeighborsConfig:
    """How a graph is built from coordinates. `n_neighbors` counts the cell itself."""

    n_neighbors: int = 15
    metric: str = "euclidean"
    metric_kwds: dict[str, Any] | None = None
    method: str = "umap"
    search: SearchMode = "exact"
    # With PyNNDescent or a transformer instance, scanpy's method="gauss" adds self-loops and one more neighbor.
    self_loops: bool = False

    @property
    def other_cell_count(self) -> int:
        """The number of neighbors of a cell, excluding itself."""
        return self.n_neighbors - 1 + self.self_loops


def select_search_mode(cell_count: int, metric: str = "euclidean", *, prefers_speed: bool = False) -> SearchMode:
    """Return the search mode for a data set. All of its subsets use the same mode."""
    if prefers_speed and metric in INDEXED_METRICS and cell_count >= MIN_INVERTED_FILE_CELLS:
        return "approximate"
    return "exact" if cell_count <= MAX_EXACT_SEARCH_CELLS else "approximate"
