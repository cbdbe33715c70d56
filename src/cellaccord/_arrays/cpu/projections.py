"""Products of a sparse block and a dense matrix."""

import numpy as np

from ..._execution.kernels import compile_simd_kernel
from ..blocks import Block


def project_rows(block: Block, basis: np.ndarray) -> np.ndarray:
    """Return block @ basis in float32."""
    return _project_rows(*block[1:], basis)


def project_transposed(block: Block, coordinates: np.ndarray, gene_count: int) -> np.ndarray:
    """Return block.T @ coordinates in float32."""
    return _project_transposed(*block[1:], coordinates, gene_count)


@compile_simd_kernel
def _project_rows(indptr: np.ndarray, genes: np.ndarray, values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Process four entries at a time so that the running sums are stored less often."""
    product = np.zeros((len(indptr) - 1, basis.shape[1]), np.float32)
    for row in range(len(product)):
        entry, stop = indptr[row], indptr[row + 1]
        while entry + 4 <= stop:
            g0, g1, g2, g3 = genes[entry], genes[entry + 1], genes[entry + 2], genes[entry + 3]
            v0, v1, v2, v3 = values[entry], values[entry + 1], values[entry + 2], values[entry + 3]
            for axis in range(basis.shape[1]):
                product[row, axis] += (
                    v0 * basis[g0, axis] + v1 * basis[g1, axis] + v2 * basis[g2, axis] + v3 * basis[g3, axis]
                )
            entry += 4
        for remaining_entry in range(entry, stop):
            for axis in range(basis.shape[1]):
                product[row, axis] += values[remaining_entry] * basis[genes[remaining_entry], axis]
    return product


@compile_simd_kernel
def _project_transposed(
    indptr: np.ndarray, genes: np.ndarray, values: np.ndarray, coordinates: np.ndarray, gene_count: int
) -> np.ndarray:
    product = np.zeros((gene_count, coordinates.shape[1]), np.float32)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            gene, value = genes[entry], values[entry]
            for axis in range(coordinates.shape[1]):
                product[gene, axis] += value * coordinates[row, axis]
    return product
