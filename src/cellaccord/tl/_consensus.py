"""Consensus clusters: an over-clustering whose arbitrary cuts are removed."""

from typing import Literal

import numpy as np
from anndata import AnnData

from .. import _validation
from .._adata import columns, objects
from .._adata.clusterings import read_clustering
from .._adata.hierarchies import ConsensusResult, create_hierarchy_fields
from .._adata.references import ColumnKey, resolve_key
from .._execution.cache import DirectoryPath
from .._execution.progress import logger
from .._replay.consensus import RUN_FRACTION, RUN_RESOLUTIONS, compute_consensus, create_consensus_plan
from .._replay.context import BatchKey, ReplayContext
from .._replay.experiment import validate_run_count
from .._replay.inference import Preprocessor, ReplayOptions
from .._replay.recipes import LeidenRecipe
from .._replay.refitting import Refit
from .._stability.merging import DEFAULT_MIN_DISTANCE


def find_consensus_clusters(
    adata: AnnData,
    key: ColumnKey = "leiden",
    *,
    min_distance: float = DEFAULT_MIN_DISTANCE,
    n_runs: int = 20,
    recipe: LeidenRecipe | None = None,
    graph: Literal["rebuild", "restrict"] = "rebuild",
    refit: Refit = "auto",
    batch_key: BatchKey = None,
    preprocess: Preprocessor | None = None,
    checkpoint: DirectoryPath | None = None,
    key_added: str | None = None,
    rng: _validation.Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    """Cluster without choosing a resolution: over-cluster, and remove the cuts that the data do not support.

    In each run on a subset of the cells, adjacent clusters are merged while they are close, or while other runs often
    put them together. The result is the consensus of these merged runs.
    All clusterings use the native Leiden engine.
    Each lineage therefore gets its own resolution, and one population gives one cluster. A gradient can keep some
    stable cuts, which :func:`score_separation` identifies.

    Parameters
    ----------
    adata, graph, refit, batch_key, preprocess, checkpoint, rng, n_jobs, progress, copy
        As in :func:`subsample_stability`.
    key
        The clustering whose graph and coordinates are used. Its resolution and its labels do not matter. If obs has no
        column ``"leiden"``, the default graph of `scanpy.pp.neighbors` is used.
    min_distance
        The distance between two clusters, in standard deviations, at or below which they are always merged.
        Higher values give fewer clusters.
    n_runs
        Number of subsets. Each is clustered at three resolutions, and the first 10 are merged.
    recipe
        A :class:`LeidenRecipe` that describes the graph, in place of `key`.
    key_added
        The new column P; by default ``f"{key}_consensus"``.

    Returns
    -------
    None, or the copy.

    ``obs[P]``
        The clusters ``"0"``, ``"1"``, ..., in descending order of size.
    ``obs[P + "_confidence"]``
        The mean fraction of the cell's cluster in a merged run that belongs to the cell's consensus cluster.
    ``uns[P]``
        ``params``, ``recipe``, ``replay``, ``steps``, ``summary``, the over-clustering in ``leaves``, and the
        ``hierarchy`` of merges.

    Examples
    --------
    >>> import cellaccord as ca
    >>> adata = ca.datasets.simulate(400, 500, de_strength=1.5)
    >>> ca.tl.standard_leiden(adata)
    >>> ca.tl.find_consensus_clusters(adata)
    >>> adata.obs["leiden_consensus"].nunique()
    4
    """
    objects.validate_adata(adata)
    name = resolve_key("key", key, "obs")
    prefix = _validation.validate_output_key("key_added", f"{name}_consensus" if key_added is None else key_added)
    ConsensusResult.check_writable(adata, prefix, copy=copy)
    if recipe is not None and not isinstance(recipe, LeidenRecipe):
        raise TypeError(f"recipe={recipe!r} is invalid. Pass a ca.tl.LeidenRecipe, with your own steps in preprocess=.")
    context = ReplayContext.from_arguments(adata, n_jobs, batch_key, "native")
    options = ReplayOptions.from_arguments(graph, refit, preprocess, recipe)
    min_distance, seed = _validation.validate_positive("min_distance", min_distance), _validation.resolve_seed(rng)
    n_runs = validate_run_count(n_runs, adata.n_obs, len(RUN_RESOLUTIONS))
    if recipe is None and name != "leiden":
        read_clustering(adata, name)  # raises the error for a missing column
    start_time = logger.info("finding consensus clusters")

    plan = create_consensus_plan(context, name, recipe, options)
    consensus = compute_consensus(
        context, plan, n_runs, seed, min_distance, n_jobs=n_jobs, progress=progress, checkpoint=checkpoint
    )
    leaf_names = np.arange(len(consensus.hierarchy.groups)).astype(str).tolist()
    result = ConsensusResult(
        params={
            "key": name,
            "min_distance": min_distance,
            "n_runs": n_runs,
            "fraction": RUN_FRACTION,
            "run_resolutions": np.array(RUN_RESOLUTIONS),
            "graph": graph,
            "refit": plan.refit,
            "preprocess": options.preprocess and options.preprocess.name,
            "rng": seed,
        },
        **create_hierarchy_fields(adata, consensus.leaf_codes, leaf_names, consensus.hierarchy),
        **plan.to_record(),
    )
    obs = {prefix: columns.create_cluster_column(consensus.codes), f"{prefix}_confidence": consensus.confidence}
    adata = objects.get_output_adata(adata, copy)
    result.write(adata, prefix, {"obs": obs}, start_time)
    return adata if copy else None
