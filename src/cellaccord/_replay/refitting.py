"""Pipelines that repeat the verified steps after the point that `graph` and `refit` choose."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from .._adata.provenance import list_imputation_keys
from .._adata.representations import Representation
from .context import ReplayContext
from .detection import ReplayError, Unverified
from .fixed_pipeline import create_embedding_source, create_fixed_pipeline, select_representation
from .graph_tracing import propose_graph_step, verify_graph_step
from .pipeline import Pipeline
from .recipes import LeidenRecipe, LibraryRecipe
from .steps.imputation import propose_imputation
from .steps.neighbors import GraphStep
from .tracing import Embedding, Trace

type Refit = Literal["auto", "pca", "impute", "all"] | None

LEAKAGE_CHOICES = (
    "Pass preprocess= a function that imputes and embeds a subset, or cluster the observed values, "
    "or pass refit=None to accept inflated scores."
)


@dataclass(frozen=True, eq=False)
class Draft:
    """A pipeline that is not checked yet, with additions to the "recipe" and "replay" entries of the record."""

    pipeline: Pipeline
    # Returns the clusterer's input on all cells, if that is not the stored graph or embedding.
    first_input: Callable[[], Any] | None = None
    refit: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    measurements: dict[str, Any] = field(default_factory=dict)


def prepare_restrict(context: ReplayContext, recipe: LeidenRecipe, refit: Refit) -> Draft:
    """Return the pipeline that removes cells from the stored graph."""
    pipeline = create_fixed_pipeline(context, recipe)
    if not list_imputation_keys(context.adata):
        return Draft(pipeline)
    try:
        trace = Trace(context, select_representation(context, recipe))
    except KeyError:  # a graph can outlive its coordinates
        name, imputation = pipeline.source.name, Unverified("its coordinates were removed")
    else:
        name, imputation = trace.representation.name, trace.find_imputation()  # type: ignore[assignment]
    if imputation is not None and refit == "auto":
        raise create_leakage_error(context, name, imputation, 'graph="restrict" cannot impute again')
    return Draft(pipeline, measurements=describe_inflation(context, imputation))


def prepare_rebuild(context: ReplayContext, recipe: LibraryRecipe, refit: Refit, min_cell_count: int) -> Draft:
    """Return the pipeline that starts at the coordinates, or with `refit` before them."""
    graph_steps: tuple[GraphStep, ...] = (
        (_find_graph_step(context, recipe),) if isinstance(recipe, LeidenRecipe) else ()
    )
    try:
        representation = select_representation(context, recipe)
    except KeyError as error:
        if isinstance(recipe, LeidenRecipe) and recipe.use_rep is None:
            raise create_rebuild_error(recipe, "its coordinates are missing from obsm") from error
        raise
    source = create_embedding_source(context, representation)
    details = {"representation": representation.name, "n_dimensions": source.value.shape[1]}
    draft = Draft(Pipeline(source, graph_steps, recipe.create_clusterer()), details=details)
    draft.pipeline.validate_cell_count(min_cell_count)

    trace = Trace(context, representation)
    imputation = trace.find_imputation()
    if refit is None:
        draft = replace(draft, measurements=describe_inflation(context, imputation))
    elif isinstance(imputation, Unverified):
        raise create_leakage_error(context, representation.name, imputation, "")
    elif refit == "auto":
        refit = None if imputation is None else "impute"
    if isinstance(recipe, LeidenRecipe):
        fraction = 1 if refit else min_cell_count / context.adata.n_obs
        draft = _verify_graph(context, recipe, draft, graph_steps[0], representation, fraction)
    if refit is None:
        return draft

    embedding = _create_embedding(trace, refit, imputation if isinstance(imputation, str) else None)
    pipeline = Pipeline(embedding.source, embedding.steps + graph_steps, draft.pipeline.clusterer)
    # The search has already run the first steps on all cells.
    known_source = replace(embedding.source, value=embedding.known_value)
    remainder = replace(pipeline, source=known_source, steps=pipeline.steps[embedding.known_count :])
    return replace(
        draft, pipeline=pipeline, first_input=partial(remainder.compute_input, context.all_cells), refit=refit
    )


def _find_graph_step(context: ReplayContext, recipe: LeidenRecipe) -> GraphStep:
    if recipe.use_rep is None:
        context.read_graph(recipe.graph_key)  # raises the error for a missing graph
    if isinstance(step := propose_graph_step(context, recipe), Unverified):
        raise create_rebuild_error(recipe, step.reason)
    return step


def _verify_graph(
    context: ReplayContext,
    recipe: LeidenRecipe,
    draft: Draft,
    step: GraphStep,
    representation: Representation,
    fraction: float,
) -> Draft:
    """Add the neighbor table, and compare its graph with the stored one, unless the recipe describes a new graph."""
    points = draft.pipeline.source.value
    table = step.create_table(points, fraction, context.thread_count)
    pipeline = replace(draft.pipeline, neighbor_table=table)
    measurements = draft.measurements | (
        {} if table is None else {"neighbor_recall": table.measure_recall(context.thread_count)}
    )
    draft = replace(
        draft, pipeline=pipeline, details=draft.details | {"neighbors": step.to_record()}, measurements=measurements
    )
    if recipe.overrides_graph:
        return replace(draft, first_input=partial(pipeline.compute_input, context.all_cells))
    overlap = verify_graph_step(context, recipe.graph_key, step, representation, points, table)
    if isinstance(overlap, Unverified):
        raise create_rebuild_error(recipe, overlap.reason)
    return replace(draft, measurements=measurements | {"graph_overlap": overlap})


def _create_embedding(trace: Trace, refit: Refit, imputation_key: str | None) -> Embedding:
    context, name = trace.context, trace.representation.name
    if imputation_key is None and refit == "impute":
        raise ReplayError(f'refit="impute", but {name} does not come from ca.pp.ccimpute. Omit refit.')
    if imputation_key is not None and refit == "pca":
        raise create_leakage_error(context, name, imputation_key, 'refit="pca" does not impute again, as "auto" would')
    embedding = (
        trace.create_pca_embedding()
        if refit == "pca"
        else trace.create_chain_embedding(imputation_key, refits_genes=refit == "all")
    )
    if isinstance(embedding, Embedding):
        return embedding
    if imputation_key is not None:
        proposal = propose_imputation(context.adata, imputation_key)
        reason = proposal.reason if isinstance(proposal, Unverified) else embedding.reason
        raise create_leakage_error(context, name, imputation_key, reason)
    raise ReplayError(
        f"refit={refit!r}, but the steps that computed {trace.root.representation.name} cannot be verified: "
        f"{embedding.reason}. Pass preprocess= a function that computes it on a subset, or refit=None to keep it fixed."
    )


def describe_inflation(context: ReplayContext, imputation: str | Unverified | None) -> dict[str, Any]:
    """Return the entries of the record for an imputation that the runs do not repeat."""
    if isinstance(imputation, Unverified):
        return {"possibly_inflated_by": list_imputation_keys(context.adata)[0]}
    return {} if imputation is None else {"inflated_by": imputation}


def create_leakage_error(context: ReplayContext, name: str, imputation: str | Unverified, reason: str) -> ReplayError:
    """Return the error for coordinates that are, or could be, computed from values that were imputed on all cells."""
    effect = "makes even noise look stable unless each subset is imputed on its own"
    if isinstance(imputation, Unverified):
        return ReplayError(
            f"adata holds the imputation {list_imputation_keys(context.adata)[0]!r}, which {effect}, and {name} cannot "
            f"be traced to observed values: {imputation.reason}. Pass preprocess= a function that embeds a subset, "
            "or refit=None to keep the coordinates fixed, which is right if they were computed from observed values."
        )
    return ReplayError(
        f"{name} comes from the imputation {imputation!r}, which {effect}. "
        f"That cannot be replayed: {reason}. {LEAKAGE_CHOICES}"
    )


def create_rebuild_error(recipe: LeidenRecipe, reason: str) -> ReplayError:
    """Return the error for a graph that no known step reproduces."""
    return ReplayError(
        f"The graph obsp[{recipe.graph_key!r}] cannot be rebuilt: {reason}. "
        'Pass graph="restrict" to keep the stored graph, or preprocess= a function that builds it on a subset.'
    )
