"""Labels of runs that another program made."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._validation import format_names
from .experiment import validate_run_count

# A column is not a clustering if it has this many distinct values, more than half as many as cells, and many more
# than the reference.
MIN_IDENTIFIER_COUNT, MAX_CLUSTER_COUNT_RATIO = 20, 5
PLACEHOLDERS = "-1", "-1.0", "", "NA", "nan", "<NA>"


def read_external_runs(adata: AnnData, runs: pd.DataFrame | Iterable[pd.Series], reference: np.ndarray) -> np.ndarray:
    """Return cells x runs, with -1 for a cell that is not sampled."""
    if not adata.obs_names.is_unique:
        raise ValueError("Runs are matched by cell name, and obs_names repeat. Call adata.obs_names_make_unique().")
    if isinstance(runs, pd.Series):
        raise TypeError("runs is one Series. Pass a list of Series, or a DataFrame with one column per run.")
    columns = [column for _, column in runs.items()] if isinstance(runs, pd.DataFrame) else list(runs)
    labels = np.full((adata.n_obs, validate_run_count(len(columns), adata.n_obs)), -1, np.int32, order="F")
    for run_index, column in enumerate(columns):
        if not isinstance(column, pd.Series):
            raise TypeError(f"Run {run_index} is a {type(column).__name__}. Pass a pandas Series indexed by cell name.")
        name = f"Run {run_index}" + ("" if column.name is None else f" ({column.name!r})")
        column = column.dropna()
        cell_names = column.index.astype(str)
        cell_indices = adata.obs_names.get_indexer(cell_names)
        if np.any(cell_indices < 0):
            raise KeyError(
                f"{name} has cells that are not in obs_names: {format_names(cell_names[cell_indices < 0], 3)}. "
                "Index it by cell name, and rename or drop those cells."
            )
        if len(cell_indices) < 2 or not cell_names.is_unique:
            raise ValueError(
                f"{name} must label two or more cells, each once. "
                f"It has {len(cell_indices)} labels for {cell_names.nunique()} cells."
            )
        labels[cell_indices, run_index], values = pd.factorize(column)
        _validate_values(name, pd.Index(np.asarray(values)), len(column), reference.max() + 1)
        if len(column) == adata.n_obs:
            _check_padding(name, list(values), labels[:, run_index], reference)
    return labels


def _validate_values(name: str, values: pd.Index, cell_count: int, cluster_count: int) -> None:
    if len(values) > max(MIN_IDENTIFIER_COUNT, cell_count / 2, MAX_CLUSTER_COUNT_RATIO * cluster_count):
        raise ValueError(
            f"{name} has {len(values):,} distinct values for {cell_count:,} cells, so it holds identifiers or "
            "measurements. Pass only columns of cluster labels, with the cell names as the index."
        )
    if (
        values.dtype.kind == "f"
        and np.any(values != np.rint(values))
        and len(values) > MAX_CLUSTER_COUNT_RATIO * cluster_count
    ):
        raise ValueError(f"{name} holds fractional numbers. Pass only columns of cluster labels.")


def _check_padding(name: str, values: list[Any], codes: np.ndarray, reference: np.ndarray) -> None:
    """Refuse a placeholder that is spread over the reference clusters, as the cells outside a sample are."""
    for code, value in enumerate(values):
        if str(value).strip() in PLACEHOLDERS:
            cluster_counts = np.bincount(reference[(codes == code) & (reference >= 0)], minlength=1)
            if cluster_counts.max() < 0.9 * cluster_counts.sum():
                raise ValueError(
                    f"{name} has the label {value!r} in several clusters, as if it marked cells that were not sampled. "
                    "Replace it by a missing value if it does, or by a name such as 'noise' if those cells are a group."
                )
