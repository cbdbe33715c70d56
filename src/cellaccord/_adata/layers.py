"""The imputed layer in the format of its input: in memory, lazy, or streamed to a file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from anndata.io import sparse_dataset, write_elem

from .._arrays.backend import DeviceArray, get_backend
from .._arrays.blocks import Block, Rows
from .._arrays.statistics import MatrixStatistics
from .._execution import memory
from .._execution.threads import map_in_threads
from .._impute.block_imputer import BlockImputer
from .matrices import estimate_byte_count, is_dask, is_sparse, select_index_dtype

MEMORY_REMEDY = "Use `cellaccord impute`, which streams from file to file, or a Dask-backed X."
ENTRIES_PER_COPY = 2**21


def select_layer_dtype(matrix: Any, statistics: MatrixStatistics) -> np.dtype:
    """Return the smallest float type that holds the observed values exactly."""
    input_dtype = np.dtype(matrix.dtype)
    return np.dtype(
        np.float64
        if (input_dtype.itemsize > 4 if input_dtype.kind == "f" else statistics.maximum > 2**24)
        else np.float32
    )


def check_layer_memory(matrix: Any, entry_count: int | None = None, dtype: Any = np.float32) -> None:
    """Raise MemoryError if the layer cannot fit. By default its size is that of the input, the lower bound."""
    if not is_dask(matrix):
        memory.check_available_memory(
            estimate_byte_count(matrix, entry_count, dtype), "The imputed layer", MEMORY_REMEDY
        )


def build_layer(
    matrix: Any, rows: Rows, impute_block: BlockImputer, entry_count: int, thread_count: int
) -> tuple[Any, np.ndarray]:
    """Return the layer, and the number of non-zeros in each of its rows."""
    if is_dask(matrix):
        row_lengths = np.concatenate(list(rows.map(lambda block: np.diff(impute_block(block).indptr))))
        return rows.map_lazily(impute_block, impute_block.dtype), row_lengths  # type: ignore[attr-defined]
    check_layer_memory(matrix, entry_count, impute_block.dtype)
    return (
        _build_sparse_layer(matrix, rows, impute_block, entry_count, thread_count)
        if is_sparse(matrix)
        else _build_dense_layer(rows, impute_block)
    )


def _build_sparse_layer(
    matrix: Any, rows: Rows, impute_block: BlockImputer, entry_count: int, thread_count: int
) -> tuple[Any, np.ndarray]:
    indptr = np.zeros(rows.shape[0] + 1, select_index_dtype(entry_count))
    genes, values = np.empty(entry_count, indptr.dtype), np.empty(entry_count, impute_block.dtype)

    def iterate_copies() -> Iterator[tuple[np.ndarray, DeviceArray]]:
        for block in rows.map(impute_block):
            indptr[block.start : block.rows.stop + 1] = indptr[block.start] + block.indptr
            entries = slice(indptr[block.start], indptr[block.rows.stop])
            for start in range(0, len(block.values), ENTRIES_PER_COPY):
                part = slice(start, start + ENTRIES_PER_COPY)
                yield genes[entries][part], block.genes[part].view(np.int32)
                yield values[entries][part], block.values[part]

    # The first write to each page costs more than the imputation, so it must not be left to one thread.
    copy_array = get_backend(rows.device).copy_array
    list(map_in_threads(lambda arrays: copy_array(*arrays), iterate_copies(), thread_count))
    layer = (sp.csr_array if isinstance(matrix, sp.sparray) else sp.csr_matrix)(rows.shape, dtype=values.dtype)
    layer.data, layer.indices, layer.indptr = values, genes, indptr  # the constructor would scan 64-bit indices
    return layer.asformat(matrix.format), np.diff(indptr)


def _build_dense_layer(rows: Rows, impute_block: BlockImputer) -> tuple[np.ndarray, np.ndarray]:
    layer = np.zeros(rows.shape, impute_block.dtype)

    def write_block(block: Block) -> np.ndarray:
        imputed_block = impute_block(block)
        imputed_block.to_csr(rows.shape[1]).toarray(out=layer[block.rows])
        return np.diff(imputed_block.indptr)

    return layer, np.concatenate(list(rows.map(write_block)))


def stream_layer(group: Any, key: str, rows: Rows, impute_block: BlockImputer) -> np.ndarray:
    """Write the layer as CSR into an h5py or zarr group, and return the number of non-zeros in each row."""
    gene_count = rows.shape[1]
    # Row pointers are 64-bit from the start, since the total can pass 2^31.
    options = {"indptr_dtype": np.int64, "chunks": (2**20,)}
    write_elem(group, key, sp.csr_matrix((0, gene_count), dtype=impute_block.dtype), dataset_kwargs=options)
    dataset, row_lengths = sparse_dataset(group[key]), []
    for part in rows.map(lambda block: impute_block(block).to_csr(gene_count)):
        dataset.append(part)
        row_lengths.append(np.diff(part.indptr))
    return np.concatenate(row_lengths)
