"""Selection of a block's entries."""

import numpy as np

from ..._execution.kernels import compile_kernel
from ..blocks import Block


def repeat_row_values(block: Block, values: np.ndarray) -> np.ndarray:
    """Return, for each entry, the element of `values` that belongs to its row."""
    return np.repeat(values, np.diff(block.indptr))


def select_genes(block: Block, gene_mask: np.ndarray) -> Block:
    """Return the block without the entries of the genes outside `gene_mask`."""
    return Block(block.start, *_filter_entries(*block[1:], gene_mask))


@compile_kernel
def _filter_entries(
    indptr: np.ndarray, genes: np.ndarray, values: np.ndarray, gene_mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    output_indptr, output_genes, output_values = np.zeros_like(indptr), np.empty_like(genes), np.empty_like(values)
    output_index = 0
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            output_genes[output_index], output_values[output_index] = genes[entry], values[entry]
            output_index += gene_mask[genes[entry]]
        output_indptr[row + 1] = output_index
    return output_indptr, output_genes[:output_index].copy(), output_values[:output_index]
