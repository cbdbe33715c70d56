"""The clusterings that a user passes as `ensemble`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.acc import AdRef, RefAcc

from .._validation import format_names
from . import columns
from .references import ColumnKey, ObsmKey, resolve_key

type EnsembleKey = ObsmKey | ColumnKey | Sequence[ColumnKey]


def resolve_ensemble_key(ensemble: Any) -> str | np.ndarray | None:
    """Return `ensemble` in the form that is stored: None, one key of obsm or obs, or an array of obs keys."""
    if ensemble is None or isinstance(ensemble, str):
        return ensemble
    if isinstance(ensemble, RefAcc):
        return resolve_key("ensemble", ensemble, "obsm")
    column_keys = [ensemble] if isinstance(ensemble, AdRef) else ensemble
    return np.array([resolve_key("ensemble", column, "obs") for column in column_keys], dtype=object)


def read_ensemble(adata: AnnData, ensemble: str | np.ndarray) -> np.ndarray:
    """Return the clusterings as codes, cells x clusterings, with -1 for missing or negative labels."""
    if isinstance(ensemble, str) and ensemble in adata.obsm:
        table = pd.DataFrame(np.asarray(adata.obsm[ensemble]))
        table = table.mask(table.apply(pd.to_numeric, errors="coerce") < 0)
        if any(column.dtype.kind == "f" and (column.dropna() % 1).any() for _, column in table.items()):
            raise ValueError(f"obsm[{ensemble!r}] holds fractions. Pass cluster labels, one column per clustering.")
        return np.column_stack([pd.factorize(column)[0] for _, column in table.items()])
    names = [ensemble] if isinstance(ensemble, str) else ensemble.tolist()
    if not names or any(not isinstance(name, str) or name not in adata.obs for name in names):
        raise KeyError(
            f"ensemble=[{format_names(names, 3)}] names neither a matrix in obsm ({format_names(adata.obsm)}) "
            f"nor columns of obs ({format_names(adata.obs.columns)}). Pass one or the other."
        )
    return np.column_stack([columns.read_labels(adata, name).codes.astype(np.int32) for name in names])
