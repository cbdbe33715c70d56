"""Views of a matrix that transform each block when it is read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from .backend import Device
from .blocks import Block, Rows


@dataclass(frozen=True)
class TransformedRows:
    """`rows`, with `transform` applied to each block."""

    rows: Rows
    transform: Callable[[Block], Block]

    @property
    def shape(self) -> tuple[int, int]:
        """Cells and genes."""
        return self.rows.shape

    @property
    def device(self) -> Device:
        """The device that holds the blocks."""
        return self.rows.device

    def map[T](self, function: Callable[[Block], T]) -> Iterator[T]:
        """Yield the function's result for each block, in row order."""
        return self.rows.map(partial(_call_with_transformed_block, function=function, transform=self.transform))


def mask_genes(rows: Rows, gene_mask: np.ndarray) -> Rows:
    """Return a view without entries outside `gene_mask`, or `rows` itself if the mask selects all genes."""
    return rows if gene_mask.all() else TransformedRows(rows, partial(Block.select_genes, gene_mask=gene_mask))


def mask_cells(rows: Rows, cell_mask: np.ndarray) -> Rows:
    """Return a view in which the cells outside `cell_mask` are empty."""
    return TransformedRows(rows, partial(Block.select_cells, cell_mask=cell_mask))


def _call_with_transformed_block[T](
    block: Block, function: Callable[[Block], T], transform: Callable[[Block], Block]
) -> T:
    return function(transform(block))
