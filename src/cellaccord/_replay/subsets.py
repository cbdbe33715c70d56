"""The cells of each run, from the arguments of a tool, and the reuse of stored runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from .._adata import columns
from .._adata.references import ColumnKey, resolve_key
from .._adata.stability import StabilityResult, read_stability
from .experiment import Run


def resolve_strata(adata: AnnData, stratify: ColumnKey | bool | None, key: str) -> tuple[str | None, np.ndarray]:
    """Return the obs column that `stratify` names, and each cell's stratum. Missing values form one stratum."""
    if stratify is None or stratify is False:
        return None, np.zeros(adata.n_obs, np.int16)
    name = key if stratify is True else resolve_key("stratify", stratify, "obs")
    codes = columns.read_labels(adata, name, "stratify").codes
    return name, np.where(codes < 0, codes.max() + 1, codes).astype(codes.dtype)


def read_left_out_groups(adata: AnnData, column: str, stratify: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's group, and the names of the groups."""
    if stratify is not None:
        raise ValueError("leave_out= samples no random subsets, so stratify= has no meaning with it. Pass only one.")
    groups = columns.read_complete_codes(adata, column, "leave_out")
    if groups.max() == 0:
        raise ValueError(f"leave_out={column!r} has one value only. Pass a column of two or more donors or batches.")
    return groups, columns.read_labels(adata, column).categories.to_numpy(object)


def read_reusable_labels(adata: AnnData, prefix: str, params: Mapping[str, Any], runs: Sequence[Run]) -> np.ndarray:
    """Return the stored labels, if they are those of the first of `runs`."""
    StabilityResult.read(adata, prefix)  # the prefix is exact, and not the name of a column
    stored = read_stability(adata, prefix)
    stored_params, labels = stored.result.params, stored.get_labels()
    if labels.shape[1] > len(runs):
        raise ValueError(f"{prefix!r} already has {labels.shape[1]} runs. With extend=True, n_runs is the new total.")
    for name, value in params.items():
        if stored_params.get(name) != value:
            cause = f"it has {name}={stored_params.get(name)!r}"
            if name == "digest":
                cause = "the recipe or its data differ, or another version of cellaccord computed it"
            raise ValueError(f"Cannot extend {prefix!r}: {cause}. Repeat its arguments, or pass extend=False.")
    if any(np.any(labels[run.cell_indices, index] < 0) for index, run in enumerate(runs[: labels.shape[1]])):
        raise ValueError(f"Cannot extend {prefix!r}: its runs sampled other cells. Pass extend=False.")
    return labels
