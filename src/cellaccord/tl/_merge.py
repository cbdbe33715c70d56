"""Merging of the clusters that stored runs exchange cells between."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _validation
from .._adata import objects
from .._adata.hierarchies import MergeResult, create_hierarchy_fields
from .._adata.references import ColumnKey
from .._adata.stability import StabilityResult, read_stability
from .._execution.progress import logger
from .._replay.scoring import score_merged_runs
from .._stability.merging import DEFAULT_MIN_CO_CLUSTERING, name_groups


def merge_clusters(
    adata: AnnData,
    key: ColumnKey = "leiden",
    *,
    min_co_clustering: float = DEFAULT_MIN_CO_CLUSTERING,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Join the clusters that the stored runs exchange cells between, and score the result on the same runs.

    No cell is reassigned, nothing is clustered again, and the original column is not changed.

    Parameters
    ----------
    adata
        An AnnData with a result of :func:`subsample_stability`, :func:`seed_stability` or :func:`score_runs`.
    key
        The clustering's column, or the result's ``key_added``.
    min_co_clustering
        Two clusters are joined if the runs put a pair of cells from both together at least this often, relative to
        pairs within each of them. Lower values merge more.
    key_added
        The new column P; by default the clustering's column with the suffix ``"_merged"``.
    copy
        Return a copy instead of writing to `adata`.

    Returns
    -------
    None, or the copy.

    ``obs[P]``
        The merged clusters. A category joins the names of its clusters, as in ``"1+4"``.
    ``uns[P]``
        ``params``, ``summary``, the original clusters in ``leaves``, and the ``hierarchy`` of merges.
    ``obs[P + "_stability"]`` and the other fields of :func:`subsample_stability`
        The scores of P, if it has 2 or more clusters. Each cluster of a run counts for the original cluster that it
        overlaps most.

    Examples
    --------
    >>> import cellaccord as ca
    >>> adata = ca.datasets.simulate(400, 500, de_strength=1.5)
    >>> ca.tl.standard_leiden(adata, resolution=3)
    >>> ca.tl.subsample_stability(adata, n_runs=10)
    >>> ca.tl.merge_clusters(adata)
    >>> adata.obs["leiden_merged"].nunique()
    4
    """
    objects.validate_adata(adata)
    stored = read_stability(adata, key)
    min_co_clustering = _validation.validate_positive("min_co_clustering", min_co_clustering, maximum=1)
    prefix = _validation.validate_output_key("key_added", f"{stored.key}_merged" if key_added is None else key_added)
    if prefix == stored.key:
        raise ValueError(f"key_added={prefix!r} is the column that is merged. Pass another key_added.")
    MergeResult.check_writable(adata, prefix, copy=copy)
    StabilityResult.check_writable(adata, f"{prefix}_stability", copy=copy)
    start_time = logger.info("merging clusters")

    hierarchy = stored.merge_clusters(min_co_clustering)
    codes, names = stored.clustering.codes.astype(np.int64), list(stored.clustering.categories)
    merged = pd.Categorical.from_codes(
        np.append(hierarchy.groups, -1)[codes], pd.Index(name_groups(names, hierarchy.groups), dtype=object)
    )
    result = MergeResult(
        params={"key": stored.key, "stability_key": stored.prefix, "min_co_clustering": min_co_clustering},
        **create_hierarchy_fields(adata, codes, names, hierarchy),
    )
    adata = objects.get_output_adata(adata, copy)
    if len(merged.categories) > 1:
        score_merged_runs(replace(stored, adata=adata), prefix, merged)
    result.write(adata, prefix, {"obs": {prefix: merged}}, start_time)
    return adata if copy else None
