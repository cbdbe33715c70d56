"""A matrix as a stream of row blocks, so that memory, disk and Dask share every pass over it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from .._execution.kernels import compile_kernel
from .._execution.threads import map_in_threads
from .backend import Backend, Device, DeviceArray, get_backend


class Block(NamedTuple):
    """Consecutive rows in CSR form: sorted genes, no repeats, no stored zeros. May view the user's memory."""

    start: int
    indptr: np.ndarray
    genes: DeviceArray  # unsigned, so that kernels need no test for negative indices
    values: DeviceArray

    @property
    def backend(self) -> Backend:
        """The back end of the device that holds the entries."""
        return get_backend("cpu")

    @property
    def row_count(self) -> int:
        """Number of cells in the block."""
        return len(self.indptr) - 1

    @property
    def rows(self) -> slice:
        """The rows of the block in the entire matrix."""
        return slice(self.start, self.start + self.row_count)

    def to_csr(self, gene_count: int) -> sp.csr_matrix:
        """Convert to a SciPy matrix."""
        return sp.csr_matrix((self.values, self.genes.view(np.int32), self.indptr), shape=(self.row_count, gene_count))

    def select_genes(self, gene_mask: np.ndarray) -> Block:
        """Return the block without the entries of the genes outside `gene_mask`."""
        return self if gene_mask.all() else self.backend.select_genes(self, gene_mask)

    def select_cells(self, cell_mask: np.ndarray) -> Block:
        """Return the block with empty rows outside `cell_mask`, which covers the entire matrix."""
        is_kept = cell_mask[self.rows]
        if is_kept.all():
            return self
        entry_mask = self.backend.repeat_row_values(self, is_kept)
        indptr = np.r_[0, np.cumsum(np.diff(self.indptr) * is_kept)]
        return Block(self.start, indptr, self.genes[entry_mask], self.values[entry_mask])


class Rows(Protocol):
    """A matrix that can apply a function to each of its row blocks."""

    @property
    def shape(self) -> tuple[int, int]:
        """Cells and genes."""

    @property
    def device(self) -> Device:
        """The device that holds the blocks."""

    def map[T](self, function: Callable[[Block], T]) -> Iterator[T]:
        """Yield the function's result for each block, in row order."""


@dataclass(frozen=True)
class LocalRows:
    """Rows of a dense or CSR matrix in memory or on disk, processed by threads."""

    matrix: Any
    thread_count: int
    device: Device = field(default="cpu", init=False)

    @property
    def shape(self) -> tuple[int, int]:
        """Cells and genes."""
        return self.matrix.shape

    def map[T](self, function: Callable[[Block], T]) -> Iterator[T]:
        """Yield the function's result for each block, in row order."""
        cell_count = self.shape[0]
        block_size = int(np.clip(cell_count // 32, 128, 1024))
        return map_in_threads(
            lambda start: function(self.read_block(start, min(start + block_size, cell_count))),
            range(0, cell_count, block_size),
            self.thread_count,
        )

    def read_block(self, start: int, stop: int) -> Block:
        """Return the rows from `start` to `stop`."""
        if not sp.issparse(self.matrix):
            return convert_to_block(self.matrix[start:stop], start)
        indptr = self.matrix.indptr[start : stop + 1]
        entries = slice(indptr[0], indptr[-1])  # views, where SciPy's slicing would copy
        return _create_canonical_block(
            start, indptr - indptr[0], self.matrix.indices[entries], self.matrix.data[entries]
        )


def convert_to_block(matrix: Any, start: int) -> Block:
    """Convert a few dense or sparse rows to a block."""
    if sp.issparse(matrix):
        csr = matrix.tocsr()
        return _create_canonical_block(start, csr.indptr, csr.indices, csr.data)
    return Block(start, *_compress_rows(convert_to_float(np.ascontiguousarray(matrix))))


def convert_to_float(values: DeviceArray) -> DeviceArray:
    """Return the values in float32 if that holds their type exactly, else in float64."""
    return values.astype(np.result_type(values.dtype, np.float32), copy=False)


def _create_canonical_block(start: int, indptr: np.ndarray, genes: np.ndarray, values: np.ndarray) -> Block:
    block = Block(
        start, indptr.astype(np.int64), genes.astype(np.int32, copy=False).view(np.uint32), convert_to_float(values)
    )
    if _is_canonical(block.indptr, block.genes, block.values):
        return block
    matrix = block.to_csr(int(genes.max()) + 1).copy()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return _create_canonical_block(start, matrix.indptr, matrix.indices, matrix.data)


@compile_kernel
def _is_canonical(indptr: np.ndarray, genes: np.ndarray, values: np.ndarray) -> bool:
    violation_count = 0
    for entry in range(len(values)):
        violation_count += values[entry] == 0
    for row in range(len(indptr) - 1):
        row_genes = genes[indptr[row] : indptr[row + 1]]
        for entry in range(len(row_genes) - 1):
            violation_count += row_genes[entry] >= row_genes[entry + 1]
    return violation_count == 0


@compile_kernel
def _compress_rows(dense: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    indptr = np.zeros(len(dense) + 1, np.int64)
    for row in range(len(dense)):
        nonzero_count = 0
        for gene in range(dense.shape[1]):
            nonzero_count += dense[row, gene] != 0
        indptr[row + 1] = indptr[row] + nonzero_count
    genes = np.empty(indptr[-1] + 1, np.uint32)
    values = np.empty(indptr[-1] + 1, dense.dtype)
    entry = 0
    for row in range(len(dense)):
        for gene in range(dense.shape[1]):
            # Always write, and advance only past a non-zero: a branch here would be mispredicted.
            genes[entry] = gene
            values[entry] = dense[row, gene]
            entry += dense[row, gene] != 0
    return indptr, genes[:-1], values[:-1]
