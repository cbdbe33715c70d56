"""Label columns in obs."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._validation import format_names
from .references import ColumnKey, resolve_key


def read_labels(adata: AnnData, column: ColumnKey, parameter: str = "key") -> pd.Categorical:
    """Return an obs column as a categorical with string categories, without unused ones."""
    name = resolve_key(parameter, column, "obs")
    if not isinstance(name, str) or name not in adata.obs:
        raise KeyError(
            f"{parameter}={name!r} is not a column of obs. Pass one of {format_names(adata.obs.columns, 30)}."
        )
    values = adata.obs[name]
    labels = pd.Categorical(values if isinstance(values, pd.Series) else values.to_pandas()).remove_unused_categories()
    merged_codes, names = pd.factorize(np.array([str(category) for category in labels.categories], dtype=object))
    return pd.Categorical.from_codes(np.append(merged_codes, -1)[labels.codes], pd.Index(names, dtype=object))


def read_complete_codes(adata: AnnData, column: ColumnKey, parameter: str) -> np.ndarray:
    """Return the integer codes of an obs column that must not have missing values."""
    codes = read_labels(adata, column, parameter).codes.astype(np.int64)
    if missing_count := np.sum(codes < 0):
        raise ValueError(
            f"{parameter}={column!r} is missing for {missing_count:,} cells. Fill in the values, or remove those cells."
        )
    return codes


def create_cluster_column(labels: np.ndarray) -> pd.Categorical:
    """Return integer labels as the categories "0", "1", ..., as scanpy stores them."""
    categories = pd.Index(np.arange(labels.max() + 1).astype(str).tolist())
    return pd.Categorical.from_codes(labels, categories).remove_unused_categories()
