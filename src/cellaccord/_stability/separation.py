"""The gap test on all adjacent pairs of a clustering: adjusted p-values and verdicts."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._execution.progress import create_progress_bar
from .._execution.threads import limit_library_threads, map_library_calls
from .discriminant import compute_distance
from .gap_search import WINDOWS, PairTester

DEFAULT_ALPHA = 0.05
PROFILE_EDGES = np.linspace(-1, 2, 49)
SEPARATED, NO_GAP, TOO_FEW_CELLS = "separated", "no gap", "too few cells to tell"
# A gap that is not significant is inconclusive from the first depth, or from the second between distant clusters.
MIN_INCONCLUSIVE_GAPS, MIN_DISTANT_DISTANCE = (0.75, 0.5), 6


def score_pairs(
    points: np.ndarray, graph: sp.csr_array, codes: np.ndarray, thread_count: int = 1, *, progress: bool = False
) -> tuple[pd.DataFrame, np.ndarray]:
    """Test each adjacent pair of the clusters 0, 1, ... in `codes`. Cells with the code -1 are ignored.

    Returns one row per pair, and the histograms of the positions: pairs x the fields of Projection x bins.
    """
    tester = PairTester.from_points(points, graph, codes, thread_count)
    pairs = tester.find_pairs()

    def measure_pair(pair: np.ndarray) -> tuple[list[float], list[np.ndarray]]:
        gap, contact_pvalue, projection = tester.test_pair(pair)
        distance = compute_distance(*(tester.moments[code] for code in pair))
        return [distance, *gap, contact_pvalue], [np.histogram(positions, PROFILE_EDGES)[0] for positions in projection]

    statistics, profiles = np.empty((len(pairs), 6)), np.empty((len(pairs), 3, len(PROFILE_EDGES) - 1), np.int32)
    with create_progress_bar("separation", len(pairs), "pair", enabled=progress) as progress_bar:
        for index, outcome in enumerate(map_library_calls(measure_pair, pairs, thread_count)):
            statistics[index], profiles[index] = outcome
            progress_bar.update()
    distances, depths, window_pvalues, starts, ends, contact_pvalues = statistics.T
    pvalues, adjusted_pvalues = _adjust_pvalues(window_pvalues)
    table = {
        "first": pairs[:, 0],
        "second": pairs[:, 1],
        "connectivity": tester.connectivity[*pairs.T],
        "distance": distances,
        "gap": depths,
        "pvalue": np.maximum(pvalues, contact_pvalues),
        "pvalue_adj": np.maximum(adjusted_pvalues, contact_pvalues),
        "gap_start": starts,
        "gap_end": ends,
    }
    return pd.DataFrame(table), profiles


def assign_pair_verdicts(pairs: pd.DataFrame, alpha: float) -> np.ndarray:
    """Return the verdict of each row of the table of `score_pairs`."""
    max_gaps = np.where(pairs["distance"] < MIN_DISTANT_DISTANCE, *MIN_INCONCLUSIVE_GAPS)
    conditions = [pairs["pvalue_adj"] <= alpha, pairs["gap"] < max_gaps]
    return np.select(conditions, [SEPARATED, NO_GAP], TOO_FEW_CELLS)


@dataclass(frozen=True, eq=False)
class PvalueBounds:
    """Each pair's adjusted p-value on its axis. The slower search of the contact region can only raise it."""

    tester: PairTester
    pairs: np.ndarray
    bounds: np.ndarray

    @classmethod
    def from_points(cls, points: np.ndarray, graph: sp.csr_array, codes: np.ndarray, thread_count: int) -> Self:
        """Search the axis of each adjacent pair of the clusters in `codes`."""
        tester = PairTester.from_points(points, graph, codes, thread_count)
        pairs = tester.find_pairs()
        outcomes = map_library_calls(partial(tester.test_pair, searches_contact=False), pairs, thread_count)
        return cls(tester, pairs, _adjust_pvalues(np.array([outcome.gap.pvalue for outcome in outcomes]))[1])

    def find_smallest_pvalue(self, cluster_mask: np.ndarray) -> float:
        """Return the smallest `pvalue_adj` of the pairs with a cluster in `cluster_mask`, or 1 if there is none."""
        smallest_pvalue = 1.0
        with limit_library_threads():
            for index in np.argsort(self.bounds):
                if self.bounds[index] < smallest_pvalue and cluster_mask[self.pairs[index]].any():
                    contact_pvalue = self.tester.test_pair(self.pairs[index]).contact_pvalue
                    smallest_pvalue = min(smallest_pvalue, max(self.bounds[index], contact_pvalue))
        return smallest_pvalue


def _adjust_pvalues(window_pvalues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the p-values corrected for the number of windows, and then also for the number of pairs."""
    from scipy.stats import false_discovery_control

    pvalues = np.minimum(window_pvalues * len(WINDOWS), 1)
    return pvalues, false_discovery_control(pvalues)
