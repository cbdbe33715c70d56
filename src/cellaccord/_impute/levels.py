"""Pooling of groups, gene by gene, into expression levels that differ significantly.

Groups in one level get the same imputed value, so chance differences between them cannot become false markers.
"""

from typing import NamedTuple

import numpy as np

from .._execution.kernels import compile_kernel

# Along the tree, pools merge unless their squared z-score reaches BRANCH_THRESHOLD. At the root, the threshold is
# ROOT_THRESHOLD + ROOT_PENALTY * log(1 + effective size), which grows with the sample size like the BIC penalty.
BRANCH_THRESHOLD, ROOT_THRESHOLD, ROOT_PENALTY = 7.0, 4.0, 4.0
# The largest difference in log depth that can explain a lower mean. It corresponds to a factor of 2.
MAX_DEPTH_DIFFERENCE = 0.7
# The weight of the unadjusted difference in the test, which orders the merges that depth explains completely.
UNADJUSTED_WEIGHT = 0.02
# A pool of n cells has a variance of at least mean^2 / (VARIANCE_FLOOR_DIVISOR * n): a few zeros can all be dropouts.
VARIANCE_FLOOR_DIVISOR = 4.0
# The columns of the table of pools. Each is a sum over cells.
SIZE, DETECTED, SUM, SQUARES, LOG_DEPTH = range(5)


class GroupTable(NamedTuple):
    """Sums over the cells of each group. `sizes` and `log_depth_sums` are vectors, the others genes x groups."""

    sizes: np.ndarray
    detection_counts: np.ndarray
    sums: np.ndarray
    squares: np.ndarray
    log_depth_sums: np.ndarray


class Levels(NamedTuple):
    """Statistics of the pool that each group belongs to, as genes x groups."""

    sizes: np.ndarray
    detection_rates: np.ndarray
    means: np.ndarray
    log_depths: np.ndarray


def pool_groups(table: GroupTable, gaps: np.ndarray) -> Levels:
    """Pool the groups along the tree in which the groups `i` and `i + 1` join at the height `gaps[i]`."""
    thresholds = np.array([BRANCH_THRESHOLD, ROOT_THRESHOLD, ROOT_PENALTY])
    return Levels(*_pool_genes(*table, _list_merges(np.argsort(gaps, kind="stable")), thresholds))


@compile_kernel
def _list_merges(gap_order: np.ndarray) -> np.ndarray:
    """Return the first group of the left branch and of the right branch of each merge."""
    merges = np.empty((len(gap_order), 2), np.int64)
    first_groups, last_groups = np.arange(len(gap_order) + 1), np.arange(len(gap_order) + 1)
    for index, gap in enumerate(gap_order):
        first, last = first_groups[gap], last_groups[gap + 1]
        merges[index, 0], merges[index, 1] = first, gap + 1
        first_groups[last], last_groups[first] = first, last
    return merges


@compile_kernel
def _compute_relative_statistic(pools: np.ndarray, low: int, high: int, threshold: float, penalty: float) -> float:
    """Return the squared z-score of two pools divided by its threshold.

    If the pool with the lower mean is also shallower, the part of the difference that depth can explain is
    subtracted. Depth never adds to a difference, so pools with equal observed values always merge.
    """
    low_size, high_size = pools[low, SIZE], pools[high, SIZE]
    low_mean, high_mean = pools[low, SUM] / low_size, pools[high, SUM] / high_size
    if high_mean <= 0:
        return 0.0
    scatter = pools[low, SQUARES] - low_size * low_mean**2 + pools[high, SQUARES] - high_size * high_mean**2
    variance = max(
        scatter / max(low_size + high_size - 2, 1.0), high_mean**2 / (VARIANCE_FLOOR_DIVISOR * min(low_size, high_size))
    )
    difference = adjusted_difference = high_mean - low_mean
    depth_difference = min(pools[high, LOG_DEPTH] / high_size - pools[low, LOG_DEPTH] / low_size, MAX_DEPTH_DIFFERENCE)
    if depth_difference > 0 and low_mean > 0:
        gain = min(np.exp(depth_difference), low_size / pools[low, DETECTED])
        adjusted_difference = max(high_mean - gain * low_mean, 0.0)
    effective_size = low_size * high_size / (low_size + high_size)
    if penalty:
        threshold += penalty * np.log1p(effective_size)
    return (adjusted_difference**2 + UNADJUSTED_WEIGHT * difference**2) * effective_size / (variance * threshold)


@compile_kernel
def _merge_pools(
    pools: np.ndarray,
    parents: np.ndarray,
    active: np.ndarray,
    start: int,
    count: int,
    threshold: float,
    penalty: float,
) -> int:
    """Merge those of the pools `active[start : start + count]` that are adjacent in mean, the least distinct first.

    Return the number of remaining pools, whose indices are left at the front of that range.
    """
    stop = start + count
    for unsorted in range(start + 1, stop):
        index, pool = unsorted, active[unsorted]
        mean = pools[pool, SUM] / pools[pool, SIZE]
        while index > start and pools[active[index - 1], SUM] > mean * pools[active[index - 1], SIZE]:
            active[index] = active[index - 1]
            index -= 1
        active[index] = pool
    while stop - start > 1:
        best_index, best_statistic = -1, 1.0
        for index in range(start, stop - 1):
            statistic = _compute_relative_statistic(pools, active[index], active[index + 1], threshold, penalty)
            if statistic < best_statistic:
                best_index, best_statistic = index, statistic
        if best_index < 0:
            break
        target, source = active[best_index], active[best_index + 1]
        for column in range(pools.shape[1]):
            pools[target, column] += pools[source, column]
        parents[source] = target
        stop -= 1
        for index in range(best_index + 1, stop):
            active[index] = active[index + 1]
    return stop - start


@compile_kernel
def _pool_genes(
    sizes: np.ndarray,
    detection_counts: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
    log_depth_sums: np.ndarray,
    merges: np.ndarray,
    thresholds: np.ndarray,
) -> np.ndarray:
    gene_count, group_count = sums.shape
    levels = np.empty((4, gene_count, group_count), np.float32)
    pools = np.empty((group_count, 5))
    # A branch keeps the indices of its `counts[first]` pools in `active`, from the index of its first group.
    parents, active = np.empty(group_count, np.int64), np.empty(group_count, np.int64)
    counts = np.empty(group_count, np.int64)
    for gene in range(gene_count):
        for group in range(group_count):
            pools[group, SIZE], pools[group, LOG_DEPTH] = sizes[group], log_depth_sums[group]
            pools[group, DETECTED] = detection_counts[gene, group]
            pools[group, SUM], pools[group, SQUARES] = sums[gene, group], squares[gene, group]
            parents[group], active[group], counts[group] = group, group, 1
        for merge in range(len(merges)):
            left, right = merges[merge, 0], merges[merge, 1]
            for offset in range(counts[right]):
                active[left + counts[left] + offset] = active[right + offset]
            counts[left] = _merge_pools(pools, parents, active, left, counts[left] + counts[right], thresholds[0], 0.0)
        _merge_pools(pools, parents, active, 0, counts[0], thresholds[1], thresholds[2])
        for group in range(group_count):
            root = group
            while parents[root] != root:
                parents[root] = parents[parents[root]]
                root = parents[root]
            size = pools[root, SIZE]
            levels[0, gene, group], levels[1, gene, group] = size, pools[root, DETECTED] / size
            levels[2, gene, group], levels[3, gene, group] = pools[root, SUM] / size, pools[root, LOG_DEPTH] / size
    return levels
