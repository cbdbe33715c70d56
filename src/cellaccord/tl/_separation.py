"""Gaps in density between adjacent clusters."""

from dataclasses import replace

import numpy as np
from anndata import AnnData

from .. import _validation
from .._adata import objects
from .._adata.checksums import compute_cluster_checksums
from .._adata.clusterings import read_clustering
from .._adata.references import ColumnKey, resolve_key
from .._adata.separation import SeparationResult
from .._execution.progress import logger
from .._replay.context import ReplayContext
from .._replay.geometry import create_space, locate_clustering
from .._replay.recipes import LeidenRecipe
from .._stability.separation import DEFAULT_ALPHA, score_pairs


def score_separation(
    adata: AnnData,
    key: ColumnKey = "leiden",
    *,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    alpha: float = DEFAULT_ALPHA,
    key_added: str | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    """Test whether a gap in density separates each adjacent pair of clusters.

    A cut through one population or through a gradient can be perfectly stable, but it has no gap. The test accounts
    for the clusters having been chosen on the same cells. It needs no stored runs, and uses no random numbers.
    Read the result with :func:`cellaccord.get.cluster_separation`.

    Parameters
    ----------
    adata
        A clustered AnnData.
    key
        Any column of labels in obs. Cells without a label are ignored.
    use_rep, n_pcs
        The obsm entry, or ``"X"``, and the number of its columns. By default, the coordinates of the clustering's
        graph, such as Harmony's. Coordinates from :func:`cellaccord.pp.ccimpute` are replaced by a PCA of the observed
        values, because imputation creates gaps.
    alpha
        The largest adjusted p-value of a separated pair.
    key_added
        The key in uns; by default ``f"{key}_separation"``.
    n_jobs
        Threads; None for all cores. The result is the same.
    progress
        Show a progress bar.
    copy
        Return a copy instead of writing to `adata`.

    Returns
    -------
    None, or the copy.

    ``uns[key_added]``
        ``params``, ``summary``, the ``pairs``, and their histograms in ``profiles``.

    Examples
    --------
    >>> import cellaccord as ca
    >>> adata = ca.datasets.simulate(400, 500, de_strength=1.5)
    >>> ca.tl.standard_leiden(adata)
    >>> ca.tl.score_separation(adata, "group")
    >>> bool(ca.get.cluster_separation(adata, "group")["separated"].all())
    True
    """
    objects.validate_adata(adata)
    name = resolve_key("key", key, "obs")
    codes = read_clustering(adata, name).codes.astype(np.int64)
    alpha = _validation.validate_positive("alpha", alpha, maximum=1)
    prefix = _validation.validate_output_key("key_added", f"{name}_separation" if key_added is None else key_added)
    SeparationResult.check_writable(adata, prefix, copy=copy)
    context, start_time = ReplayContext.from_arguments(adata, n_jobs), logger.info("testing cluster separation")

    recipe = locate_clustering(context, name) if use_rep is None else LeidenRecipe(use_rep=use_rep)
    if n_pcs is not None:
        recipe = replace(recipe, n_pcs=_validation.validate_integer("n_pcs", n_pcs, minimum=1))
    space = create_space(context, recipe)
    pairs, profiles = score_pairs(space.points, space.graph, codes, context.thread_count, progress=progress)
    result = SeparationResult(
        params={"key": name, "use_rep": recipe.use_rep, "n_pcs": n_pcs, "alpha": alpha},
        summary={
            "n_cells": adata.n_obs,
            "n_pairs": len(pairs),
            "n_separated": int(np.sum(pairs["pvalue_adj"] <= alpha)),
            "representation": space.name,
        },
        pairs=pairs.set_axis(pairs.index.astype(str).astype(object)),
        profiles=profiles,
        checksums=compute_cluster_checksums(adata, codes),
        input_sums=space.input_sums,
    )
    adata = objects.get_output_adata(adata, copy)
    result.write(adata, prefix, {}, start_time)
    return adata if copy else None
