"""Insertion of each group's imputed values into the zeros of its cells."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .._arrays.blocks import Block
from .._arrays.normalization import Scale


@dataclass(frozen=True)
class BlockImputer:
    """A function from any block of rows to the imputed block, as plain data."""

    scale: Scale
    group_indices: np.ndarray
    # Groups x genes, with a last, empty row for group -1. Values are not logged unless the input is.
    values: sp.csr_matrix
    dtype: np.dtype

    def __call__(self, block: Block) -> Block:
        """Return the block with its dropouts imputed."""
        groups = self.group_indices[block.rows] % self.values.shape[0]
        block = block._replace(values=block.values.astype(self.dtype, copy=False))
        return block.backend.fill_rows(block, self.values, groups, self.scale.get_cell_multipliers(block))
