"""The stored result of `tl.subsample_stability`, `tl.seed_stability` and `tl.score_runs`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, override

import numpy as np
import pandas as pd
from anndata import AnnData

from .._stability.contingency import compare_labels
from .._stability.merging import DEFAULT_MIN_CO_CLUSTERING, Hierarchy, PairCounts, merge_by_co_clustering, name_groups
from .._stability.summaries import Summary, summarize_runs
from .._stability.verdicts import VERDICT_DTYPE, Verdict
from . import columns
from .objects import Entries
from .references import ColumnKey
from .results import Result, StaleResultError
from .step_tables import derive_format_1_steps

# The suffix of the obs column of each per-cell measure.
MEASURE_SUFFIXES = {"score": ""} | {
    name: f"_{name}" for name in ("std", "se", "together", "apart", "n_runs", "element_centric", "jaccard", "leaves")
}
# A category instead of a missing value, which cellxgene cannot display.
NO_DESTINATION = "(stays)"
MERGE_PREFIX = "merges with "


@dataclass(frozen=True, kw_only=True, eq=False)
class StabilityResult(Result):
    """The record of a set of runs. In `clusters`, `merge_target` and `specific_run` are row indices, or -1."""

    KIND = "stability"
    PRODUCER = "ca.tl.subsample_stability"
    SCORES_CLUSTERING = True

    params: Mapping[str, Any]
    recipe: Mapping[str, Any]
    replay: Mapping[str, Any]
    steps: pd.DataFrame
    summary: Mapping[str, Any]
    runs: pd.DataFrame
    clusters: pd.DataFrame
    pairs: np.ndarray

    @override
    @classmethod
    def get_slots(cls, key: str) -> dict[str, list[str]]:
        suffixes = [*MEASURE_SUFFIXES.values(), "_lands_in", "_reference"]
        return {"obs": [key + suffix for suffix in suffixes], "obsm": [f"{key}_labels"]}

    @override
    @classmethod
    def migrate_format_1(cls, record: dict[str, Any]) -> dict[str, Any]:
        clusters = record["clusters"]
        texts = clusters["verdict"].astype(str)
        is_merging = texts.str.startswith(MERGE_PREFIX)
        clusters = clusters.assign(
            specific_run=-1,
            verdict=pd.Categorical(texts.mask(is_merging, Verdict.MERGES.value), dtype=VERDICT_DTYPE),
            merge_target=np.where(is_merging, clusters.index.get_indexer(texts.str.removeprefix(MERGE_PREFIX)), -1),
        )
        return record | {"clusters": clusters, "steps": derive_format_1_steps(record)}


def create_stability_entries(prefix: str, clustering: pd.Categorical, labels: np.ndarray, summary: Summary) -> Entries:
    """Return the obs and obsm entries of a result."""
    obs: dict[str, Any] = {prefix + suffix: summary.cells[name] for name, suffix in MEASURE_SUFFIXES.items()}
    names = np.array([*clustering.categories, NO_DESTINATION], dtype=object)
    obs[f"{prefix}_lands_in"] = pd.Categorical(names[summary.destinations], pd.unique(names)).remove_unused_categories()
    obs[f"{prefix}_reference"] = clustering.codes.astype(np.int32)
    labels = labels.astype(np.int16 if labels.max() < 2**15 else np.int32, order="C")
    return {"obs": obs, "obsm": {f"{prefix}_labels": labels}}


@dataclass(frozen=True, eq=False)
class CurrentStability:
    """A result that is not stale, with the current names and order of its clusters."""

    adata: AnnData
    prefix: str
    result: StabilityResult
    clustering: pd.Categorical
    # For each current cluster, its row in the stored tables.
    stored_indices: np.ndarray

    @property
    def key(self) -> str:
        """The obs column of the clustering."""
        return str(self.result.params["key"])

    def get_labels(self) -> np.ndarray:
        """Return the labels, cells x runs."""
        return np.asarray(self.adata.obsm[f"{self.prefix}_labels"])

    def get_measure(self, measure: str) -> np.ndarray:
        """Return one of MEASURE_SUFFIXES for each cell."""
        if (column := self.prefix + MEASURE_SUFFIXES[measure]) in self.adata.obs:
            return self.adata.obs[column].to_numpy()
        # Format 1 has no per-cell Jaccard index.
        codes, names = self.clustering.codes.astype(np.int64), list(self.clustering.categories)
        return summarize_runs(codes, names, self.get_labels()).cells[measure]

    def get_clusters(self) -> pd.DataFrame:
        """Return the table of clusters, with verdicts as text."""
        names = self.clustering.categories
        table = self.result.clusters.iloc[self.stored_indices].set_axis(names.rename(self.key))
        merge_targets = np.append(names[np.argsort(self.stored_indices)], [None])[table["merge_target"]]
        groups = np.append(np.asarray(self.result.runs.get("left_out", []), object), [None])[table["specific_run"]]
        verdicts = [
            f"specific to {group}" if group is not None else str(verdict) if target is None else MERGE_PREFIX + target
            for verdict, target, group in zip(table["verdict"], merge_targets, groups, strict=True)
        ]
        return table.drop(columns="specific_run").assign(
            verdict=verdicts, merge_target=pd.array(merge_targets, "str"), specific_to=pd.array(groups, "str")
        )

    def get_pairs(self) -> pd.DataFrame:
        """Return the table of pairs of clusters."""
        names = self.clustering.categories
        return pd.DataFrame(self.result.pairs[np.ix_(self.stored_indices, self.stored_indices)], names, names)

    def merge_clusters(self, min_co_clustering: float = DEFAULT_MIN_CO_CLUSTERING) -> Hierarchy:
        """Return the hierarchy of the clusters by their co-clustering in the runs."""
        sizes = self.result.clusters["n_cells"].to_numpy(np.int64)[self.stored_indices]
        counts = PairCounts.from_fractions(self.get_pairs().to_numpy(), sizes)
        return merge_by_co_clustering(counts, sizes, min_co_clustering)

    def get_merge_groups(self) -> pd.Series:
        """Return the name of each cluster's group in `merge_clusters`; missing for a cluster that stays alone."""
        groups, names = self.merge_clusters().groups, self.clustering.categories
        group_names = pd.Series(np.array(name_groups(list(names), groups), object)[groups], names, "str")
        return group_names.where(np.bincount(groups)[groups] > 1)

    def find_seed_control(self) -> CurrentStability | None:
        """Return the seed control of the same clustering, if one is stored and not stale."""
        for prefix in StabilityResult.list_keys(self.adata):
            params = self.adata.uns[prefix]["params"]
            if prefix != self.prefix and params["design"] == "seeds" and params["key"] == self.key:
                with suppress(StaleResultError):
                    return read_stability(self.adata, prefix)
        return None


def read_stability(adata: AnnData, key: ColumnKey) -> CurrentStability:
    """Return the result that `key` names, or raise StaleResultError if the cells or the clustering have changed."""
    prefix = StabilityResult.resolve_prefix(adata, key, "_stability")
    result = StabilityResult.read(adata, prefix)
    column = result.params["key"]

    def create_error(reason: str) -> StaleResultError:
        return StaleResultError(f"The result {prefix!r} is stale: {reason}. Compute it again.")

    slots = result.get_slots(prefix)
    slots["obs"] = [name for name in (*slots["obs"], column) if name != f"{prefix}_jaccard"]
    for slot, names in slots.items():
        for name in names:
            if name not in getattr(adata, slot):
                raise create_error(f"{slot}[{name!r}] was removed")
    if adata.n_obs != result.summary["n_cells"]:
        raise create_error(f"it has {result.summary['n_cells']:,} cells, and adata has {adata.n_obs:,}")
    if not np.array_equal(np.sum(np.asarray(adata.obsm[f"{prefix}_labels"]) >= 0, axis=0), result.runs["n_cells"]):
        raise create_error("it describes other cells")
    stored_codes, clustering = adata.obs[f"{prefix}_reference"].to_numpy(), columns.read_labels(adata, column)
    table = compare_labels(clustering.codes, stored_codes)[1]
    if not table.is_same_partition or not np.array_equal(stored_codes < 0, clustering.codes < 0):
        raise create_error(f"obs[{column!r}] is now another clustering")
    return CurrentStability(adata, prefix, result, clustering, table.run_codes)
