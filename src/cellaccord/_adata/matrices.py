"""Access to expression matrices and gene masks: in memory, backed or on Dask."""

import sys
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from anndata.abc import CSCDataset, CSRDataset

from .._arrays.blocks import LocalRows, Rows
from .._execution import memory
from .._validation import format_names
from .transposition import transpose_to_temporary_csr


def list_layers(adata: AnnData) -> list[str]:
    """List the layers, without the None under which anndata stores X."""
    return [name for name in adata.layers if name is not None]


def describe_matrix(layer: str | None, use_raw: bool = False) -> str:
    """Return the name of a matrix in messages."""
    return "raw.X" if use_raw else "X" if layer is None else f"layers[{layer!r}]"


def select_matrix(adata: AnnData, layer: str | None = None, use_raw: bool = False) -> Any:
    """Return X, a layer, or the columns of raw that `adata` still has."""
    if use_raw:
        return _select_raw_matrix(adata, layer)
    if layer is not None and layer not in adata.layers:
        raise KeyError(
            f"layer={layer!r} is not in layers. Pass one of {format_names(list_layers(adata))}, or None for X."
        )
    matrix: Any = adata.X if layer is None else adata.layers[layer]
    if matrix is None:
        raise ValueError(f"X is absent. Pass layer= one of {format_names(list_layers(adata))}.")
    if np.dtype(matrix.dtype).kind not in "fiub":
        raise TypeError(f"{describe_matrix(layer)} has dtype {matrix.dtype}. Convert it with .astype('float32').")
    return matrix


def _select_raw_matrix(adata: AnnData, layer: str | None) -> Any:
    if layer is not None:
        raise ValueError(f"layer={layer!r} and use_raw=True name two different matrices. Pass only one.")
    if adata.raw is None:
        raise ValueError("use_raw=True, but the AnnData has no .raw. Pass layer=, or use X.")
    if adata.raw.var_names.equals(adata.var_names):
        return adata.raw.X
    if not adata.raw.var_names.is_unique or not adata.var_names.isin(adata.raw.var_names).all():
        raise ValueError("The genes of .raw cannot be matched to var_names. Impute adata.raw.to_adata() instead.")
    gene_indices, order = np.unique(adata.raw.var_names.get_indexer(adata.var_names), return_inverse=True)
    matrix: Any = adata.raw.X
    return matrix[:, gene_indices][:, order]  # h5py requires ascending indices


def is_dask(matrix: Any) -> bool:
    """Return whether `matrix` is a Dask array, without importing Dask."""
    return "dask.array" in sys.modules and isinstance(matrix, sys.modules["dask.array"].Array)


def create_rows(matrix: Any, thread_count: int) -> Rows:
    """Wrap any supported matrix as a stream of row blocks."""
    if is_dask(matrix):
        from .._arrays.dask_rows import DaskRows

        return DaskRows.from_array(matrix, thread_count)
    return LocalRows(convert_to_row_major(matrix), thread_count)


def convert_to_row_major(matrix: Any) -> Any:
    """Return a matrix whose rows can be sliced efficiently. Only CSC is converted."""
    if isinstance(matrix, CSCDataset):
        return transpose_to_temporary_csr(matrix)
    if getattr(matrix, "format", "csr") == "csr":
        return matrix
    memory.check_available_memory(estimate_byte_count(matrix), "Reading a CSC matrix by cell", "Store it as CSR.")
    return load_matrix(matrix).tocsr()


def is_sparse(matrix: Any) -> bool:
    """Return whether a matrix in memory or on disk is sparse."""
    return sp.issparse(matrix) or isinstance(matrix, CSRDataset | CSCDataset)


def count_stored_entries(matrix: Any) -> int:
    """Count the entries that a matrix in memory or on disk holds, without reading them."""
    if isinstance(matrix, CSRDataset | CSCDataset):
        group: Any = matrix.group
        return group["data"].shape[0]
    return matrix.nnz if sp.issparse(matrix) else prod(matrix.shape)


def select_index_dtype(entry_count: int) -> np.dtype:
    """Return an integer type that can count the entries."""
    return np.dtype(np.int32 if entry_count < 2**31 else np.int64)


def estimate_byte_count(matrix: Any, entry_count: int | None = None, dtype: Any = None) -> int:
    """Return the size of a matrix, optionally with another number of entries or dtype."""
    itemsize = np.dtype(dtype or matrix.dtype).itemsize
    if not is_sparse(matrix):
        return prod(matrix.shape) * itemsize
    entry_count = count_stored_entries(matrix) if entry_count is None else entry_count
    return entry_count * (itemsize + select_index_dtype(entry_count).itemsize)


def load_matrix(matrix: Any) -> Any:
    """Load a backed or lazy matrix. A sparse one is returned in canonical format."""
    if is_dask(matrix):
        matrix = matrix.compute()
    if sp.issparse(matrix):
        if not getattr(matrix, "has_canonical_format", True):
            matrix = matrix.copy()  # SciPy would otherwise modify the user's matrix in place
            matrix.sum_duplicates()
        return matrix
    if hasattr(matrix, "dtype") and not isinstance(matrix, np.ndarray):
        memory.check_available_memory(
            estimate_byte_count(matrix), "Loading the matrix", "Use fewer cells or genes, or coordinates in obsm."
        )
    return load_matrix(matrix.to_memory()) if hasattr(matrix, "to_memory") else np.asarray(matrix)


def take_rows(matrix: Any, cell_indices: np.ndarray, gene_indices: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Return a few rows as a dense array. `cell_indices` must be ascending."""
    if len(cell_indices) == 0:
        return np.empty((0, matrix.shape[1]))[:, gene_indices]
    rows = load_matrix((np.asarray(matrix) if isinstance(matrix, pd.DataFrame) else matrix)[cell_indices])[
        :, gene_indices
    ]
    return rows.toarray() if sp.issparse(rows) else rows


def resolve_gene_mask(adata: AnnData, mask_var: Any) -> np.ndarray:
    """Resolve `mask_var`: None, the name of a boolean var column, or a boolean array."""
    if mask_var is None:
        return np.ones(adata.n_vars, bool)
    if isinstance(mask_var, str) and mask_var not in adata.var:
        raise KeyError(f"mask_var={mask_var!r} is not a column of var. Pass one of {format_names(adata.var.columns)}.")
    mask = pd.Series(np.ravel(adata.var[mask_var] if isinstance(mask_var, str) else mask_var)).infer_objects()
    if mask.dtype != bool or len(mask) != adata.n_vars:
        raise ValueError(
            f"mask_var has {len(mask):,} values of type {mask.dtype}. Pass {adata.n_vars:,} booleans, one per gene."
        )
    if mask.sum() < 2:
        raise ValueError(f"mask_var selects {mask.sum()} genes. Select at least 2.")
    return mask.to_numpy(copy=True)
