"""A test for a gap in density between two adjacent clusters.

Under the null hypothesis, the density along the axis between the clusters has no interval below NULL_DENSITY_RATIO
times the lower of the densities on its two sides. The clustering has chosen the axis and the cut on the same cells,
so the test makes both choices again: it cross-fits the axis, and searches all cuts with a Bonferroni correction.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.special import bdtr

from .._execution.threads import map_library_calls
from . import adjacency
from .discriminant import Discriminant, FoldMoments, list_cluster_members

NULL_DENSITY_RATIO = 0.8
MIN_TEST_CELLS = 5
# The intervals that are searched for a gap. The medians of the two clusters are at the positions 0 and 1.
WINDOWS = (
    np.array(
        [(start, start + width) for width in (2, 4, 6, 8, 12) for start in range(1, 16 - width, min(width // 2, 2))]
    )
    / 16
)
PEAK_QUANTILES = 0.2, 0.8
# A cell of a third cluster is counted if it is as close to the axis as this fraction of the pair's own cells.
TUBE_QUANTILE = 0.75
# The radius of the contact region, as a multiple of the median distance of the contact cells from their mean.
CONTACT_RADIUS_FACTOR = 1.25
# The projection of a curved gradient does not produce a deeper gap than this, so a deeper one needs no confirmation.
MAX_CURVATURE_GAP = 0.9


class Projection(NamedTuple):
    """The positions on the axis of the cells of the first cluster, of the second, and of third clusters."""

    first: np.ndarray
    second: np.ndarray
    others: np.ndarray


class Gap(NamedTuple):
    """The window with the smallest p-value. `depth` is 1 - its density / the density of the lower peak."""

    depth: float = np.nan
    pvalue: float = 1.0
    start: float = np.nan
    end: float = np.nan


class PairOutcome(NamedTuple):
    """The gap on the axis, and the p-value in the contact region, which is 0 if that was not searched."""

    gap: Gap
    contact_pvalue: float
    projection: Projection


def search_gap(projection: Projection) -> Gap:
    """Compare the cell count of each window with that of the peak on each side, by a binomial test.

    Cells of third clusters are counted too. They fill the constriction at which two slices of one population touch.
    """
    positions, (starts, ends) = np.sort(np.concatenate(projection)), WINDOWS.T
    counts = _count_between(positions, starts, ends)
    first_start, first_end = _locate_peak(projection.first)
    second_start, second_end = _locate_peak(projection.second)
    pvalues, ratios = np.zeros((2, len(WINDOWS)))
    for peak in ((first_start, np.minimum(first_end, starts)), (np.maximum(second_start, ends), second_end)):
        peak_counts, width_ratios = _count_between(positions, *peak), (peak[1] - peak[0]) / (ends - starts)
        probabilities = NULL_DENSITY_RATIO / (NULL_DENSITY_RATIO + width_ratios)
        pvalues = np.maximum(pvalues, bdtr(counts, counts + peak_counts, probabilities))
        ratios = np.maximum(ratios, counts * width_ratios / np.maximum(peak_counts, 1))
    best = np.lexsort((ratios, pvalues))[0]
    return Gap(max(1 - ratios[best], 0), pvalues[best], *WINDOWS[best])


def _locate_peak(positions: np.ndarray) -> np.ndarray:
    """Return the central interval of a cluster. The margin gives identical positions a non-zero width."""
    return _compute_quantiles(positions, PEAK_QUANTILES) + np.array([-1e-6, 1e-6])


def _compute_quantiles(values: np.ndarray, fractions: ArrayLike) -> np.ndarray:
    """Return `np.quantile`, whose overhead exceeds the time to sort a cluster."""
    return np.interp(np.multiply(fractions, len(values) - 1), np.arange(len(values)), np.sort(values))


def _count_between(sorted_positions: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.searchsorted(sorted_positions, ends) - np.searchsorted(sorted_positions, starts)


def _project_points(
    first: np.ndarray, second: np.ndarray, others: np.ndarray, moments: Sequence[FoldMoments] = ()
) -> Projection | None:
    """Return cross-fitted positions, or None if a cluster is too small or no axis orders the two clusters.

    `moments` are those of `first` and `second`, if they are known.
    """
    if min(len(first), len(second)) < MIN_TEST_CELLS:
        return None
    discriminant = Discriminant.fit(*moments or map(FoldMoments.from_points, (first, second)))
    positions = [discriminant.project_points(points) for points in (first, second, others)]
    start, end = (_compute_quantiles(each, 0.5) for each in positions[:2])
    return Projection(*((each - start) / (end - start) for each in positions)) if end > start else None


def _compute_residuals(points: np.ndarray, positions: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return the squared distance of each point from its position on the line from `start` to `end`."""
    direction = end - start
    squared_distances = np.einsum("ij,ij->i", points, points) - 2 * (points @ start) + start @ start
    return squared_distances + positions * (
        positions * (direction @ direction) - 2 * (points @ direction - start @ direction)
    )


@dataclass(frozen=True, eq=False)
class PairTester:
    """The cells of each cluster, and where the clusters touch."""

    cluster_points: list[np.ndarray]
    moments: list[FoldMoments]
    members: list[np.ndarray]
    graph: sp.csr_array
    edge_weights: np.ndarray

    @classmethod
    def from_points(cls, points: np.ndarray, graph: sp.csr_array, codes: np.ndarray, thread_count: int) -> Self:
        """Summarize the clusters 0, 1, ... in `codes`. Cells with the code -1 are ignored."""
        members = list_cluster_members(codes)
        cluster_points = [points[indices] for indices in members]
        return cls(
            cluster_points,
            list(map_library_calls(FoldMoments.from_points, cluster_points, thread_count)),
            members,
            graph,
            adjacency.sum_edge_weights(graph, codes),
        )

    @cached_property
    def connectivity(self) -> np.ndarray:
        """The relative weight of the edges between clusters, clusters x clusters."""
        return adjacency.compute_connectivity(self.edge_weights)

    @cached_property
    def centroids(self) -> np.ndarray:
        """The mean of each cluster, clusters x coordinates."""
        return np.array([points.mean(axis=0) for points in self.cluster_points])

    def find_pairs(self) -> np.ndarray:
        """Return the codes of the pairs to test, as pairs x 2."""
        return adjacency.find_adjacent_pairs(self.connectivity, self.centroids)

    def test_pair(self, pair: np.ndarray, *, searches_contact: bool = True) -> PairOutcome:
        """Search the axis between two clusters, and then their contact region."""
        first, second = (self.cluster_points[code] for code in pair)
        third_codes = np.setdiff1d(np.flatnonzero(np.all(self.connectivity[pair] > 0, axis=0)), pair)
        others = np.vstack([first[:0], *(self.cluster_points[code] for code in third_codes)])
        moments = [self.moments[code] for code in pair]
        if (projection := _project_points(first, second, others, moments)) is None:
            gap = Gap(0.0) if min(len(first), len(second)) >= MIN_TEST_CELLS else Gap()
            return PairOutcome(gap, 1.0, Projection(*np.empty((3, 0))))
        projection = self._restrict_to_tube((first, second, others), projection, self.centroids[pair])
        gap, contact_pvalue = search_gap(projection), 0.0
        if searches_contact and gap.depth < MAX_CURVATURE_GAP and self.connectivity[*pair] > 0:
            contact_gap = self._search_contact_region(pair, (first, second, others))
            gap, contact_pvalue = gap._replace(depth=np.fmin(gap.depth, contact_gap.depth)), contact_gap.pvalue
        return PairOutcome(gap, contact_pvalue, projection)

    @staticmethod
    def _restrict_to_tube(groups: tuple[np.ndarray, ...], projection: Projection, centroids: np.ndarray) -> Projection:
        """Keep only the cells of third clusters that are near the line between the two clusters."""
        *own, residuals = (_compute_residuals(*each, *centroids) for each in zip(groups, projection, strict=True))
        limits = np.interp(projection.others, [0, 1], [_compute_quantiles(each, TUBE_QUANTILE) for each in own])
        return projection._replace(others=projection.others[residuals <= limits])

    def _search_contact_region(self, pair: np.ndarray, groups: tuple[np.ndarray, ...]) -> Gap:
        """Repeat the search where the clusters touch. A curved gradient is nearly straight there."""
        anchors, squared_radii = [], []
        for code, other_code in (pair, pair[::-1]):
            points = self.cluster_points[code]
            weights = (
                adjacency.compute_contact_weights(self.graph, self.members[code], self.members[other_code]) + 1e-12
            )
            anchors.append(weights @ points / weights.sum())
            squared_distances = np.sum((points - anchors[-1]) ** 2, axis=1)
            squared_radii.append(np.quantile(squared_distances, 0.5, weights=weights, method="inverted_cdf"))
        direction, limit = anchors[1] - anchors[0], CONTACT_RADIUS_FACTOR**2 * max(squared_radii)
        selected = []
        for points in groups:
            positions = (points @ direction - anchors[0] @ direction) / max(direction @ direction, 1e-30)
            selected.append(points[_compute_residuals(points, np.clip(positions, 0, 1), *anchors) <= limit])
        projection = _project_points(*selected)
        return Gap() if projection is None else search_gap(projection)
