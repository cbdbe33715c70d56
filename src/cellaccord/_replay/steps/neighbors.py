"""`scanpy.pp.neighbors`."""

from dataclasses import asdict, dataclass
from typing import Any, override

import numpy as np

from ..._neighbors.config import METHODS, NeighborsConfig, select_search_mode
from ..._neighbors.graph import Graph
from ..._neighbors.table import NeighborTable, build_graph
from ..context import ReplayContext
from ..detection import Unverified
from ..pipeline import Step
from ..recipes import LeidenRecipe

# These metrics estimate parameters from the data, which scanpy does not record.
FITTED_METRICS = ("mahalanobis", "seuclidean")


@dataclass(frozen=True, eq=False)
class GraphStep(Step):
    """A step from coordinates to a graph."""

    config: NeighborsConfig

    def create_table(self, points: Any, fraction: float, thread_count: int) -> NeighborTable | None:
        """Return a table that gives the step's output for subsets with `fraction` of the points, if one can."""
        return None

    def to_record(self) -> dict[str, Any]:
        """Return the parameters as they are stored in uns."""
        return asdict(self.config)

    @override
    def get_min_cell_count(self) -> tuple[int, str]:
        return self.config.n_neighbors, f"n_neighbors={self.config.n_neighbors}"


@dataclass(frozen=True, eq=False)
class NeighborsStep(GraphStep):
    """A k-nearest-neighbor graph."""

    name = "neighbors"

    @override
    def apply(self, value: Any, cell_indices: np.ndarray) -> Graph:
        return build_graph(value, self.config)

    @override
    def create_table(self, points: Any, fraction: float, thread_count: int) -> NeighborTable:
        return NeighborTable.from_points(points, self.config, fraction, thread_count)

    @override
    def describe(self) -> str:
        return f"n_neighbors={self.config.n_neighbors}, metric={self.config.metric!r}, method={self.config.method!r}"


def read_neighbors_config(context: ReplayContext, recipe: LeidenRecipe) -> NeighborsConfig:
    """Combine the recipe with the record of its graph. With `use_rep`, the recipe does not use a stored graph."""
    params = {} if recipe.use_rep is not None else context.get_graph_params(recipe.graph_key)
    method = recipe.method or params.get("method", "umap")
    has_self_loops = False
    if method == "gauss" and params:
        edges = context.read_graph(recipe.graph_key).edges
        has_self_loops = bool(np.any(edges[:, 0] == edges[:, 1]))
    metric = recipe.metric or params.get("metric") or "euclidean"
    # A recipe that describes its own graph must give the same one with either engine.
    prefers_speed = recipe.flavor == "native" or (context.engine == "native" and not recipe.overrides_graph)
    return NeighborsConfig(
        recipe.n_neighbors or params.get("n_neighbors", 15),
        metric,
        dict(params.get("metric_kwds", {})) or None,
        "umap" if method == "rapids" else method,
        select_search_mode(context.adata.n_obs, metric, prefers_speed=prefers_speed),
        has_self_loops,
    )


def propose_neighbors(context: ReplayContext, recipe: LeidenRecipe) -> NeighborsStep | Unverified:
    """Return the step that the recipe and the record describe."""
    is_described = recipe.use_rep is not None or recipe.n_neighbors is not None
    if not is_described and "n_neighbors" not in context.get_graph_params(recipe.graph_key):
        return Unverified("there is no record of how it was built")
    config = read_neighbors_config(context, recipe)
    if config.method not in METHODS:
        return Unverified(f"its method {config.method!r} is not one of scanpy's")
    if config.metric in FITTED_METRICS and not config.metric_kwds:
        return Unverified(f"the parameters of its metric {config.metric!r} are not recorded")
    return NeighborsStep(config)
