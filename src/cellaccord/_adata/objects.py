"""Validation, copying and atomic modification of AnnData objects."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

# AnnData attribute -> key -> value.
type Entries = Mapping[str, Mapping[str, Any]]


def validate_adata_type(adata: Any) -> None:
    """Raise TypeError, with the likely cause, unless `adata` is an AnnData."""
    if isinstance(adata, AnnData):
        return
    if adata is None:
        remedy = "cellaccord and scanpy modify adata in place and return None: do not assign that, or pass copy=True."
    elif isinstance(modalities := getattr(adata, "mod", None), Mapping):
        name = next((name for name in modalities if name.lower() in ("rna", "gex")), next(iter(modalities), "rna"))
        remedy = f"Pass one modality, such as mdata[{name!r}]."
    else:
        remedy = "Wrap a matrix with anndata.AnnData(X), or read a file with anndata.read_h5ad(path)."
    raise TypeError(f"adata has the type {type(adata).__name__}; expected an AnnData. {remedy}")


def validate_adata(adata: Any) -> None:
    """Raise an error unless `adata` is an AnnData with at least 2 cells."""
    validate_adata_type(adata)
    if adata.n_obs < 2:
        raise ValueError(f"adata has {adata.n_obs} cells. Pass an AnnData with at least 2.")


def get_output_adata(adata: AnnData, copy: bool) -> AnnData:
    """Return `adata`, or with `copy` a copy of it."""
    if not copy:
        return adata
    return adata.to_memory(copy=True) if adata.isbacked else adata.copy()


def write_entries(adata: AnnData, entries: Entries) -> None:
    """Assign all entries, or none after an exception. A value of None deletes its key."""
    if adata.is_view:
        adata.obs = adata.obs.copy()  # detaches the view, so that its parent is not modified
    previous_values = []
    try:
        for slot, values in entries.items():
            if slot in ("obs", "var") and not isinstance(getattr(adata, slot), pd.DataFrame):
                setattr(adata, slot, getattr(adata, slot).to_memory())
            for name, value in values.items():
                previous_values.append((slot, name, getattr(adata, slot).get(name)))
                _assign_entry(getattr(adata, slot), name, value)
    except BaseException:
        for slot, name, value in previous_values:
            _assign_entry(getattr(adata, slot), name, value)
        raise


def _assign_entry(container: Any, name: str, value: Any) -> None:
    if value is not None:
        container[name] = value
    elif name in container:
        del container[name]
