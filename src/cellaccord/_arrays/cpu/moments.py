"""Sums over the entries of each row, of each gene, and of each group and gene."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..._execution.kernels import compile_kernel, compile_simd_kernel
from ..._execution.threads import map_in_threads
from ..blocks import Block, Rows

# A task's part of the tables stays in the CPU cache while it reads a batch of blocks.
TASK_COUNT, ENTRIES_PER_BATCH = 32, 2**24


def sum_rows(block: Block) -> np.ndarray:
    """Return the sum of each row in float64."""
    return _sum_rows(block.indptr, block.values)


def sum_gene_moments(block: Block, gene_count: int) -> np.ndarray:
    """Return genes x 3: the number of entries, their sum and the sum of their squares."""
    return _sum_gene_moments(block.genes, block.values, gene_count)


def sum_group_moments(
    rows: Rows, group_indices: np.ndarray, group_count: int, genes: range, thread_count: int
) -> np.ndarray:
    """Return the moments as groups x `genes` x 3. Cells of group -1 are omitted."""
    tables = np.zeros((group_count, len(genes), 3))

    def add_groups(blocks: list[Block], task_index: int) -> None:
        for block in blocks:
            groups = group_indices[block.rows]
            selected_rows = np.flatnonzero((groups % TASK_COUNT == task_index) & (groups >= 0))
            _add_group_moments(*block[1:], selected_rows, groups, genes.start, tables)

    # Each group is summed by one task in row order, so neither the blocks nor the threads affect the rounding.
    for blocks in _batch_blocks(rows):
        list(map_in_threads(partial(add_groups, blocks), range(min(TASK_COUNT, group_count)), thread_count))
    return tables


def _batch_blocks(rows: Rows) -> Iterator[list[Block]]:
    blocks: list[Block] = []
    for block in rows.map(lambda block: block):
        blocks.append(block)
        if sum(len(each.values) for each in blocks) >= ENTRIES_PER_BATCH:
            yield blocks
            blocks = []
    yield blocks


@compile_simd_kernel
def _sum_rows(indptr: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(indptr) - 1)
    for row in range(len(sums)):
        row_values = values[indptr[row] : indptr[row + 1]]
        total = 0.0
        for entry in range(len(row_values)):
            total += row_values[entry]
        sums[row] = total
    return sums


@compile_kernel
def _sum_gene_moments(genes: np.ndarray, values: np.ndarray, gene_count: int) -> np.ndarray:
    moments = np.zeros((gene_count, 3))
    for entry in range(len(genes)):
        value = np.float64(values[entry])
        moments[genes[entry], 0] += 1
        moments[genes[entry], 1] += value
        moments[genes[entry], 2] += value * value
    return moments


@compile_kernel
def _add_group_moments(
    indptr: np.ndarray,
    genes: np.ndarray,
    values: np.ndarray,
    selected_rows: np.ndarray,
    groups: np.ndarray,
    first_gene: int,
    tables: np.ndarray,
) -> None:
    for row in selected_rows:
        table = tables[groups[row]]
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column = np.uint64(np.int64(genes[entry]) - first_gene)
            if column < np.uint64(len(table)):
                value = np.float64(values[entry])
                table[column, 0] += 1
                table[column, 1] += value
                table[column, 2] += value * value
