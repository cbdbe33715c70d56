"""Select the results of a report, and group them by the clustering that they describe."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from anndata import AnnData
from anndata.acc import AdRef

import cellaccord as ca

# These only define a clustering, which the methods paragraph describes if it is scored.
OMITTED_KINDS = ("k-means", "standard Leiden")
# The first design that is stored gives the verdicts of a clustering.
DESIGN_ORDER = ("subsample", "leave_out", "external", "seeds")
GROUP_COLUMN_PATTERN = (
    r"(?i)(?:.*_)?(?:batch|condition|donor|individual|patient|sample|subject|stim|orig\.ident)(?:_?id)?"
)
MAX_GROUP_COLUMNS = 3


@dataclass(frozen=True, eq=False)
class Clustering:
    """An obs column, and the rows of `ca.get.stored_results` that describe it and are not stale."""

    adata: AnnData
    column: str
    results: pd.DataFrame
    group_columns: Sequence[str]

    def list_keys(self, kind: str) -> list[str]:
        """Return the keys of the results of one kind."""
        return list(self.results.index[self.results["kind"] == kind])

    @cached_property
    def stability_keys(self) -> list[str]:
        """The stability results in DESIGN_ORDER. A seed control is omitted if it appears in another one's table."""
        designs = self.results["design"]
        keys = sorted(
            self.list_keys("stability"),
            key=lambda key: (DESIGN_ORDER.index(designs[key]), key != f"{self.column}_stability"),
        )
        return [key for key in keys if designs[key] != "seeds"] or keys

    @cached_property
    def clusters(self) -> pd.DataFrame | None:
        """The table of clusters of the first stability result."""
        return ca.get.stability_clusters(self.adata, self.stability_keys[0]) if self.stability_keys else None

    @cached_property
    def separation(self) -> pd.DataFrame | None:
        """The table of adjacent pairs of the first separation result."""
        return next((ca.get.cluster_separation(self.adata, key) for key in self.list_keys("separation")), None)

    @cached_property
    def compositions(self) -> dict[str, pd.DataFrame]:
        """For each group column, the number of cells of each cluster and group."""
        if self.column not in self.adata.obs:
            return {}
        return {
            name: ca.get.cluster_composition(self.adata, self.column, groupby=name)
            for name in self.group_columns
            if name != self.column
        }


def select_results(adata: AnnData, keys: Any) -> pd.DataFrame:
    """Return the reported results that `keys` name, by their own key or by their clustering."""
    results = ca.get.stored_results(adata)
    results = results[~results["kind"].isin(OMITTED_KINDS)]
    if results.empty:
        raise ValueError(
            "adata has no cellaccord results. Score a clustering or impute first, or use `cellaccord run`."
        )
    if keys is None:
        return results
    names = _list_names(keys)
    choices = list(dict.fromkeys([*results["column"].dropna(), *results.index]))
    if not names or not set(names) <= set(choices):
        raise KeyError(f"keys={names} does not select stored results. Pass one or more of {choices}.")
    audit_keys = [f"{name}_audit" for name in names]
    return results[results.index.isin([*names, *audit_keys]) | results["column"].isin(names)]


def group_by_clustering(adata: AnnData, results: pd.DataFrame, groupby: Any) -> list[Clustering]:
    """Return one Clustering per column, in the order of obs."""
    group_columns = find_group_columns(adata, results) if groupby is None else _list_names(groupby)
    positions = {name: index for index, name in enumerate(adata.obs.columns)}
    # The scores that `merge_clusters` writes are shown with the clustering that was merged.
    merged_keys = results.index[results["kind"] == "merged clusters"]
    results = results[~results.index.isin([f"{key}_stability" for key in merged_keys])]
    clusterings = [Clustering(adata, str(name), rows, group_columns) for name, rows in results.groupby("column")]
    return sorted(clusterings, key=lambda clustering: positions.get(clustering.column, len(positions)))


def find_group_columns(adata: AnnData, results: pd.DataFrame) -> list[str]:
    """Return the obs columns that a result used as batches, and those whose name denotes donors or conditions."""
    params = [ca.get.result_info(adata, key).params for key in results.index]
    names: list[Any] = [values.get(name) for values in params for name in ("leave_out", "batch_key")]
    names += [record.get("batch") for key in adata.obsm if (record := read_harmony_record(adata, key))]
    names += list(adata.obs.columns[adata.obs.columns.astype(str).str.fullmatch(GROUP_COLUMN_PATTERN)])
    names = list(dict.fromkeys(name for name in names if isinstance(name, str) and name in adata.obs))
    obs: pd.DataFrame = adata.obs
    return [name for name in names if 1 < obs[name].nunique() <= adata.n_obs / 10][:MAX_GROUP_COLUMNS]


def read_harmony_record(adata: AnnData, obsm_key: str) -> dict[str, Any]:
    """Return what `--cluster --batch-key` recorded about obsm[obsm_key]; empty for any other embedding."""
    record = adata.uns.get(obsm_key)
    return record.get("harmony", {}) if isinstance(record, dict) else {}


def _list_names(keys: str | AdRef | Iterable[str | AdRef]) -> list[str]:
    items = [keys] if isinstance(keys, str | AdRef) else keys
    return list(dict.fromkeys(str(item.idx) if isinstance(item, AdRef) else item for item in items))
