"""Resolution of keys and `anndata.acc` accessors to key strings."""

from typing import Any, Literal

from anndata.acc import AdRef, GraphAcc, LayerAcc, MetaAcc, MultiAcc, RefAcc

type Slot = Literal["layers", "obs", "var", "obsm", "obsp"]
type LayerKey = str | LayerAcc | None
type ColumnKey = str | AdRef
type ObsmKey = str | MultiAcc | LayerAcc
type ObspKey = str | GraphAcc


def resolve_key(parameter: str, value: Any, *slots: Slot) -> Any:
    """Return the key that an accessor selects in one of `slots`. Any other value is returned unchanged.

    `A.X` gives None if `slots` contains "layers", and "X", as in `use_rep="X"`, if it contains "obsm".
    """
    if not isinstance(value, AdRef | RefAcc):
        return value
    if getattr(getattr(value, "acc", value), "scope", None) is None:  # a scope selects .raw or a modality
        match value:
            case LayerAcc(k=key) if "layers" in slots:
                return key
            case LayerAcc(k=None) if "obsm" in slots:
                return "X"
            case MultiAcc(dim="obs", k=key) if "obsm" in slots:
                return key
            case GraphAcc(dim="obs", k=key) if "obsp" in slots:
                return key
            case AdRef(acc=MetaAcc(dim=dimension), idx=str(key)) if dimension in slots:
                return key
    expected = " or ".join(f"A.{slot}[key]" for slot in slots)
    raise ValueError(f"{parameter}={value!r} is invalid. Pass a key, or an accessor of the form {expected}.")
