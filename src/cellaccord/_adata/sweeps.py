"""The stored result of `tl.stability_sweep`."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any, override

import numpy as np
import pandas as pd
from anndata import AnnData

from .checksums import describe_input_change
from .references import ColumnKey
from .results import Result, StaleResultError
from .step_tables import derive_format_1_steps


@dataclass(frozen=True, kw_only=True, eq=False)
class SweepResult(Result):
    """The record of a sweep. `label_sums` detects other cells, and `input_sums` another graph or embedding."""

    KIND = "stability sweep"
    PRODUCER = "ca.tl.stability_sweep"
    SCORES_CLUSTERING = True

    params: Mapping[str, Any]
    recipe: Mapping[str, Any]
    replay: Mapping[str, Any]
    steps: pd.DataFrame
    summary: Mapping[str, Any]
    table: pd.DataFrame
    # The size and mean Jaccard index of each cluster of each setting; None in format 1.
    clusters: pd.DataFrame | None
    label_sums: np.ndarray
    # "slot", "key" and "sums" of the obsp or obsm entry that was clustered; None for X or a layer.
    input_sums: Mapping[str, Any] | None

    @override
    @classmethod
    def get_slots(cls, key: str) -> dict[str, list[str]]:
        return {"obs": [key], "obsm": [f"{key}_labels"]}

    @override
    @classmethod
    def migrate_format_1(cls, record: dict[str, Any]) -> dict[str, Any]:
        return record | {"steps": derive_format_1_steps(record), "input_sums": None, "clusters": None}

    @override
    def get_recipe_record(self) -> Mapping[str, Any] | None:
        return next(compress(self.list_recipe_records(), self.get_settings()["recommended"]), None)

    def get_setting_columns(self) -> list[str]:
        """Return the columns of `table` that identify a setting. The first is the resolution or k."""
        return list(self.table.columns[: list(self.table.columns).index("fraction")])

    def get_settings(self) -> pd.DataFrame:
        """Return the row of the smallest fraction for each column of the labels in obsm."""
        return self.table.drop_duplicates(self.get_setting_columns()).reset_index(drop=True)

    def list_recipe_records(self) -> list[Mapping[str, Any]]:
        """Return the recipe of each column of the labels in obsm."""
        settings = self.get_settings()[self.get_setting_columns()].rename(columns={"k": "n_clusters"})
        return [{**self.recipe, **setting} for setting in settings.to_dict("records")]


def read_sweep(adata: AnnData, key: ColumnKey) -> SweepResult:
    """Return the sweep that `key` names, or raise StaleResultError if the cells or their graph have changed."""
    prefix = SweepResult.resolve_prefix(adata, key, "_sweep")
    result = SweepResult.read(adata, prefix)
    labels, reason = adata.obsm.get(f"{prefix}_labels"), None
    if adata.n_obs != result.summary["n_cells"]:
        reason = f"it has {result.summary['n_cells']:,} cells, and adata has {adata.n_obs:,}"
    elif labels is not None and not np.array_equal(np.asarray(labels).sum(axis=0), result.label_sums):
        reason = "it describes other cells"
    else:
        reason = describe_input_change(adata, result.input_sums)
    if reason is not None:
        raise StaleResultError(f"The sweep {prefix!r} is stale: {reason}. Compute it again.")
    return result
