"""Cluster stability under the loss of cells."""

from functools import partial
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from .. import _validation
from .._adata.references import ColumnKey, resolve_key
from .._execution.cache import DirectoryPath
from .._replay.context import BatchKey, ReplayContext
from .._replay.engines import Engine
from .._replay.experiment import Run, assemble_labels, create_executor, run_experiment, validate_run_count
from .._replay.fingerprint import compute_fingerprint
from .._replay.inference import Preprocessor, ReplayOptions, create_plan, predict_clusterer
from .._replay.recipes import RecipeArgument, resolve_recipe
from .._replay.refitting import Refit
from .._replay.scoring import ScoringRequest
from .._replay.subsets import read_left_out_groups, read_reusable_labels, resolve_strata
from .._stability.sampling import exclude_group, sample_cells


def subsample_stability(
    adata: AnnData,
    key: ColumnKey = "leiden",
    *,
    recipe: RecipeArgument = None,
    graph: Literal["rebuild", "restrict"] = "rebuild",
    fraction: float = 0.8,
    n_runs: int = 50,
    stratify: ColumnKey | bool | None = None,
    leave_out: ColumnKey | None = None,
    refit: Refit = "auto",
    batch_key: BatchKey = None,
    preprocess: Preprocessor | None = None,
    engine: Engine = "library",
    extend: bool = False,
    checkpoint: DirectoryPath | None = None,
    key_added: str | None = None,
    rng: _validation.Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    """Rerun a clustering on subsets of the cells, and score how each cell's relations survive.

    In one run, a cell's score is the mean of two fractions: of its cluster's other cells, those that stay with it,
    and of all other cells, those that stay apart from it. Chance gives 0.5. The score hardly notices a small
    cluster being absorbed by a large one, so read it together with the Jaccard index and verdict of
    :func:`cellaccord.get.stability_clusters`.

    Parameters
    ----------
    adata
        A clustered AnnData. Its labels are never changed.
    key
        The clustering's column in obs. It can also be an annotation that joins clusters, or the sub-clusters from
        ``restrict_to``. Cells without a label are clustered, but not scored.
    recipe
        A :class:`LeidenRecipe`, a :class:`KMeansRecipe`, or a function from AnnData to one label per cell.
        By default it is identified, by replaying what `scanpy.tl.leiden` or :func:`kmeans` recorded.
    graph
        ``"rebuild"`` finds each subset's own neighbors. ``"restrict"`` removes cells from the stored graph.
    fraction
        Fraction of the cells in each run.
    n_runs
        Number of subsets, at most 10,000.
    stratify
        An obs column, or True for the clustering: sample the same fraction of each of its groups.
    leave_out
        An obs column of donors or batches. Each run leaves out one of them, in place of random subsets.
    refit
        The first step that is redone on each subset; all later steps, such as Harmony, are redone too. None keeps
        the coordinates fixed. ``"pca"`` and ``"impute"`` start at those steps, and keep the selected genes.
        ``"all"`` starts at the earliest stored matrix, and also selects genes again. ``"auto"`` is ``"impute"`` if
        the coordinates come from :func:`cellaccord.pp.ccimpute`, and otherwise None.
    batch_key
        The obs column, or a list of columns, that Harmony, bbknn or the gene selection used. By default the likeliest
        columns are tried.
    preprocess
        Your own steps, run on all cells as a check, and then on each subset's AnnData. If they build the graph,
        it is used. Otherwise it is rebuilt from the coordinates that they leave.
    engine
        ``"library"`` runs the library that made the labels. ``"native"`` runs cellaccord's own Leiden with the same
        parameters, which is several times faster. Its scores differ by about the Monte Carlo error.
    extend
        Keep the stored runs, and add more up to `n_runs`. The result is that of one longer call.
    checkpoint
        A directory for finished runs. The same call resumes from it after an interruption.
    key_added
        Prefix P of everything written; by default ``f"{key}_stability"``.
    rng
        Seed or generator. It selects cells only: the recipe keeps its own seed.
    n_jobs
        Processes, or threads for k-means and the native engine; None for all cores. An active Dask client takes the
        runs instead. The result is the same.
    progress
        Show a progress bar.
    copy
        Return a copy instead of writing to `adata`.

    Returns
    -------
    None, or the copy.

    ``obs[P]``, ``obs[P + "_std"]``, ``"_se"``, ``"_together"``, ``"_apart"``, ``"_n_runs"``
        Mean score (NaN if never eligible), its spread and Monte Carlo error, its two components, and eligible runs.
    ``obs[P + "_jaccard"]``, ``"_element_centric"``, ``"_leaves"``, ``"_lands_in"``, ``"_reference"``
        Two measures of the overlap of the cell's old and new clusters, how often it leaves its cluster and for which,
        and the scored labels.
    ``obsm[P + "_labels"]``
        Cells x runs, -1 where not sampled.
    ``uns[P]``
        ``params``, ``recipe``, ``replay``, ``steps``, ``summary``, ``runs``, ``clusters``, ``pairs`` and versions.

    Examples
    --------
    >>> import cellaccord as ca, scanpy as sc
    >>> adata = ca.datasets.pbmc()
    >>> sc.pp.pca(adata)
    >>> sc.pp.neighbors(adata)
    >>> sc.tl.leiden(adata, flavor="igraph", n_iterations=2)
    >>> ca.tl.subsample_stability(adata, n_runs=10)
    >>> adata.obsm["leiden_stability_labels"].shape
    (700, 10)
    """
    request = ScoringRequest.from_arguments(
        adata, key, key_added, "subsample" if leave_out is None else "leave_out", copy
    )
    context, given_recipe = ReplayContext.from_arguments(adata, n_jobs, batch_key, engine), resolve_recipe(recipe)
    options = ReplayOptions.from_arguments(graph, refit, preprocess, given_recipe)
    fraction, seed = _validation.validate_positive("fraction", fraction, maximum=1), _validation.resolve_seed(rng)
    stratum_key, strata = resolve_strata(adata, stratify, request.key)
    group_key, run_columns = resolve_key("leave_out", leave_out, "obs"), {}
    if group_key is None:
        select_cells = partial(sample_cells, strata, fraction, seed)
        min_cell_count = len(select_cells(0))
    else:
        groups, run_columns["left_out"] = read_left_out_groups(adata, group_key, stratum_key)
        select_cells, n_runs = partial(exclude_group, groups), int(groups.max()) + 1
        min_cell_count = adata.n_obs - int(np.bincount(groups).max())
    n_runs = validate_run_count(n_runs, adata.n_obs)

    clusterer = predict_clusterer(context, request.key, given_recipe)
    with create_executor(n_jobs, clusterer, adata.n_obs, n_runs, refits=options.requests_refit) as executor:
        plan = create_plan(context, request.key, request.reference, given_recipe, options, min_cell_count)
        params: dict[str, Any] = {
            "key": request.key,
            "graph": graph if plan.pipeline.clusterer.input_type == "graph" else None,
            "fraction": fraction if group_key is None else None,
            "stratify": stratum_key,
            "leave_out": group_key,
            "refit": plan.refit,
            "preprocess": options.preprocess and options.preprocess.name,
            "engine": engine,
            "rng": seed,
            "digest": compute_fingerprint(plan.pipeline),
        }
        runs = [Run.from_indices(plan.pipeline, select_cells(run_index)) for run_index in range(n_runs)]
        labels = (
            read_reusable_labels(adata, request.prefix, params, runs)
            if extend
            else np.empty((adata.n_obs, 0), np.int32)
        )
        runs = runs[labels.shape[1] :]
        results = run_experiment(runs, executor, progress=progress, checkpoint=checkpoint)
        labels = np.hstack([labels, assemble_labels(adata.n_obs, runs, results)])
        return request.store_result(labels, params, plan.to_record(), run_columns)
