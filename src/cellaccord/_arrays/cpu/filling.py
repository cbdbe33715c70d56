"""Insertion of values into the zeros of sparse rows."""

import numpy as np
import scipy.sparse as sp

from ..._execution.kernels import compile_kernel
from ..blocks import Block


def fill_rows(block: Block, table: sp.csr_matrix, table_rows: np.ndarray, multipliers: np.ndarray) -> Block:
    """Fill the zeros of each row from its row of `table`, times its multiplier."""
    starts, stops = (table.indptr[table_rows + shift].astype(np.int64) for shift in (0, 1))
    table_genes = table.indices.astype(np.int32, copy=False).view(np.uint32)
    filled = _merge_rows(*block[1:], starts, stops, table_genes, table.data, multipliers, int(np.sum(stops - starts)))
    return Block(block.start, *filled)


@compile_kernel
def _merge_rows(
    indptr: np.ndarray,
    genes: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    fill_genes: np.ndarray,
    fill_values: np.ndarray,
    multipliers: np.ndarray,
    max_fill_count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    output_indptr = np.zeros(len(indptr), np.int64)
    output_genes = np.empty(len(values) + max_fill_count, np.uint32)
    output_values = np.empty(len(values) + max_fill_count, values.dtype)
    output_index = 0
    for row in range(len(starts)):
        entry, fill_index = indptr[row], starts[row]
        while entry < indptr[row + 1] and fill_index < stops[row]:
            gene, fill_gene = genes[entry], fill_genes[fill_index]
            observed, filled = values[entry], fill_values[fill_index] * multipliers[row]
            output_genes[output_index] = min(gene, fill_gene)
            output_values[output_index] = observed if gene <= fill_gene else filled
            entry += gene <= fill_gene
            fill_index += fill_gene <= gene
            output_index += 1
        for remaining_index in range(entry, indptr[row + 1]):
            output_genes[output_index], output_values[output_index] = genes[remaining_index], values[remaining_index]
            output_index += 1
        for remaining_index in range(fill_index, stops[row]):
            output_genes[output_index], output_values[output_index] = (
                fill_genes[remaining_index],
                fill_values[remaining_index] * multipliers[row],
            )
            output_index += 1
        output_indptr[row + 1] = output_index
    return output_indptr, output_genes[:output_index], output_values[:output_index]
