"""The step that built a stored graph, and the coordinates that it was built from."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._adata import matrices
from .._adata.representations import Representation
from .._neighbors.config import NeighborsConfig
from .._neighbors.table import NeighborTable
from .context import ReplayContext
from .detection import Unverified
from .recipes import LeidenRecipe
from .steps.neighbors import GraphStep, read_neighbors_config
from .steps.registry import GRAPH_PROPOSERS

MIN_OVERLAP = 0.7
# From this size scanpy can search approximately. On large, noisy data that finds under 70% of the graph, but its
# edges still connect near cells, and are weighted in the same way.
MIN_APPROXIMATE_CELLS, MIN_LOCALITY = 4096, 0.9
DISTANCE_SAMPLE_SIZE = 20
# The largest value of `scanpy.settings.N_PCS` for which X is tried as the default representation.
MAX_DEFAULT_GENES = 500


def propose_graph_step(context: ReplayContext, recipe: LeidenRecipe) -> GraphStep | Unverified:
    """Return the step that the recipe and the record of its graph describe."""
    return next(filter(None, (propose(context, recipe) for propose in GRAPH_PROPOSERS)))


def find_representation(context: ReplayContext, recipe: LeidenRecipe) -> Representation:
    """Return the coordinates of the recipe's graph. If its stored distances contradict the record, they decide."""
    params = {} if recipe.use_rep is not None else context.get_graph_params(recipe.graph_key)
    n_pcs = params.get("n_pcs") if recipe.n_pcs is None else recipe.n_pcs
    arguments = recipe.use_rep or params.get("use_rep"), n_pcs, params.get("layer")
    if params and (distances := context.read_distances(recipe.graph_key)) is not None:
        config = read_neighbors_config(context, LeidenRecipe(graph_key=recipe.graph_key))
        for candidate in _iterate_candidates(context, (arguments[0], params.get("n_pcs"), arguments[2]), distances):
            if _has_distances(candidate.get_element(context.adata), candidate.n_pcs, distances, config):
                if recipe.n_pcs is None:
                    return candidate
                return Representation.select(context.adata, candidate.obsm or "X", recipe.n_pcs, candidate.layer)
    return Representation.select(context.adata, *arguments)


def verify_graph_step(
    context: ReplayContext,
    graph_key: str,
    step: GraphStep,
    representation: Representation,
    points: Any,
    table: NeighborTable | None,
) -> float | Unverified:
    """Return the fraction of the weight that the stored graph shares with the step's, if they are of one kind."""
    if context.has_lost_cells(graph_key):
        return Unverified("cells were removed after it was built, so run sc.pp.neighbors and cluster again")
    distances = context.read_distances(graph_key)
    if distances is not None and not _has_distances(points, None, distances, step.config):
        metric = step.config.metric
        return Unverified(f"its distances are not the {metric} ones in {representation.name}, which may have changed")
    stored = context.read_graph(graph_key)
    rebuilt = step.apply(points, context.all_cells) if table is None else table[context.all_cells]
    overlap, shared_edge_overlap = rebuilt.compute_overlap(stored)
    if overlap >= MIN_OVERLAP or (
        stored.cell_count >= MIN_APPROXIMATE_CELLS
        and shared_edge_overlap >= MIN_OVERLAP
        and MIN_OVERLAP <= stored.weights.sum() / rebuilt.weights.sum() <= 1 / MIN_OVERLAP
        and (table is None or table.measure_locality(stored) >= MIN_LOCALITY)
    ):
        return overlap
    return Unverified(f"a graph with its recorded parameters shares only {overlap:.0%} of its weight")


def _iterate_candidates(
    context: ReplayContext, arguments: tuple[Any, ...], distances: sp.csr_array
) -> Iterator[Representation]:
    """Yield the recorded representation, then the others. Old files do not record `n_pcs`."""
    adata, n_pcs = context.adata, arguments[1]
    candidates = []
    with suppress(KeyError, ValueError):
        candidates.append(Representation.select(adata, *arguments))
    candidates += [Representation(name, n_pcs=n_pcs) for name, value in adata.obsm.items() if len(value.shape) == 2]
    if 0 < adata.n_vars <= MAX_DEFAULT_GENES and adata.X is not None:
        candidates.append(Representation(None))
    for candidate in dict.fromkeys(candidates):
        if (
            n_pcs is None
            and candidate.obsm is not None
            and (count := _infer_column_count(candidate.get_element(adata), distances))
        ):
            yield replace(candidate, n_pcs=count)
        yield candidate


def _infer_column_count(element: Any, distances: sp.csr_array) -> int | None:
    """Return how many leading columns give the Euclidean distances of the first cell, unless all of them do."""
    row = distances[[0]]
    if (values := _read_neighborhood(element, 0, row.indices)) is None:
        return None
    partial_distances = np.sqrt(np.cumsum((values[1:] - values[0]) ** 2, axis=1))
    matches = np.isclose(partial_distances, row.data[:, None], rtol=1e-4).all(axis=0)
    return int(matches.argmax()) + 1 if matches.any() and not matches[-1] else None


def _has_distances(element: Any, column_count: int | None, distances: sp.csr_array, config: NeighborsConfig) -> bool:
    """Compare the stored distances of a sample of the cells with those in the leading columns of `element`."""
    from sklearn.metrics import pairwise_distances

    for cell_index in np.unique(np.linspace(0, distances.shape[0] - 1, DISTANCE_SAMPLE_SIZE).astype(int)):
        if not (row := distances[[cell_index]]).nnz:
            continue
        if (values := _read_neighborhood(element, cell_index, row.indices)) is None:
            return False
        values = values[:, :column_count]
        try:
            computed = pairwise_distances(values[:1], values[1:], config.metric, **config.metric_kwds or {})[0]
        except ValueError:  # scikit-learn does not have the metric
            return False
        if not np.abs(computed - row.data).max() <= 0.01 * row.data.max() + 1e-3:
            return False
    return True


def _read_neighborhood(element: Any, cell_index: int, neighbors: np.ndarray) -> np.ndarray | None:
    """Return the rows of a cell and of its neighbors, or None if they are not finite numbers."""
    cell_indices, order = np.unique([cell_index, *neighbors], return_inverse=True)
    values = matrices.take_rows(element, cell_indices)
    return values[order].astype(np.float64) if values.dtype.kind in "fiub" and np.isfinite(values).all() else None
