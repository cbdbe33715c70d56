"""The moments of each group and gene: the detection count, the sum and the sum of squares."""

from typing import NamedTuple

import numpy as np


class GroupMoments(NamedTuple):
    """Tables of groups x genes."""

    detection_counts: np.ndarray
    sums: np.ndarray
    squares: np.ndarray
