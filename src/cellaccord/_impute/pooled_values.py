"""The default flavor's value model: the imputed value of each leaf and gene, from the levels of that gene."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, override

import numpy as np

from .consensus import Consensus
from .depth import estimate_fill_fraction, estimate_log_depths, scale_detection_rates
from .group_tree import GroupTree
from .levels import MAX_DEPTH_DIFFERENCE, GroupTable, Levels, pool_groups
from .moments import GroupMoments
from .problem import ImputationProblem
from .value_model import FittedValues, GroupedMatrix, ValueModel


class MarkerRule(NamedTuple):
    """A marker has at least `min_off_fraction` of all cells in levels of at most `max_off_ratio` of the top mean.

    It is imputed in the levels that reach `min_on_ratio` of the top mean.
    """

    max_off_ratio: float
    min_off_fraction: float
    min_on_ratio: float


# The dropout weight rises linearly from 0 to 1 between these detection rates.
MIN_DROPOUT_RATE, FULL_DROPOUT_RATE = 0.28, 0.6
# A marker's top level has at least this detection rate.
MIN_MARKER_RATE = 0.06
# Markers of the leaves get LEAF_MARKER_FRACTION of their level's mean.
LEAF_MARKERS, LEAF_MARKER_FRACTION = MarkerRule(0.25, 0.1, 0.3), 0.35
# Specific markers of the clusters get the dropout weight CLUSTER_MARKER_SLOPE * detection rate, up to 1.
CLUSTER_MARKERS, CLUSTER_MARKER_SLOPE = MarkerRule(0.15, 0.4, 0.5), 2.3
# Levels with fewer cells are discounted when the top level is chosen.
MIN_TOP_LEVEL_SIZE = 30
# A leaf lacks a gene if it detects less than this fraction of the expected count, at this z-score.
MAX_LACKING_FRACTION, MIN_LACKING_Z_SCORE = 0.4, 2.2
# Expected detection rates are limited to this value, so that one or two zeros never show that a gene is lacking.
MAX_EXPECTED_RATE = 0.8
# In a group below MAX_LOW_RATIO of the top mean, that ratio rises by at most MAX_RATIO_INCREASE, and the imputed
# value is at most MAX_LOW_MULTIPLE times the group's own mean.
MAX_LOW_RATIO, MAX_RATIO_INCREASE, MAX_LOW_MULTIPLE = 0.48, 0.22, 2.0
# That limit uses a group's own mean only below this fraction of its level's mean. Otherwise it uses the level's mean,
# so that groups that differ by chance keep equal values.
MAX_OUTLIER_RATIO = 0.5
# The largest difference in log depth between a leaf and its cluster for which the leaf's mean is adjusted.
MAX_LEAF_DEPTH_DIFFERENCE = 2.0
PSEUDOCOUNT = 0.5


class PooledModel(ValueModel):
    """Imputes a gene with one value in all groups that it does not distinguish."""

    pools_batches = True

    @override
    def fit_values(
        self, problem: ImputationProblem, labels: np.ndarray, consensus: Consensus, dtype: np.dtype
    ) -> FittedValues:
        tree = GroupTree.from_labels(labels, consensus.min_votes, problem.batches)
        matrix, statistics = GroupedMatrix(problem, tree.leaf_of_cell, tree.leaf_count), problem.gene_statistics
        rates = statistics.detection_counts / problem.nonempty_cell_count
        cells = np.flatnonzero(tree.leaf_of_cell >= 0)
        leaves, gene_counts = tree.leaf_of_cell[cells], problem.statistics.observed_counts[cells]
        log_depths = estimate_log_depths(np.bincount(leaves, gene_counts) / matrix.sizes, rates)
        fraction = estimate_fill_fraction(gene_counts, statistics.cell_totals[cells], leaves, rates, statistics.means)
        return matrix.fit_values(PooledValues(tree, matrix.sizes, log_depths, fraction).compute_values, dtype)


@dataclass(frozen=True)
class PooledValues:
    """The per-leaf inputs of the model. `fill_fraction` is the result of `depth.estimate_fill_fraction`."""

    tree: GroupTree
    sizes: np.ndarray
    log_depths: np.ndarray
    fill_fraction: float

    def compute_values(self, moments: GroupMoments) -> np.ndarray:
        """Return the value of the zeros as leaves x genes, from moments of that shape. 0 means no imputation."""
        values = np.zeros(moments.sums.shape, np.float32)
        genes = np.flatnonzero(np.any(moments.detection_counts >= MIN_MARKER_RATE * self.sizes[:, None], axis=0))
        counts, sums, squares = (np.ascontiguousarray(table[:, genes].T, np.float32) for table in moments)
        sizes = self.sizes.astype(np.float32)
        leaves = GroupTable(sizes, counts, sums, squares, sizes * self.log_depths.astype(np.float32))
        values[:, genes] = self._compute_gene_values(leaves).T
        return values

    def _compute_gene_values(self, leaves: GroupTable) -> np.ndarray:
        clusters = GroupTable(*(np.add.reduceat(table, self.tree.cluster_starts, axis=-1) for table in leaves))
        cluster_of_leaf = self.tree.cluster_of_leaf
        leaf_levels = pool_groups(leaves, self.tree.gaps)
        cluster_levels = pool_groups(clusters, self.tree.cluster_gaps)

        leaf_top = self._select_top_level(leaf_levels)
        is_marker = _find_markers(leaf_levels, leaf_top, leaves.sizes, LEAF_MARKERS)
        marker_values = LEAF_MARKER_FRACTION * leaf_levels.means * (is_marker & ~_find_lacking(leaves, leaf_levels))

        top = self._select_top_level(cluster_levels)
        rates, ratios = cluster_levels.detection_rates, np.minimum(_divide(cluster_levels.means, top.means), 1)
        weights = np.clip((rates - MIN_DROPOUT_RATE) / (FULL_DROPOUT_RATE - MIN_DROPOUT_RATE), 0, 1) * ratios
        is_marker = _find_markers(cluster_levels, top, clusters.sizes, CLUSTER_MARKERS)
        weights = np.maximum(weights, is_marker * np.minimum(CLUSTER_MARKER_SLOPE * rates, 1))
        nonzero_means = _divide(cluster_levels.means, rates)
        values = self.fill_fraction * weights * nonzero_means

        own_means, own_rates = clusters.sums / clusters.sizes, clusters.detection_counts / clusters.sizes
        top_before = np.maximum(leaf_top.means, self._discount_means(own_means, clusters.sizes).max(1, keepdims=True))
        means_after = self._discount_means(cluster_levels.means + (1 - rates) * values, cluster_levels.sizes)
        top_after = np.maximum(top_before, means_after.max(axis=1, keepdims=True))
        limit_values = partial(_limit_low_groups, top_before=top_before, top_after=top_after)
        values = limit_values(values, cluster_levels.means, rates)
        is_outlier = own_means < MAX_OUTLIER_RATIO * cluster_levels.means
        values = np.where(is_outlier, limit_values(values, own_means, own_rates), values)[:, cluster_of_leaf]

        depth_differences = (clusters.log_depth_sums / clusters.sizes)[cluster_of_leaf] - self.log_depths
        counts = leaves.detection_counts + PSEUDOCOUNT
        own_rates = scale_detection_rates(
            np.minimum(counts / leaves.sizes, 1),
            np.clip(depth_differences, 0, MAX_LEAF_DEPTH_DIFFERENCE, dtype=np.float32),
        )
        own_means = own_rates * (leaves.sums + PSEUDOCOUNT * nonzero_means[:, cluster_of_leaf]) / counts
        levels = Levels(*(table[:, cluster_of_leaf] for table in cluster_levels))
        is_outlier = own_means < MAX_OUTLIER_RATIO * levels.means
        values = np.where(is_outlier, limit_values(values, own_means, own_rates), values)
        values *= ~_find_lacking(leaves, levels)
        return np.maximum(values, marker_values)

    def _discount_means(self, means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Lower the means of small pools, so that a few cells do not set the reference for all others."""
        return means * np.minimum(sizes / min(MIN_TOP_LEVEL_SIZE, float(self.sizes.sum()) / 10), 1)

    def _select_top_level(self, levels: Levels) -> Levels:
        """Return each gene's level with the highest mean, as genes x 1."""
        indices = self._discount_means(levels.means, levels.sizes).argmax(axis=1, keepdims=True)
        return Levels(*(np.take_along_axis(table, indices, axis=1) for table in levels))


def _divide(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Divide non-negative arrays, with 0 / 0 = 0."""
    return numerators / np.maximum(denominators, np.float32(1e-20))


def _find_markers(levels: Levels, top: Levels, sizes: np.ndarray, rule: MarkerRule) -> np.ndarray:
    """Mark the levels near the top of each gene that enough cells lack, even after adjusting for their depth."""
    ratios = _divide(levels.means, top.means)
    adjusted_rates = scale_detection_rates(levels.detection_rates, np.maximum(top.log_depths - levels.log_depths, 0))
    is_off = ratios * _divide(adjusted_rates, levels.detection_rates) <= rule.max_off_ratio
    off_fractions = np.sum(is_off * sizes, axis=1, keepdims=True) / sizes.sum()
    return (
        (off_fractions >= rule.min_off_fraction)
        & (top.detection_rates >= MIN_MARKER_RATE)
        & (ratios >= rule.min_on_ratio)
    )


def _find_lacking(groups: GroupTable, levels: Levels) -> np.ndarray:
    """Mark the groups that detect a gene significantly less often than their level would at their depth."""
    depth_differences = np.clip(groups.log_depth_sums / groups.sizes - levels.log_depths, -MAX_DEPTH_DIFFERENCE, 0)
    rates = np.minimum(scale_detection_rates(levels.detection_rates, depth_differences), MAX_EXPECTED_RATE)
    expected_counts = groups.sizes * rates
    is_significant = expected_counts - groups.detection_counts > MIN_LACKING_Z_SCORE * np.sqrt(
        expected_counts * (1 - rates)
    )
    return is_significant & (groups.detection_counts < MAX_LACKING_FRACTION * expected_counts)


def _limit_low_groups(
    values: np.ndarray, means: np.ndarray, rates: np.ndarray, top_before: np.ndarray, top_after: np.ndarray
) -> np.ndarray:
    """Limit `values` in groups whose own mean is far below the top, so that they stay low in a dot plot."""
    ratios = _divide(means, top_before)
    limits = np.minimum(_divide((ratios + MAX_RATIO_INCREASE) * top_after - means, 1 - rates), MAX_LOW_MULTIPLE * means)
    return np.where(ratios < MAX_LOW_RATIO, np.minimum(values, limits), values)
