"""The stored results of an imputation and of its audit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, override

import numpy as np
import pandas as pd
from anndata import AnnData

from .._impute.consensus import LabelGroups, find_communities
from . import columns
from .references import ColumnKey
from .results import Result, StaleResultError

type OutputSlot = Literal["layers", "obsp", "obsm", "obs", "var"]


@dataclass(frozen=True, kw_only=True, eq=False)
class ImputationResult(Result):
    """The record of `pp.ccimpute`. `params` are keyword arguments that repeat the call."""

    KIND = "imputation"
    PRODUCER = "ca.pp.ccimpute"

    params: Mapping[str, Any]
    summary: Mapping[str, Any]
    probe: Mapping[str, np.ndarray]

    @override
    @classmethod
    def get_slots(cls, key: str) -> dict[str, list[str]]:
        return {
            "layers": [key],
            "obsp": [f"{key}_consensus"],
            "obsm": [f"{key}_labels"],
            "obs": [f"{key}_n_imputed"],
            "var": [f"{key}_n_imputed"],
        }

    @override
    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        converted = {
            entry: {
                name: value.item() if isinstance(value, np.generic) else value for name, value in record[entry].items()
            }
            for entry in ("params", "summary")
        }
        return super().from_record({**record, **converted})

    @property
    def model_version(self) -> int:
        """The version of the flavor's model. Records without one are from version 1."""
        return self.summary.get("model_version", 1)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the matrix that was imputed."""
        return self.summary["n_cells"], self.summary["n_genes"]


@dataclass(frozen=True, kw_only=True, eq=False)
class AuditResult(Result):
    """The record of `tl.imputation_audit`, under the key that `get_key` returns."""

    KIND = "imputation audit"
    PRODUCER = "ca.tl.imputation_audit"

    params: Mapping[str, Any]
    table: pd.DataFrame
    groups: pd.DataFrame

    @staticmethod
    def get_key(imputation_key: str) -> str:
        """Return the uns key of the audit of an imputation."""
        return f"{imputation_key}_audit"

    @override
    @classmethod
    def get_slots(cls, key: str) -> dict[str, list[str]]:
        return {"var": [f"{key.removesuffix('_audit')}_zeros_filled"]}


def read_output(adata: AnnData, key: str, slot: OutputSlot) -> Any:
    """Return the value that the imputation `key` wrote to `slot`."""
    result = ImputationResult.read(adata, key)
    if adata.n_obs > result.shape[0]:
        raise StaleResultError(f"The result {key!r} is stale: cells were added. Run ca.pp.ccimpute again.")
    [name] = result.get_slots(key)[slot]
    if name not in getattr(adata, slot):
        raise StaleResultError(f"{slot}[{name!r}] was removed. Run ca.pp.ccimpute again.")
    value = getattr(adata, slot)[name]
    if slot == "obsm" and not _has_known_rows(np.asarray(value), result.probe["label_rows"]):
        raise StaleResultError(
            f"The result {key!r} is stale: some cells come from another analysis. Run ca.pp.ccimpute again."
        )
    return value


def _has_known_rows(labels: np.ndarray, known_rows: np.ndarray) -> bool:
    if labels.shape[1] != known_rows.shape[1] or pd.isna(labels).any():  # an outer concatenation inserts NaN
        return False
    return len(LabelGroups.from_labels(np.vstack([known_rows, labels])).sizes) == len(known_rows)


def read_groups(adata: AnnData, key: str, groupby: ColumnKey | None) -> pd.Categorical:
    """Return the obs column `groupby`, or for None the communities of the consensus."""
    if groupby is not None:
        return columns.read_labels(adata, groupby, "groupby")
    label_groups = LabelGroups.from_labels(np.asarray(read_output(adata, key, "obsm")))
    labels = find_communities(label_groups, 1)[label_groups.group_indices]
    codes = np.where(labels < 0, -1, np.searchsorted(np.unique(labels[labels >= 0]), labels))
    return pd.Categorical.from_codes(
        codes, pd.Index([f"group {code}" for code in range(codes.max() + 1)], dtype=object)
    )


def read_audit(adata: AnnData, key: str) -> AuditResult:
    """Return the audit of the imputation `key`, if `adata` still has the cells and genes that were audited."""
    audit = AuditResult.read(adata, AuditResult.get_key(key))
    if adata.shape != (expected_shape := ImputationResult.read(adata, key).shape):
        raise StaleResultError(
            f"The audit is stale: adata has the shape {adata.shape}; expected {expected_shape}. Impute and audit again."
        )
    read_output(adata, key, "obsm")
    return audit


def create_audit_deletions(adata: AnnData, key: str) -> dict[str, dict[str, Any]]:
    """Return the entries that delete the audit of the imputation `key`, if there is one."""
    if (audit_key := AuditResult.get_key(key)) not in AuditResult.list_keys(adata):
        return {}
    return {"uns": {audit_key: None}, "var": dict.fromkeys(AuditResult.get_slots(audit_key)["var"])}


def redirect_input_layer(adata: AnnData, layer: str) -> None:
    """Record that the input of each imputation of X has moved to `layers[layer]`."""
    for key in ImputationResult.list_keys(adata):
        record = adata.uns[key]
        if record["params"]["layer"] is None and not record["params"]["use_raw"]:
            adata.uns[key] = {**record, "params": {**record["params"], "layer": layer}}
