"""Conversion between the input's scale and the logarithmic working scale."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from .blocks import Block

type ScaleName = Literal["log", "linear"]


@dataclass(frozen=True)
class Scale:
    """The map from the input to the working scale: log2(1 + x * factor of the cell), or none for logged input."""

    factors: np.ndarray | None = None

    @classmethod
    def from_totals(cls, totals: np.ndarray, target_sum: float) -> Scale:
        """Scale each cell to `target_sum` before taking logs."""
        return cls((target_sum / np.where(totals > 0, totals, target_sum)).astype(np.float32))

    def apply_log(self, block: Block) -> Block:
        """Return the block with float32 values on the working scale."""
        block = block._replace(values=block.values.astype(np.float32, copy=False))
        if self.factors is None:
            return block
        return block._replace(values=block.backend.compute_logarithms(block, self.factors[block.rows]))

    def invert_log(self, values: np.ndarray) -> np.ndarray:
        """Invert the logarithm. `get_cell_multipliers` inverts the scaling."""
        return values if self.factors is None else np.expm1(values * np.float32(np.log(2)))

    def get_cell_multipliers(self, block: Block) -> np.ndarray:
        """Return the factors that convert normalized values to each cell's own depth."""
        return np.ones(block.row_count, np.float32) if self.factors is None else 1 / self.factors[block.rows]


def log_normalize(matrix: Any, target_sum: float | None, gene_mask: np.ndarray | None = None) -> Any:
    """Apply `normalize_total` and `log1p` to a matrix in memory. With `target_sum=None`, return it unchanged.

    Only the genes in `gene_mask` count towards the totals.
    """
    if target_sum is None:
        return matrix
    totals = np.ravel((matrix if gene_mask is None or gene_mask.all() else matrix[:, gene_mask]).sum(axis=1))
    scaled = sp.diags((target_sum / np.where(totals > 0, totals, 1)).astype(np.float32)) @ matrix
    return scaled.log1p() if sp.issparse(scaled) else np.log1p(scaled)


def log_normalize_csr(matrix: sp.csr_matrix, target_sum: float | None) -> sp.csr_matrix:
    """Apply `normalize_total` and `log1p` with scanpy's rounding. `target_sum=None` is the median total."""
    result = matrix.astype(matrix.dtype if matrix.dtype.kind == "f" else np.float32)
    totals = (result @ np.ones(result.shape[1])).astype(result.dtype)
    divisors = totals / (target_sum or np.median(totals[totals > 0]))
    result.data /= np.repeat(np.where(divisors == 0, 1, divisors), np.diff(result.indptr))
    np.log1p(result.data, out=result.data)
    return result
