"""From the arguments of a tool to the pipeline that its runs repeat."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from anndata import AnnData

from .. import _validation
from .._adata.step_tables import create_step_table
from .._cluster.protocol import Clusterer
from .agreement import Agreement, compare_with_seeds
from .context import ReplayContext
from .detection import ReplayError
from .engines import Engine, convert_clusterer, convert_pipeline, convert_recipe
from .fixed_pipeline import create_fixed_pipeline
from .identification import identify_clustering, read_stored_recipe
from .pipeline import Pipeline
from .preprocessing import prepare_preprocess
from .recipes import FunctionRecipe, LeidenRecipe, Recipe
from .refitting import Draft, Refit, prepare_rebuild, prepare_restrict
from .user_functions import UserFunction

type Preprocessor = Callable[[AnnData], AnnData | None]


@dataclass(frozen=True)
class ReplayOptions:
    """The arguments that choose where the fixed part of the pipeline ends."""

    graph: Literal["rebuild", "restrict"]
    refit: Refit
    preprocess: UserFunction | None

    @classmethod
    def from_arguments(cls, graph: Any, refit: Any, preprocess: Preprocessor | None, recipe: Recipe | None) -> Self:
        """Validate the arguments of a tool."""
        _validation.validate_choice("graph", graph, ["rebuild", "restrict"])
        refit = _validation.validate_choice("refit", refit or None, ["auto", "pca", "impute", "all", None])
        is_refit_requested = _is_explicit_refit(refit)
        if preprocess is not None and not callable(preprocess):
            raise TypeError(f"preprocess={preprocess!r} is invalid. Pass a function that takes an AnnData.")
        if preprocess is not None and is_refit_requested:
            raise ValueError(f"preprocess= replaces refit={refit!r}. Pass only one, and refit in your function.")
        if graph == "restrict" and (preprocess is not None or is_refit_requested):
            raise ValueError(
                'graph="restrict" keeps the stored graph, so nothing can be refitted. Pass graph="rebuild".'
            )
        if isinstance(recipe, FunctionRecipe) and is_refit_requested:
            raise ValueError(f"refit={refit!r} needs a Leiden or k-means recipe. Refit inside your function instead.")
        return cls(graph, refit, None if preprocess is None else UserFunction.capture(preprocess))

    @property
    def requests_refit(self) -> bool:
        """Whether the arguments alone show that each run computes its own coordinates."""
        return self.preprocess is not None or _is_explicit_refit(self.refit)


@dataclass(frozen=True, eq=False)
class Plan:
    """A pipeline that was checked on all cells, and what the record says about it."""

    recipe: Recipe
    pipeline: Pipeline
    agreement: Agreement
    is_recipe_given: bool
    refit: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    measurements: dict[str, Any] = field(default_factory=dict)

    def adopt_engine(self, engine: Engine) -> Self:
        """Return the plan of a tool that stores new clusterings, whose recipe must reproduce the engine's labels."""
        recipe = convert_recipe(self.recipe, engine)
        return replace(self, recipe=recipe, pipeline=replace(self.pipeline, clusterer=recipe.create_clusterer()))

    def to_record(self) -> dict[str, Any]:
        """Return the entries "recipe", "replay" and "steps" of a result."""
        replay = {"recipe_given": self.is_recipe_given, **asdict(self.agreement), **self.measurements}
        return {
            "recipe": self.recipe.to_record() | self.details,
            "replay": replay | {"uses_reference": bool(self.pipeline.label_steps)},
            "steps": create_step_table(self.pipeline.describe_steps()),
        }


def predict_clusterer(context: ReplayContext, key: str, recipe: Recipe | None) -> Clusterer:
    """Return the likely clusterer without running any, so that workers can start during the identification."""
    clusterer = (recipe or read_stored_recipe(context, key) or LeidenRecipe()).create_clusterer()
    return convert_clusterer(clusterer, context.engine)


def create_plan(
    context: ReplayContext,
    key: str,
    reference: np.ndarray | None,
    recipe: Recipe | None,
    options: ReplayOptions | None,
    min_cell_count: int,
) -> Plan:
    """Return the plan for runs with at least `min_cell_count` cells, or raise ReplayError.

    With `options=None`, only the clusterer is repeated. With `reference=None`, a given recipe is not checked.
    """
    identification = None
    if recipe is None:
        try:
            identification = identify_clustering(context, key)
        except ReplayError as error:
            raise _complete_suggestion(context, error, options) from None
        recipe = identification.recipe
    draft = _create_draft(context, recipe, options, min_cell_count)
    pipeline = replace(draft.pipeline, label_steps=() if identification is None else identification.label_steps)
    pipeline.validate_cell_count(min_cell_count)
    agreement = Agreement() if identification is None else identification.agreement
    if reference is not None and (identification is None or draft.first_input is not None):
        pipeline, agreement = _check_pipeline(context, key, reference, recipe, replace(draft, pipeline=pipeline))
    pipeline = convert_pipeline(pipeline, context.engine)
    unverified = [f"{name} ({detail})" for name, status, detail in pipeline.describe_steps() if status == "unverified"]
    if unverified:
        warnings.warn(
            f"No standard call reproduces {' or '.join(unverified)}, so that part is the same in all runs. "
            "Pass batch_key= if it used one, or preprocess= a function with your steps.",
            stacklevel=3,
        )
    return Plan(recipe, pipeline, agreement, identification is None, draft.refit, draft.details, draft.measurements)


def _is_explicit_refit(refit: Refit) -> bool:
    return refit not in ("auto", None)


def _create_draft(context: ReplayContext, recipe: Recipe, options: ReplayOptions | None, min_cell_count: int) -> Draft:
    if options is not None and options.preprocess is not None:
        return prepare_preprocess(context, recipe, options.preprocess, accepts_inflation=options.refit is None)
    if options is None or isinstance(recipe, FunctionRecipe):
        return Draft(create_fixed_pipeline(context, recipe))
    if options.graph == "restrict" and isinstance(recipe, LeidenRecipe):
        return prepare_restrict(context, recipe, options.refit)
    return prepare_rebuild(context, recipe, options.refit, min_cell_count)


def _check_pipeline(
    context: ReplayContext, key: str, reference: np.ndarray, recipe: Recipe, draft: Draft
) -> tuple[Pipeline, Agreement]:
    """Run the pipeline on all cells, and warn if it differs from the reference by more than another seed would."""
    pipeline, all_cells = draft.pipeline, context.all_cells
    data = draft.first_input() if draft.first_input else create_fixed_pipeline(context, recipe).compute_input(all_cells)
    [labels] = pipeline.cluster_input(data, all_cells)
    agreement = Agreement.from_labels(reference, labels)
    if agreement.exact:
        return pipeline, agreement
    # Leiden amplifies rounding differences, which scanpy's own solvers do not have.
    scanpy_steps = tuple(step.get_scanpy_variant() for step in pipeline.steps)
    if scanpy_steps != pipeline.steps:
        variant = replace(pipeline, steps=scanpy_steps)
        if (variant_agreement := Agreement.from_labels(reference, variant.compute_labels(all_cells)[0])).exact:
            return variant, variant_agreement
    if not isinstance(recipe, FunctionRecipe):
        comparison = compare_with_seeds(pipeline, data, labels, reference)
        agreement = comparison.agreement
        if comparison.is_within_noise:
            return pipeline, agreement
    warnings.warn(
        f"On all cells, the pipeline does not reproduce obs[{key!r}] (ARI {agreement.ari:.3f}). "
        "The scores mix that difference with the effect of the runs.",
        stacklevel=4,
    )
    return pipeline, agreement


def _complete_suggestion(context: ReplayContext, error: ReplayError, options: ReplayOptions | None) -> ReplayError:
    """Add the arguments without which the suggested recipe would fail."""
    if error.recipe is None or options is None or options.preprocess is not None:
        return error
    attempts = {"": options, ", refit=None": replace(options, refit=None)}
    attempts |= {f', graph="restrict"{suffix}': replace(each, graph="restrict") for suffix, each in attempts.items()}
    for arguments, attempt in attempts.items():
        if attempt.graph == "restrict" and _is_explicit_refit(attempt.refit):
            continue
        with suppress(ValueError, KeyError):
            _create_draft(context, error.recipe, attempt, context.adata.n_obs)
            return ReplayError(str(error).replace(repr(error.recipe), f"{error.recipe!r}{arguments}"), error.recipe)
    return error
