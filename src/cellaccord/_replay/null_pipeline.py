"""The pipeline of a null model: the same graph and clusterer, on coordinates without clusters."""

from typing import Any

from .._neighbors.config import METHODS, NeighborsConfig
from .context import ReplayContext
from .pipeline import Pipeline, Source
from .recipes import LeidenRecipe, LibraryRecipe
from .steps.neighbors import FITTED_METRICS, NeighborsStep, read_neighbors_config


def create_null_pipeline(
    context: ReplayContext, recipe: LibraryRecipe, points: Any, graph: str, fraction: float
) -> Pipeline:
    """Return the recipe's pipeline on `points`. A graph that cannot be rebuilt is replaced by plain neighbors."""
    source, clusterer = Source("embedding", "null model", points), recipe.create_clusterer()
    if not isinstance(recipe, LeidenRecipe):
        return Pipeline(source, (), clusterer)
    config = read_neighbors_config(context, recipe)
    if config.method not in METHODS or (config.metric in FITTED_METRICS and not config.metric_kwds):
        config = NeighborsConfig(config.n_neighbors, search=config.search)
    step = NeighborsStep(config)
    table = step.create_table(points, fraction, context.thread_count)
    if graph == "restrict":
        return Pipeline(Source("graph", "null model", table[context.all_cells]), (), clusterer)
    return Pipeline(source, (step,), clusterer, neighbor_table=table)
