"""Pipelines with a user's `preprocess` function, which is first run on all cells to see what it writes."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from anndata import AnnData

from .._adata.imputation import ImputationResult
from .._adata.representations import Representation
from .._execution.threads import limit_all_threads
from .context import ReplayContext
from .detection import ReplayError, Unverified
from .fixed_pipeline import select_representation
from .graph_tracing import propose_graph_step
from .pipeline import Pipeline, Source, Step
from .recipes import FunctionRecipe, LeidenRecipe, LibraryRecipe, Recipe
from .refitting import Draft, create_leakage_error, describe_inflation
from .steps.preprocess import PreprocessStep, ReadCoordinatesStep, ReadGraphStep
from .tracing import Trace
from .user_functions import AnnDataSubsets, UserFunction

# Added to the stored imputation records in the trial. `pp.ccimpute` writes a record without it.
STORED_MARKER = "stored_before_preprocess"


def prepare_preprocess(
    context: ReplayContext, recipe: Recipe, function: UserFunction, *, accepts_inflation: bool
) -> Draft:
    """Return the pipeline that clusters the graph that `function` writes, or else its coordinates."""
    source = Source("input", "a subset of adata", AnnDataSubsets.from_adata(context.adata, keep_graphs=False))
    first_step = PreprocessStep(function)
    if isinstance(recipe, FunctionRecipe):
        pipeline = Pipeline(source, (first_step,), recipe.create_clusterer())
        return Draft(pipeline, partial(pipeline.compute_input, context.all_cells))

    adata, representation, marked_values = source.value[context.all_cells], None, None
    with suppress(KeyError):  # the function can be the first to compute the coordinates
        representation = select_representation(context, recipe)
        marked_values = _mark_values(representation.get_element(adata))
    for key in ImputationResult.list_keys(adata):
        adata.uns[key][STORED_MARKER] = True
    with limit_all_threads():
        adata = first_step.apply(adata, context.all_cells)

    trial_context = ReplayContext(adata, context.thread_count, context.batch_keys)
    steps: list[Step] = []
    details = {}
    if isinstance(recipe, LeidenRecipe) and recipe.graph_key in adata.obsp:
        steps.append(ReadGraphStep(recipe.graph_key))
    else:
        if representation is None:
            representation = select_representation(trial_context, recipe)
        elif np.array_equal(_get_values(representation.get_element(adata)), marked_values):  # type: ignore[arg-type]
            raise ReplayError(
                f"preprocess={function.name} leaves {representation.name} unchanged and builds no graph, so no step "
                "would be redone. Write the new coordinates to that key, or omit preprocess."
            )
        steps.append(ReadCoordinatesStep(representation))
        if isinstance(recipe, LeidenRecipe):
            if isinstance(graph_step := propose_graph_step(context, recipe), Unverified):
                raise ReplayError(f"preprocess= must write obsp[{recipe.graph_key!r}], since {graph_step.reason}.")
            steps.append(graph_step)
            details["neighbors"] = graph_step.to_record()

    imputation_key = _find_reused_imputation(trial_context, recipe, representation if len(details) else None)
    if imputation_key is not None and not accepts_inflation:
        reason = f"preprocess={function.name} reads values that were imputed from all cells"
        raise create_leakage_error(context, "The embedding", imputation_key, reason)
    pipeline = Pipeline(source, (first_step, *steps), recipe.create_clusterer())
    remainder = replace(pipeline, source=replace(source, value=AnnDataSubsets(adata)), steps=tuple(steps))
    measurements = describe_inflation(context, imputation_key)
    return Draft(pipeline, partial(remainder.compute_input, context.all_cells), None, details, measurements)


def _find_reused_imputation(
    context: ReplayContext, recipe: LibraryRecipe, representation: Representation | None
) -> str | None:
    """Return the imputation that the preprocessed coordinates derive from, unless the function has imputed."""
    adata: AnnData = context.adata
    if any(STORED_MARKER not in adata.uns[key] for key in ImputationResult.list_keys(adata)):
        return None
    with suppress(KeyError):
        imputation = Trace(context, representation or select_representation(context, recipe)).find_imputation()
        return imputation if isinstance(imputation, str) else None
    return None


def _mark_values(element: Any) -> np.ndarray:
    """Change the last bit of one value, and return a copy of all. A recomputation on all cells restores that bit."""
    values = _get_values(element)
    if values.dtype.kind == "f" and values.size and values.flags.writeable:
        values.flat[0] = np.nextafter(values.flat[0], np.inf, dtype=values.dtype)
    return values.copy()


def _get_values(element: Any) -> np.ndarray:
    return element.data if sp.issparse(element) else np.asarray(element)
