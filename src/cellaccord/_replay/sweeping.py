"""The runs of a sweep: each setting on all cells, on subsets, and on a null model."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import _validation
from .._adata.checksums import compute_input_sums
from .._cluster.kmeans import KMeansClusterer
from .._cluster.protocol import Clusterer
from .._stability.null_models import sample_gaussian_null
from .._stability.sampling import sample_cells
from .._stability.sweep import SettingGeometry, recommend_setting, summarize_setting
from .context import ReplayContext
from .experiment import Run
from .fixed_pipeline import create_fixed_pipeline, select_representation
from .geometry import create_space
from .graph_tracing import propose_graph_step
from .inference import Plan
from .null_pipeline import create_null_pipeline
from .pipeline import ParamSets, Pipeline
from .recipes import LeidenRecipe, LibraryRecipe
from .steps.neighbors import NeighborsStep

DEFAULT_RESOLUTIONS = 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.5, 2.0
NULL_RUN_COUNT = 3

type Execute = Callable[[Sequence[Run]], list[list[np.ndarray]]]


def sort_values(name: str, values: Any, validate: Callable[[str, Any], Any]) -> list[Any]:
    """Return the distinct values of a list argument in ascending order."""
    if not len(values := np.ravel(values).tolist()):
        raise ValueError(f"{name} is empty. Pass one value or more.")
    return sorted({validate(name, value) for value in values})


def resolve_settings(clusterer: Clusterer, resolutions: Any, n_clusters: Any) -> tuple[str, list[Any]]:
    """Return the column name of the parameter that is varied, and its values."""
    if isinstance(clusterer, KMeansClusterer):
        if resolutions is not None:
            raise ValueError("resolutions= is for Leiden, and the recipe is k-means. Pass n_clusters=.")
        counts = range(2, 2 * clusterer.n_clusters + 1) if n_clusters is None else n_clusters
        return "k", sort_values("n_clusters", counts, partial(_validation.validate_integer, minimum=1))
    if n_clusters is not None:
        raise ValueError("n_clusters= is for k-means, and the recipe is Leiden. Pass resolutions=.")
    values = DEFAULT_RESOLUTIONS if resolutions is None else resolutions
    return "resolution", sort_values("resolutions", values, _validation.validate_positive)


def compute_recipe_sums(context: ReplayContext, recipe: Any) -> dict[str, Any] | None:
    """Return the checksum of the stored graph or embedding that the recipe clusters."""
    if isinstance(recipe, LeidenRecipe) and recipe.use_rep is None:
        return compute_input_sums(context.adata, "obsp", recipe.graph_key)
    obsm_key = select_representation(context, recipe).obsm
    return None if obsm_key is None else compute_input_sums(context.adata, "obsm", obsm_key)


@dataclass(frozen=True, eq=False)
class GraphVariant:
    """The plan for one combination of `n_neighbors` and `n_pcs`. `params` has those that the sweep varies."""

    plan: Plan
    params: dict[str, int]


def resolve_graph_params(n_neighbors: Any, n_pcs: Any, graph: str) -> list[dict[str, int]]:
    """Return each combination of the given values; one empty combination if none is given."""
    values = {
        name: sort_values(name, argument, partial(_validation.validate_integer, minimum=minimum))
        for name, argument, minimum in (("n_neighbors", n_neighbors, 2), ("n_pcs", n_pcs, 1))
        if argument is not None
    }
    if values and graph == "restrict":
        raise ValueError(f'graph="restrict" keeps the stored graph, so {next(iter(values))}= cannot vary it. Omit one.')
    return [dict(zip(values, combination, strict=True)) for combination in product(*values.values())]


def detach_recipe(context: ReplayContext, plan: Plan, params: Mapping[str, int]) -> LibraryRecipe:
    """Return the plan's recipe with `params`, as the description of a new graph in place of the stored one."""
    recipe: Any = plan.recipe
    representation = select_representation(context, recipe)
    overrides: dict[str, Any] = {"use_rep": representation.obsm or "X", "n_pcs": representation.n_pcs}
    if isinstance(recipe, LeidenRecipe):
        if not isinstance(step := propose_graph_step(context, recipe), NeighborsStep) or step.config.metric_kwds:
            raise ValueError(
                f"{next(iter(params))}= needs a graph from sc.pp.neighbors without metric_kwds, and "
                f"obsp[{recipe.graph_key!r}] is another kind. Omit it, or pass recipe= a recipe with use_rep."
            )
        overrides |= {name: getattr(step.config, name) for name in ("n_neighbors", "metric", "method")}
    elif "n_neighbors" in params:
        raise ValueError("n_neighbors= is for Leiden, and the recipe is k-means. Omit it.")
    recipe = replace(recipe, **overrides | dict(params))
    select_representation(context, recipe)  # raises the error for too large an n_pcs
    return recipe


class SweepOutcome(NamedTuple):
    """The labels of all cells (cells x settings), one row per setting and fraction, and one row per cluster."""

    labels: np.ndarray
    table: pd.DataFrame
    clusters: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Sweep:
    """The settings of a sweep. All of them share the same subsets."""

    context: ReplayContext
    graph: str
    parameter: str
    values: list[Any]
    fractions: Sequence[float]
    strata: np.ndarray
    run_count: int
    seed: int

    def run_settings(self, variants: Iterable[GraphVariant], execute: Execute) -> SweepOutcome:
        """Run each value on each graph. `variants` is consumed lazily, because each holds a neighbor table."""
        label_columns: list[np.ndarray] = []
        rows, clusters = [], []
        for variant in variants:
            for labels, setting_rows, jaccards in self._run_variant(variant, execute):
                setting = {"setting": len(label_columns), "cluster": np.arange(len(jaccards))}
                clusters.append(pd.DataFrame(setting | {"n_cells": np.bincount(labels), "jaccard": jaccards}))
                label_columns.append(labels)
                rows += setting_rows
        table = recommend_setting(pd.DataFrame(rows), [self.parameter, *variant.params])
        return SweepOutcome(np.column_stack(label_columns), table, pd.concat(clusters, ignore_index=True))

    def _run_variant(
        self, variant: GraphVariant, execute: Execute
    ) -> Iterator[tuple[np.ndarray, list[dict[str, Any]], np.ndarray]]:
        """Yield, for each value, its labels, its rows, and the lowest mean Jaccard index of each cluster."""
        context, plan = self.context, variant.plan
        recipe: Any = plan.recipe
        # A sweep varies the clustering behind an annotation or sub-clusters.
        pipeline = replace(plan.pipeline, label_steps=())
        param_sets = [{"n_clusters" if self.parameter == "k" else self.parameter: value} for value in self.values]
        smallest_count = len(sample_cells(self.strata, self.fractions[0], self.seed, 0))
        largest_clusterer = pipeline.clusterer.with_params(**param_sets[-1])
        replace(pipeline, clusterer=largest_clusterer).validate_cell_count(smallest_count)
        points = select_representation(context, recipe).read(context.adata)
        null_points = sample_gaussian_null(points, np.random.default_rng([self.seed, 2**32]))
        null_pipeline = create_null_pipeline(context, recipe, null_points, self.graph, self.fractions[0])
        is_graph_new = self.graph == "rebuild" and getattr(recipe, "overrides_graph", False) and plan.refit is None
        reference_pipeline = pipeline if is_graph_new else create_fixed_pipeline(context, recipe)
        is_on_graph = isinstance(recipe, LeidenRecipe)
        space = create_space(
            context, recipe, reference_pipeline.compute_input(context.all_cells) if is_on_graph else None
        )

        # Each list has the run on all cells, and then the runs of each fraction.
        null_runs = self._create_runs(null_pipeline, null_pipeline, min(NULL_RUN_COUNT, self.run_count), param_sets)
        runs = self._create_runs(reference_pipeline, pipeline, self.run_count, param_sets)
        results = execute([*null_runs, *runs])
        for index, value in enumerate(self.values):
            labels = [np.unique(result[index], return_inverse=True)[1].astype(np.int32) for result in results]
            null_summaries = self._summarize_fractions(null_runs, labels[: len(null_runs)])
            summaries = self._summarize_fractions(runs, labels[len(null_runs) :])
            reference = labels[len(null_runs)]
            geometry = SettingGeometry.from_points(space.points, space.graph, reference, context.thread_count)
            rows = [
                {self.parameter: value, **variant.params, "fraction": fraction, **summary}
                | geometry.summarize(jaccards)
                | {"null_n_clusters": null["n_clusters"], "null_ari": null["ari"]}
                for fraction, (summary, jaccards), (null, _) in zip(
                    self.fractions, summaries, null_summaries, strict=True
                )
            ]
            yield reference, rows, np.fmin.reduce([jaccards for _, jaccards in summaries])

    def _create_runs(self, reference: Pipeline, pipeline: Pipeline, run_count: int, param_sets: ParamSets) -> list[Run]:
        return [Run.from_indices(reference, self.context.all_cells, param_sets)] + [
            Run.from_indices(pipeline, sample_cells(self.strata, fraction, self.seed, run_index), param_sets)
            for fraction in self.fractions
            for run_index in range(run_count)
        ]

    def _summarize_fractions(
        self, runs: list[Run], labels: list[np.ndarray]
    ) -> list[tuple[dict[str, float], np.ndarray]]:
        subsets = [(run.cell_indices, run_labels) for run, run_labels in zip(runs[1:], labels[1:], strict=True)]
        batches = batched(subsets, len(subsets) // len(self.fractions), strict=True)
        return [summarize_setting(labels[0], list(batch)) for batch in batches]
