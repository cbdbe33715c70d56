"""The coordinates and the graph in which the distances and gaps between clusters are measured."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._adata import matrices
from .._adata.checksums import compute_input_sums
from .._adata.provenance import find_provenance
from .._adata.representations import Representation
from .._adata.standard_pca import compute_standard_pca
from .._arrays.pca import compute_pca
from .._neighbors.config import NeighborsConfig, select_search_mode
from .._neighbors.graph import Graph
from .._neighbors.table import build_graph
from .context import ReplayContext
from .detection import ReplayError
from .fixed_pipeline import select_representation
from .identification import identify_clustering, read_stored_recipe
from .recipes import LeidenRecipe, LibraryRecipe
from .steps.neighbors import read_neighbors_config
from .tracing import Trace

# The cost of a discriminant is cubic in the dimension count, so wider coordinates are reduced by PCA.
MAX_DIMENSIONS, REDUCED_DIMENSIONS = 100, 50


@dataclass(frozen=True, eq=False)
class Space:
    """Centered float64 coordinates, a symmetric graph, a description, and a checksum of the obsm entry."""

    points: np.ndarray
    graph: sp.csr_array
    name: str
    input_sums: dict[str, Any] | None


def locate_clustering(context: ReplayContext, key: str) -> LibraryRecipe:
    """Return a recipe with the graph and coordinates of obs[key]. It is identified only if there are several graphs."""
    if (recipe := read_stored_recipe(context, key)) is not None:
        return recipe
    graph_keys = list(context.graph_records)
    if len(graph_keys) > 1:
        with suppress(ReplayError, KeyError):
            return identify_clustering(context, key).recipe
    return LeidenRecipe() if "connectivities" in graph_keys or not graph_keys else LeidenRecipe(graph_key=graph_keys[0])


def create_space(context: ReplayContext, recipe: LibraryRecipe, graph: Graph | None = None) -> Space:
    """Return the recipe's coordinates, with `graph`, or else its stored graph, or else a new one."""
    adata, representation = context.adata, select_representation(context, recipe)
    points, name = _read_observed_points(context, representation)
    if points.shape[1] > MAX_DIMENSIONS:
        points, name = compute_pca(points, REDUCED_DIMENSIONS)[0], f"a PCA of {name}"
    points = np.array(points.toarray() if sp.issparse(points) else points, np.float64)
    if isinstance(recipe, LeidenRecipe):
        if graph is None and recipe.use_rep is None and recipe.graph_key in adata.obsp:
            graph = context.read_graph(recipe.graph_key)
        if read_neighbors_config(context, recipe).metric in ("cosine", "correlation"):
            points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-30)
    points -= points.mean(axis=0)
    if graph is None:
        config = NeighborsConfig(search=select_search_mode(adata.n_obs))
        graph = build_graph(points.astype(np.float32), config, context.thread_count)
    matrix = sp.csr_array(graph.to_csr())
    input_sums = None if representation.obsm is None else compute_input_sums(adata, "obsm", representation.obsm)
    return Space(points, matrix if graph.is_symmetric else matrix.maximum(matrix.T), name, input_sums)


def _read_observed_points(context: ReplayContext, representation: Representation) -> tuple[Any, str]:
    """Return the coordinates and their name. Imputation creates gaps, so imputed ones are replaced by a new PCA."""
    adata = context.adata
    if not isinstance(imputation_key := Trace(context, representation).find_imputation(), str):
        return representation.read(adata), representation.name
    for layer in ([] if adata.X is None else [None]) + matrices.list_layers(adata):
        if find_provenance(adata, matrices.select_matrix(adata, layer))[0] == "observed":
            points = compute_standard_pca(adata, layer, context.thread_count)[0]
            return points, f"a PCA of the observed values in {matrices.describe_matrix(layer)}"
    raise ReplayError(
        f"{representation.name} comes from the imputation {imputation_key!r}, which creates gaps between clusters, "
        "and neither X nor a layer holds the observed values. Store them in a layer, or cluster the observed values."
    )
