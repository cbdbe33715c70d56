"""Read stability results. `key` is the clustering's column, or the prefix that a result was stored under."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._adata import columns
from .._adata.clusterings import read_clustering
from .._adata.hierarchies import ConsensusResult
from .._adata.objects import validate_adata_type
from .._adata.references import ColumnKey, resolve_key
from .._adata.separation import find_separation
from .._adata.stability import StabilityResult, read_stability
from .._adata.sweeps import SweepResult, read_sweep
from .._stability.summaries import compute_run_scores


def stability_scores(adata: AnnData, key: ColumnKey = "leiden") -> pd.DataFrame:
    """Return each cell's balanced score in each run; NaN where it was not sampled or not eligible.

    Parameters
    ----------
    adata
        An AnnData with a stability result.
    key
        The clustering's column, or the result's ``key_added``.
    """
    stored = read_stability(adata, key)
    scores = compute_run_scores(stored.clustering.codes, stored.get_labels(), np.float32)
    return pd.DataFrame(scores, adata.obs_names).rename_axis(columns="run")


def stability_runs(adata: AnnData, key: ColumnKey = "leiden") -> pd.DataFrame:
    """Return one row per run: its cells, eligible cells, clusters, lost reference clusters, ARI and mean score.

    Parameters
    ----------
    adata, key
        As in :func:`stability_scores`.
    """
    return read_stability(adata, key).result.runs.reset_index(drop=True).rename_axis("run")


def stability_clusters(adata: AnnData, key: ColumnKey = "leiden") -> pd.DataFrame:
    """Return one row per cluster: its size, representation, scores, Jaccard index and verdict.

    ``merge_target`` and ``specific_to`` repeat the cluster or the group that a verdict names.
    If :func:`cellaccord.tl.seed_stability` has scored the same clustering, ``seed_score`` and ``seed_jaccard``
    stand beside them.

    ``merge_group``, such as ``"1+4"``, names clusters that the runs exchange cells between: one population that was
    cut arbitrarily, which :func:`cellaccord.tl.merge_clusters` joins. After :func:`cellaccord.tl.score_separation`,
    ``no_gap_to`` lists the adjacent clusters from which no gap in density separates the cluster, even if it holds.

    Parameters
    ----------
    adata, key
        As in :func:`stability_scores`.
    """
    stored = read_stability(adata, key)
    table = stored.get_clusters().assign(merge_group=stored.get_merge_groups())
    if (separation := find_separation(adata, stored.key)) is not None:
        table["no_gap_to"] = separation.list_continuous_neighbors()
    if (control := stored.find_seed_control()) is not None:
        for name in ("score", "jaccard"):
            table.insert(table.columns.get_loc(name) + 1, f"seed_{name}", control.get_clusters()[name])
    return table


def stability_pairs(adata: AnnData, key: ColumnKey = "leiden") -> pd.DataFrame:
    """Return clusters x clusters: the fraction of cell pairs kept together on the diagonal, and kept apart off it.

    Parameters
    ----------
    adata, key
        As in :func:`stability_scores`.
    """
    return read_stability(adata, key).get_pairs()


def stability_sweep(adata: AnnData, key: ColumnKey = "leiden") -> pd.DataFrame:
    """Return the table that :func:`cellaccord.tl.stability_sweep` stored.

    Parameters
    ----------
    adata, key
        As in :func:`stability_scores`.
    """
    return read_sweep(adata, key).table.reset_index(drop=True)


def pipeline_steps(adata: AnnData, key: ColumnKey = "leiden") -> pd.DataFrame:
    """Return one row per step of the runs, in order: its name, its ``status`` and its parameters.

    The status is ``"redone"`` in each run, ``"fixed"`` at its result on all cells, or ``"unverified"``: fixed, because
    no known call reproduces it.

    Parameters
    ----------
    adata, key
        As in :func:`stability_scores`. `key` can also be the ``key_added`` of a sweep or of consensus clusters.

    Examples
    --------
    >>> import cellaccord as ca
    >>> adata = ca.datasets.pbmc()
    >>> ca.tl.standard_leiden(adata)
    >>> ca.tl.subsample_stability(adata, n_runs=2)
    >>> ca.get.pipeline_steps(adata)[["step", "status"]].to_numpy().tolist()
    [['embedding', 'fixed'], ['neighbors', 'redone'], ['Leiden', 'redone']]
    """
    name = resolve_key("key", key, "obs")
    if name in SweepResult.list_keys(adata):
        result: SweepResult | ConsensusResult | StabilityResult = read_sweep(adata, name)
    elif name in ConsensusResult.list_keys(adata) and f"{name}_stability" not in adata.uns:
        result = ConsensusResult.read(adata, name)
    else:
        result = read_stability(adata, name).result
    return result.steps.astype(str).reset_index(drop=True)


def cluster_composition(
    adata: AnnData, key: ColumnKey = "leiden", *, groupby: ColumnKey, normalize: bool = False
) -> pd.DataFrame:
    """Return clusters x groups: the number of cells that each donor or condition contributes to each cluster.

    Parameters
    ----------
    adata
        A clustered AnnData. It needs no stability result.
    key
        The clustering's column in obs.
    groupby
        An obs column of donors, batches or conditions. Cells with a missing value are not counted.
    normalize
        Return fractions of each cluster instead of counts.

    Examples
    --------
    >>> import cellaccord as ca
    >>> adata = ca.datasets.pbmc()
    >>> adata.obs["half"] = ["first"] * 350 + ["second"] * 350
    >>> ca.get.cluster_composition(adata, "cell_type", groupby="half").sum().to_dict()
    {'first': 350, 'second': 350}
    """
    validate_adata_type(adata)
    key_name, group_name = resolve_key("key", key, "obs"), resolve_key("groupby", groupby, "obs")
    clusters, groups = read_clustering(adata, key_name), columns.read_labels(adata, group_name, "groupby")
    counts = np.zeros((len(clusters.categories), len(groups.categories)), np.int64)
    is_labeled = (clusters.codes >= 0) & (groups.codes >= 0)
    np.add.at(counts, (clusters.codes[is_labeled], groups.codes[is_labeled]), 1)
    table = pd.DataFrame(counts, clusters.categories.rename(key_name), groups.categories.rename(group_name))
    return table.div(table.sum(axis=1), axis=0) if normalize else table
