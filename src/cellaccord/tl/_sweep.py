"""Stability across resolutions or numbers of clusters."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _validation
from .._adata import columns, objects
from .._adata.clusterings import read_clustering
from .._adata.references import ColumnKey, resolve_key
from .._adata.step_tables import summarize_step_table
from .._adata.sweeps import SweepResult
from .._execution.cache import DirectoryPath
from .._execution.progress import logger
from .._replay.context import BatchKey, ReplayContext
from .._replay.engines import Engine, convert_recipe
from .._replay.experiment import create_executor, run_experiment, validate_run_count
from .._replay.inference import Preprocessor, ReplayOptions, create_plan, predict_clusterer
from .._replay.recipes import KMeansRecipe, LeidenRecipe, LibraryRecipe
from .._replay.refitting import Refit
from .._replay.subsets import resolve_strata
from .._replay.sweeping import (
    GraphVariant,
    Sweep,
    compute_recipe_sums,
    detach_recipe,
    resolve_graph_params,
    resolve_settings,
    sort_values,
)
from .._stability.sampling import sample_cells
from .._stability.sweep import RECOMMENDATION_RULE


def stability_sweep(
    adata: AnnData,
    key: ColumnKey = "leiden",
    *,
    resolutions: Sequence[float] | None = None,
    n_clusters: Sequence[int] | None = None,
    n_neighbors: Sequence[int] | None = None,
    n_pcs: Sequence[int] | None = None,
    fractions: Sequence[float] | None = None,
    n_runs: int = 20,
    recipe: LibraryRecipe | None = None,
    graph: Literal["rebuild", "restrict"] = "rebuild",
    stratify: ColumnKey | bool | None = None,
    refit: Refit = "auto",
    batch_key: BatchKey = None,
    preprocess: Preprocessor | None = None,
    engine: Engine = "library",
    checkpoint: DirectoryPath | None = None,
    key_added: str | None = None,
    rng: _validation.Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Score a recipe at several settings, and recommend one if the data have clusters.

    Each setting clusters all cells, and is then rerun on subsets that all settings share. A setting qualifies if a gap
    in density separates one of its stable clusters from a neighbor, which excludes one population and a gradient.
    The recommended one has the most stable clusters, after a penalty for unstable and redundant ones.
    The rule is stored in ``uns[P]["summary"]["rule"]``.

    Parameters
    ----------
    adata, graph, stratify, refit, batch_key, preprocess, checkpoint, rng, n_jobs, progress
        As in :func:`subsample_stability`.
    key
        The clustering whose recipe is varied. It need not exist if `recipe` is given.
    resolutions
        For Leiden; by default nine from 0.05 to 2.
    n_clusters
        For k-means; by default from 2 to twice the recipe's.
    n_neighbors, n_pcs
        Values with which the graph is built again; by default only the stored graph is used. All combinations are
        run. A k-means recipe accepts `n_pcs`.
    fractions
        Fractions of the cells in each run; by default 0.8.
    n_runs
        Subsets for each fraction.
    recipe
        A :class:`LeidenRecipe` or :class:`KMeansRecipe`. By default it is identified.
    engine
        As there. With ``"native"``, the stored clusterings are also the native kernel's, and not those of scanpy.
    key_added
        Prefix P of everything written; by default ``f"{key}_sweep"``.

    Returns
    -------
    One row per setting and fraction. ``failure`` says why a setting does not qualify, and ``recommended`` is False
    throughout if none does. Also writes:

    ``obs[P]``
        The clustering at the recommended setting, if there is one.
    ``obsm[P + "_labels"]``
        The clustering at each setting, cells x settings.
    ``uns[P]``
        ``params``, ``recipe``, ``replay``, ``steps``, the ``table``, each setting's ``clusters``, and a ``summary``
        with the ``recommended`` resolution or k, or None.

    Examples
    --------
    >>> import cellaccord as ca, scanpy as sc
    >>> adata = ca.datasets.simulate(400, 500, de_strength=1.5)
    >>> sc.pp.log1p(adata)
    >>> sc.pp.pca(adata, n_comps=10)
    >>> table = ca.tl.stability_sweep(adata, recipe=ca.tl.LeidenRecipe(use_rep="X_pca"), resolutions=[0.5, 3])
    >>> table.query("recommended")["n_clusters"].tolist()
    [4]
    """
    objects.validate_adata(adata)
    name = resolve_key("key", key, "obs")
    prefix = _validation.validate_output_key("key_added", f"{name}_sweep" if key_added is None else key_added)
    SweepResult.check_writable(adata, prefix, copy=False)
    if recipe is not None and not isinstance(recipe, LeidenRecipe | KMeansRecipe):
        raise TypeError("A sweep varies a ca.tl.LeidenRecipe or ca.tl.KMeansRecipe. Put your own steps in preprocess=.")
    context = ReplayContext.from_arguments(adata, n_jobs, batch_key, engine)
    options = ReplayOptions.from_arguments(graph, refit, preprocess, recipe)
    validate_fraction = partial(_validation.validate_positive, maximum=1)
    fractions = sort_values("fractions", [0.8] if fractions is None else fractions, validate_fraction)
    graph_params = resolve_graph_params(n_neighbors, n_pcs, graph)
    seed, (stratum_key, strata) = _validation.resolve_seed(rng), resolve_strata(adata, stratify, name)
    reference = None if recipe is not None else read_clustering(adata, name).codes.astype(np.int64)
    clusterer = predict_clusterer(context, name, recipe)
    setting_count = len(fractions) * len(graph_params) * max(np.size(resolutions), np.size(n_clusters))  # type: ignore[arg-type]
    n_runs, start_time = (
        validate_run_count(n_runs, adata.n_obs, setting_count),
        logger.info("running a stability sweep"),
    )

    with create_executor(n_jobs, clusterer, adata.n_obs, n_runs * max(setting_count, 5)) as executor:
        min_cell_count = len(sample_cells(strata, fractions[0], seed, 0))
        plan = create_plan(context, name, reference, recipe and convert_recipe(recipe, engine), options, min_cell_count)
        plan = plan.adopt_engine(engine)
        parameter, values = resolve_settings(plan.pipeline.clusterer, resolutions, n_clusters)
        recipes = [detach_recipe(context, plan, params) for params in graph_params if params]
        variants = (
            GraphVariant(create_plan(context, name, None, variant_recipe, options, min_cell_count), params)
            for variant_recipe, params in zip(recipes, graph_params, strict=True)
        )
        labels, table, clusters = Sweep(
            context, graph, parameter, values, fractions, strata, n_runs, seed
        ).run_settings(
            variants if recipes else [GraphVariant(plan, {})],
            partial(run_experiment, executor=executor, progress=progress, checkpoint=checkpoint),
        )

    settings = table.iloc[:: len(fractions)]
    recommended_index = next(iter(np.flatnonzero(settings["recommended"])), None)
    recommended = None if recommended_index is None else settings[parameter].iloc[recommended_index].item()
    plan = replace(plan, pipeline=replace(plan.pipeline, label_steps=()), recipe=recipes[0] if recipes else plan.recipe)
    params: dict[str, Any] = {
        "key": name,
        "parameter": parameter,
        "values": np.array(values),
        **{each: settings[each].unique() if each in settings else None for each in ("n_neighbors", "n_pcs")},
        "fractions": np.array(fractions),
        "n_runs": n_runs,
        "graph": graph,
        "stratify": stratum_key,
        "refit": plan.refit,
        "preprocess": options.preprocess and options.preprocess.name,
        "engine": engine,
        "rng": seed,
    }
    result = SweepResult(
        params=params,
        summary={"recommended": recommended, "rule": RECOMMENDATION_RULE, "n_cells": adata.n_obs},
        table=table.set_axis(table.index.astype(str).astype(object)),
        clusters=clusters.set_axis(clusters.index.astype(str).astype(object)),
        label_sums=labels.sum(axis=0),
        input_sums=compute_recipe_sums(context, plan.recipe),
        **plan.to_record(),
    )
    logger.info("steps of each run: %s", summarize_step_table(result.steps))
    column = None if recommended is None else columns.create_cluster_column(labels[:, recommended_index])
    result.write(adata, prefix, {"obs": {prefix: column}, "obsm": {f"{prefix}_labels": labels}}, start_time)
    return table
