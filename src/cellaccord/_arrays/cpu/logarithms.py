"""Logarithms of normalized counts."""

import numpy as np

from ..._execution.kernels import compile_kernel
from ..blocks import Block

# Most counts are small integers, whose logarithms are computed once per cell.
TABLE_SIZE = 16


def compute_logarithms(block: Block, factors: np.ndarray) -> np.ndarray:
    """Return log2(1 + value * factor of its row) for each entry, in float32."""
    return _compute_logarithms(block.indptr, block.values, factors)


@compile_kernel
def _compute_logarithms(indptr: np.ndarray, values: np.ndarray, factors: np.ndarray) -> np.ndarray:
    output, table = np.empty(len(values), np.float32), np.empty(TABLE_SIZE, np.float32)
    inverse_log_2 = np.float32(1 / np.log(2))
    for row in range(len(factors)):
        for count in range(TABLE_SIZE):
            table[count] = np.log1p(np.float32(count) * factors[row]) * inverse_log_2
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            value = values[entry]
            if 0 <= value < TABLE_SIZE and np.float32(np.uint32(value)) == value:
                output[entry] = table[np.uint32(value)]
            else:
                output[entry] = np.log1p(value * factors[row]) * inverse_log_2
    return output
