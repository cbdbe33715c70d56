"""The inputs that the ensemble strategy and the value model share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._arrays.blocks import Rows
from .._arrays.normalization import Scale
from .._arrays.statistics import GeneStatistics, MatrixStatistics, compute_gene_statistics
from .._arrays.views import mask_cells
from .config import ImputationConfig


@dataclass(frozen=True, eq=False)
class ImputationProblem:
    """One matrix and its parameters. `gene_mask` selects the genes on which cells are compared."""

    rows: Rows
    statistics: MatrixStatistics
    scale: Scale
    config: ImputationConfig
    batches: np.ndarray
    gene_mask: np.ndarray
    thread_count: int
    # Advances the progress bar.
    report_step: Callable[[], object] = lambda: None

    @property
    def nonempty_cell_count(self) -> int:
        """The number of cells with any observed value."""
        return int(np.count_nonzero(self.statistics.observed_counts))

    @cached_property
    def gene_statistics(self) -> GeneStatistics:
        """The statistics of each gene on the working scale."""
        return compute_gene_statistics(self.rows, self.scale, self.nonempty_cell_count)

    def select_cells(self, cell_mask: np.ndarray) -> Self:
        """Return the problem in which the cells outside `cell_mask` are empty."""
        statistics = self.statistics._replace(
            totals=self.statistics.totals * cell_mask, observed_counts=self.statistics.observed_counts * cell_mask
        )
        return replace(self, rows=mask_cells(self.rows, cell_mask), statistics=statistics)

    def create_rng(self, *stream: int) -> np.random.Generator:
        """Return the generator of one step, which does not depend on the order in which the steps run."""
        return np.random.default_rng([self.config.rng, *stream])
