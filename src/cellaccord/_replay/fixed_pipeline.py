"""Pipelines that start at the stored graph or at the stored coordinates."""

from .._adata.representations import Representation
from .context import ReplayContext
from .graph_tracing import find_representation
from .pipeline import Pipeline, Source
from .recipes import KMeansRecipe, LeidenRecipe, LibraryRecipe, Recipe
from .steps.neighbors import NeighborsStep, read_neighbors_config
from .user_functions import AnnDataSubsets


def create_fixed_pipeline(context: ReplayContext, recipe: Recipe) -> Pipeline:
    """Return the pipeline that repeats only the clusterer. A Leiden recipe with `use_rep` has no stored graph."""
    clusterer = recipe.create_clusterer()
    match recipe:
        case LeidenRecipe(use_rep=None):
            source = Source("graph", f"obsp[{recipe.graph_key!r}]", context.read_graph(recipe.graph_key))
        case LeidenRecipe():
            representation = select_representation(context, recipe)
            step = NeighborsStep(read_neighbors_config(context, recipe))
            graph = step.create_table(representation.read(context.adata), 1, context.thread_count)[context.all_cells]
            source = Source("graph", f"{representation.name}, {step.describe()}", graph)
        case KMeansRecipe():
            source = create_embedding_source(context, select_representation(context, recipe))
        case _:
            source = Source("input", "a subset of adata", AnnDataSubsets.from_adata(context.adata, keep_graphs=True))
    return Pipeline(source, (), clusterer)


def select_representation(context: ReplayContext, recipe: LibraryRecipe) -> Representation:
    """Return the coordinates that the recipe clusters, directly or through a graph."""
    if isinstance(recipe, LeidenRecipe):
        return find_representation(context, recipe)
    return Representation.select(context.adata, recipe.use_rep, recipe.n_pcs)


def create_embedding_source(context: ReplayContext, representation: Representation) -> Source:
    """Return the stored coordinates as a source."""
    points = representation.read(context.adata)
    return Source("embedding", f"{representation.name}, {points.shape[1]} dimensions, and every step before it", points)
