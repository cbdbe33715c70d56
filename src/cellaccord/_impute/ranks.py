"""Standardize cells so that their dot products are weighted correlations, without leaving sparse form.

A cell's zeros share one rank and correlation ignores a shift, so subtracting that rank keeps the input's
sparsity pattern. With S the standardized values and u the square roots of the weights, the centered matrix is
Z = S (I - u u'), and Z Z' is the correlation matrix.
"""

from dataclasses import dataclass

import numpy as np

from .._arrays.backend import Ranking
from .._arrays.blocks import Block
from .._arrays.normalization import Scale


@dataclass(frozen=True)
class Similarity:
    """How cells are compared: gene weights that sum to 1, the genes that are compared, and the kind of ranks."""

    scale: Scale
    weights: np.ndarray
    gene_mask: np.ndarray
    ranking: Ranking

    @property
    def root_weights(self) -> np.ndarray:
        """The unit vector u."""
        return np.sqrt(self.weights)

    def standardize_block(self, block: Block) -> Block:
        """Return the block's rows of S. A cell with no variation becomes all zeros."""
        block = self.scale.apply_log(block.select_genes(self.gene_mask))
        return block.backend.standardize_rows(block, self.weights, self.ranking, int(self.gene_mask.sum()))
