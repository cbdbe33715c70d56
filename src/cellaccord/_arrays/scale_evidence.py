"""Properties of a few rows that distinguish logarithms from fractional counts."""

from typing import NamedTuple, Self

import numpy as np

from .normalization import ScaleName

LOG_BASES = np.e, 2, 10
# Larger multiples of a cell's smallest value are too imprecise in float32.
MAX_MULTIPLE, MIN_DISTINCT_VALUES = 50, 3
# The skewness of logged non-zero values is below this unless most are single counts, which `count_scale` detects.
MIN_LINEAR_SKEWNESS = 2.5
# log2 of one million.
MAX_LOGARITHM = 20


class ScaleEvidence(NamedTuple):
    """`count_scale` is the scale on which each cell's values are multiples of its smallest, as counts are."""

    count_scale: ScaleName | None
    has_equal_linear_totals: bool
    is_long_tailed: bool
    exceeds_logarithms: bool

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> Self:
        """Examine dense, non-negative rows."""
        rows = rows[rows.any(axis=1)].astype(np.float64)
        if not len(rows):
            return cls(None, False, False, False)
        count_scale: ScaleName | None = "linear" if _has_integer_ratios(rows) else None
        has_equal_totals = False
        for base in LOG_BASES if rows.max() < 100 else ():
            linear = np.expm1(rows * np.log(base))
            count_scale = count_scale or ("log" if _has_integer_ratios(linear) else None)
            has_equal_totals |= len(rows) > 2 and np.ptp(linear.sum(axis=1)) < 0.01 * linear.sum(axis=1).mean()
        deviations = rows[rows > 0] - rows[rows > 0].mean()
        is_long_tailed = np.mean(deviations**3) > MIN_LINEAR_SKEWNESS * np.mean(deviations**2) ** 1.5
        return cls(count_scale, bool(has_equal_totals), bool(is_long_tailed), bool(rows.max() > MAX_LOGARITHM))


def _has_integer_ratios(rows: np.ndarray) -> bool:
    votes = []
    for row in rows:
        ratios = np.unique(row[row > 0]) / row[row > 0].min()
        ratios = ratios[ratios < MAX_MULTIPLE]
        votes.append(len(ratios) >= MIN_DISTINCT_VALUES and np.abs(ratios - np.rint(ratios)).max() < 0.01)
    return bool(np.mean(votes) > 0.5)
