"""Conversion of a CSC matrix on disk to CSR, without holding either in memory."""

import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from anndata.abc import CSCDataset

from .._execution.kernels import compile_kernel

ENTRIES_PER_READ = 2**22


def transpose_to_temporary_csr(matrix: CSCDataset) -> sp.csr_matrix:
    """Return a CSR matrix whose entries are mapped from unnamed temporary files, which are deleted with it."""
    group: Any = matrix.group
    column_starts, row_counts = np.asarray(group["indptr"][:], np.int64), np.zeros(matrix.shape[0], np.int64)
    for entries in _iterate_slices(int(column_starts[-1])):
        row_counts += np.bincount(group["indices"][entries], minlength=len(row_counts))
    index_dtype = np.int32 if column_starts[-1] < 2**31 else np.int64
    indptr = np.concatenate([[0], np.cumsum(row_counts)]).astype(index_dtype)
    indices, data = (_map_temporary_array(int(indptr[-1]), dtype) for dtype in (index_dtype, matrix.dtype))
    next_indices = indptr[:-1].astype(np.int64)
    for entries in _iterate_slices(int(column_starts[-1])):
        columns = np.searchsorted(column_starts, np.arange(entries.start, entries.stop), "right") - 1
        _scatter_entries(group["indices"][entries], columns, group["data"][entries], next_indices, indices, data)
    return sp.csr_matrix((data, indices, indptr), shape=matrix.shape)


def _iterate_slices(entry_count: int) -> Iterator[slice]:
    return (
        slice(start, min(start + ENTRIES_PER_READ, entry_count)) for start in range(0, entry_count, ENTRIES_PER_READ)
    )


def _map_temporary_array(size: int, dtype: Any) -> np.ndarray:
    with tempfile.TemporaryFile() as file:
        # Writing the zeros reserves the space. A full disk would otherwise end the process with SIGBUS.
        for entries in _iterate_slices(size + 1):
            file.write(bytes((entries.stop - entries.start) * np.dtype(dtype).itemsize))
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r+", shape=size + 1))[:size]


@compile_kernel
def _scatter_entries(
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    next_indices: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
) -> None:
    for entry in range(len(rows)):
        index = next_indices[rows[entry]]
        indices[index], data[index] = columns[entry], values[entry]
        next_indices[rows[entry]] += 1
