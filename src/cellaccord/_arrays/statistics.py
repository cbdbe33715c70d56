"""Statistics of the cells and of the genes, each from one pass over the matrix."""

from typing import NamedTuple

import numpy as np

from .blocks import Block, Rows
from .normalization import Scale, ScaleName

# log2 of a million is 20, so no logged matrix comes near this value.
MAX_LOG_VALUE = 40
# A nearly empty cell detects less than this fraction of a typical cell's genes, and fewer than this many.
NEARLY_EMPTY_FRACTION, MAX_NEARLY_EMPTY_GENES = 0.1, 200


class MatrixStatistics(NamedTuple):
    """The total and the number of non-zeros of each cell, and properties of all values."""

    totals: np.ndarray
    observed_counts: np.ndarray
    minimum: float
    maximum: float
    is_integer: bool

    @property
    def is_nearly_empty(self) -> np.ndarray:
        """Whether each cell detects too few genes to be compared with the others, as an empty droplet does.

        The reference is the median weighted by non-zero entries, which empty droplets barely move.
        """
        counts = self.observed_counts
        typical_count = np.quantile(counts, 0.5, weights=counts, method="inverted_cdf")
        return counts < min(NEARLY_EMPTY_FRACTION * typical_count, MAX_NEARLY_EMPTY_GENES)

    @property
    def median_total(self) -> float:
        """The median total of the cells that are not nearly empty."""
        return float(np.median(self.totals[~self.is_nearly_empty]))

    def infer_scale(self) -> ScaleName:
        """Distinguish counts, CPM and TPM from logged values."""
        totals = self.totals[self.totals > 0]
        has_equal_totals = len(totals) > 2 and np.ptp(totals) < 1e-4 * totals.max()
        # Identical cells have equal totals on any scale.
        is_normalized = has_equal_totals and np.ptp(self.observed_counts[self.totals > 0]) > 0
        return "linear" if self.is_integer or is_normalized or self.maximum > MAX_LOG_VALUE else "log"


class GeneStatistics(NamedTuple):
    """The mean and variance of each gene on the working scale, and the number of cells that detect it.

    `cell_totals`, each cell's sum on that scale, comes from the same pass.
    """

    means: np.ndarray
    variances: np.ndarray
    detection_counts: np.ndarray
    cell_totals: np.ndarray


def compute_matrix_statistics(rows: Rows) -> MatrixStatistics:
    """Read the matrix once. NaN and infinite values appear in the totals."""
    totals, observed_counts, minima, maxima, is_integer = zip(*rows.map(_compute_block_statistics), strict=True)
    return MatrixStatistics(
        np.concatenate(totals), np.concatenate(observed_counts), min(minima), max(maxima), all(is_integer)
    )


def compute_gene_statistics(rows: Rows, scale: Scale, cell_count: int) -> GeneStatistics:
    """Return the statistics among the `cell_count` cells that are not empty."""
    gene_count = rows.shape[1]

    def compute_sums(block: Block) -> tuple[np.ndarray, np.ndarray]:
        block = scale.apply_log(block)
        return block.backend.sum_gene_moments(block, gene_count), block.backend.sum_rows(block)

    moments, cell_totals = np.zeros((gene_count, 3)), []
    for block_moments, block_totals in rows.map(compute_sums):
        moments += block_moments
        cell_totals.append(block_totals)
    detection_counts, sums, squares = moments.T
    variances = squares / cell_count - (sums / cell_count) ** 2
    # Rounding gives a constant gene a small variance.
    variances = np.where(variances > 1e-12 * squares / cell_count, variances, 0)
    return GeneStatistics(sums / cell_count, variances, detection_counts, np.concatenate(cell_totals))


def _compute_block_statistics(block: Block) -> MatrixStatistics:
    values = block.values
    # In logged data, one of the first few values is already fractional.
    is_integer = all(np.array_equal(part, np.rint(part)) for part in (values[:64], values))
    extremes = (min(float(values.min()), 0.0), max(float(values.max()), 0.0)) if len(values) else (0.0, 0.0)
    return MatrixStatistics(block.backend.sum_rows(block), np.diff(block.indptr), *extremes, is_integer)
