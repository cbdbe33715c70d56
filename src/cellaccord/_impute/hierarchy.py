"""From cell coordinates to nested clusterings: fine consensus groups, and cuts of the tree over these groups."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, pdist

from .._arrays.backend import Device, get_backend
from .._execution.threads import map_in_threads
from .kmeans import compute_centroids, run_kmeans

# The number of groups is GROUPS_PER_ROOT_CELL * sqrt(cells), or more if the effective rank or n_clusters needs it.
GROUPS_PER_ROOT_CELL, GROUPS_PER_RANK, MAX_DEFAULT_GROUPS = 1.4, 3, 256
MIN_GROUP_SIZE = 5
# Centroids are fitted on a sample with this many cells per group. All cells are assigned to the nearest centroid.
SAMPLE_CELLS_PER_GROUP = 48
CONSENSUS_MEMBERS = 6
# Two branches form one cluster if they are closer than MAX_CLUSTER_HEIGHT times the RMS radius of all groups, or than
# MIN_SEPARATION standard deviations. Halving a normal distribution gives a separation of 2.7, and a uniform one 3.5.
MAX_CLUSTER_HEIGHT, MIN_SEPARATION = 0.67, 3.8
# MAX_CLUSTER_HEIGHT is raised by SMALL_SAMPLE_HEIGHT / sqrt(cells): with few cells, finer clusters are mostly noise.
SMALL_SAMPLE_HEIGHT = 3.0
# Distances between groups are divided by 1 + DEPTH_DISCOUNT * |difference in log detected genes|.
DEPTH_DISCOUNT = 0.25
# The ensemble has the clusters, and this many finer and this many coarser cuts.
CUTS_PER_SIDE = 4


class Hierarchy(NamedTuple):
    """Labels as cells x cuts from fine to coarse, and the number of clusters in the middle cut."""

    labels: np.ndarray
    cluster_count: int


def compute_effective_rank(coordinates: np.ndarray) -> float:
    """Return the participation ratio of the variances of centered principal components."""
    variances = np.einsum("ij,ij->j", coordinates, coordinates, dtype=np.float64) + 1e-30
    return float(variances.sum() ** 2 / np.sum(variances**2))


def build_hierarchy(
    coordinates: np.ndarray,
    log_depths: np.ndarray,
    cluster_count: int | None,
    *,
    tree_component_count: int,
    start_count: int,
    exact: bool,
    seed: int,
    thread_count: int,
    device: Device = "cpu",
) -> Hierarchy:
    """Cluster the rows of `coordinates`, which are principal components. Estimate `cluster_count` if it is None.

    The groups are found in all components, and their tree in the first `tree_component_count`.
    """
    cell_count = len(coordinates)
    group_count = max(
        min(GROUPS_PER_ROOT_CELL * np.sqrt(cell_count), MAX_DEFAULT_GROUPS),
        GROUPS_PER_RANK * compute_effective_rank(coordinates),
    )
    group_count = max(min(int(group_count), cell_count // 4), cluster_count or 1)
    sample_size = cell_count if exact else min(cell_count, SAMPLE_CELLS_PER_GROUP * group_count)
    sample = np.sort(np.random.default_rng([seed, 2]).choice(cell_count, sample_size, replace=False))
    fitter = _GroupFitter(sample, group_count, start_count, seed, thread_count, device)

    coordinates = coordinates.astype(np.float32)
    sampled = coordinates[sample]
    depth_axis = _estimate_depth_axis(sampled, log_depths[sample], fitter.fit_sample(sampled, 0))
    coordinates -= np.outer(coordinates @ depth_axis, depth_axis)
    groups = _merge_small_groups(coordinates, fitter.fit_consensus(coordinates), cluster_count or 1)
    group_count = int(groups.max()) + 1
    if group_count == 1:
        return Hierarchy(np.zeros((cell_count, 1), np.int32), 1)

    tree = _build_tree(coordinates[:, :tree_component_count], log_depths, groups, thread_count)
    if cluster_count is None:
        cluster_count = 1 + int(np.sum(tree[:, 2] > 1))
    cluster_count = min(cluster_count, group_count)
    finer = np.geomspace(group_count, cluster_count, CUTS_PER_SIDE + 1)
    coarser = np.geomspace(cluster_count, min(cluster_count, 2), CUTS_PER_SIDE + 1)
    cuts = [fcluster(tree, round(count), "maxclust") - 1 for count in (*finer, *coarser[1:])]
    return Hierarchy(np.column_stack(cuts).astype(np.int32)[groups], cluster_count)


class _GroupFitter(NamedTuple):
    """Runs of k-means with `group_count` clusters on the cells `sample`."""

    sample: np.ndarray
    group_count: int
    start_count: int
    seed: int
    thread_count: int
    device: Device

    def fit_sample(self, points: np.ndarray, run_index: int) -> np.ndarray:
        """Return consecutive k-means labels of `points`, which has one row for each sampled cell."""
        rng = np.random.default_rng([self.seed, 3, run_index])
        labels = run_kmeans(points, self.group_count, start_count=self.start_count, rng=rng, local_search=True)
        return np.unique(labels, return_inverse=True)[1]

    def assign_cells(self, points: np.ndarray, sample_labels: np.ndarray, thread_count: int) -> np.ndarray:
        """Extend `sample_labels` to all `points` by the nearest centroid."""
        if len(self.sample) == len(points):
            return sample_labels
        centroids = compute_centroids(points[self.sample], sample_labels).astype(np.float32)
        return get_backend(self.device).find_nearest_centroids(points, centroids, thread_count)

    def fit_consensus(self, coordinates: np.ndarray) -> np.ndarray:
        """Move each cell to the consensus-weighted mean of its neighbors, and cluster these positions.

        That mean equals the mean of the cell's centroids in the members, so no cells x cells matrix is needed.
        """
        dimension_counts = np.linspace(0.75, 1, CONSENSUS_MEMBERS) * coordinates.shape[1]

        def fit_member(index: int) -> tuple[np.ndarray, np.ndarray]:
            points = coordinates[:, : round(dimension_counts[index])]
            sample_labels = self.fit_sample(points[self.sample], 2 + index)
            centroids = compute_centroids(coordinates[self.sample], sample_labels).astype(np.float32)
            return centroids, self.assign_cells(points, sample_labels, 1)

        positions = np.zeros_like(coordinates)
        for centroids, labels in map_in_threads(fit_member, range(CONSENSUS_MEMBERS), self.thread_count):
            positions += centroids[labels]
        return self.assign_cells(positions, self.fit_sample(positions[self.sample], 1), self.thread_count)


def _estimate_depth_axis(coordinates: np.ndarray, log_depths: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the unit vector along which cells move with depth within groups, or zeros if depth is constant there.

    A regression over all cells would also remove the differences between cell types of unequal depth.
    """
    residuals = log_depths - compute_centroids(log_depths[:, None], groups)[groups, 0]
    if np.abs(residuals).max() < 1e-9:
        return np.zeros(coordinates.shape[1], np.float32)
    axis = residuals @ coordinates
    return (axis / (np.linalg.norm(axis) or 1)).astype(np.float32)


def _merge_small_groups(coordinates: np.ndarray, groups: np.ndarray, min_group_count: int) -> np.ndarray:
    """Move the cells of groups below MIN_GROUP_SIZE to the nearest other group, and return consecutive labels."""
    sizes = np.bincount(groups)
    kept_count = max(np.sum(sizes >= MIN_GROUP_SIZE), min(min_group_count, np.count_nonzero(sizes)))
    kept_groups = np.sort(np.argsort(-sizes, kind="stable")[:kept_count])
    is_moved = ~np.isin(groups, kept_groups)
    labels = np.searchsorted(kept_groups, groups)
    if is_moved.any():
        centroids = compute_centroids(coordinates, groups)[kept_groups]
        labels[is_moved] = cdist(coordinates[is_moved], centroids).argmin(axis=1)
    return labels


def _build_tree(coordinates: np.ndarray, log_depths: np.ndarray, groups: np.ndarray, thread_count: int) -> np.ndarray:
    """Return the average linkage of the groups, with heights scaled such that merges up to 1 lie within a cluster."""
    sizes = np.bincount(groups).astype(np.float64)

    def compute_moments(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = coordinates[cells].astype(np.float64)
        return points.sum(axis=0), points.T @ points

    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes[:-1]).astype(int))
    sums, products = map(list, zip(*map_in_threads(compute_moments, members, thread_count), strict=True))
    centroids = np.array(sums) / sizes[:, None]
    radius = np.sqrt(np.cov(centroids.T, aweights=sizes, ddof=0).reshape(len(sums[0]), -1).trace())
    depth_differences = pdist(compute_centroids(log_depths[:, None], groups))
    tree = linkage(pdist(centroids) / (1 + DEPTH_DISCOUNT * depth_differences), "average")

    max_distance = radius * (MAX_CLUSTER_HEIGHT + SMALL_SAMPLE_HEIGHT / np.sqrt(len(groups)))
    counts, heights = list(sizes), [0.0] * len(sizes)
    for first, second, distance in zip(*tree[:, :2].T.astype(int), tree[:, 2], strict=True):
        for values in (counts, sums, products):
            values.append(values[first] + values[second])
        axis = sums[first] / counts[first] - sums[second] / counts[second]
        scatter = axis @ products[-1] @ axis - sum((sums[node] @ axis) ** 2 / counts[node] for node in (first, second))
        separation = axis @ axis / np.sqrt(max(scatter, 1e-30) / max(counts[-1] - 2, 1))
        height = min(distance / max_distance, separation / MIN_SEPARATION)
        # Strictly increasing heights make every cluster count attainable.
        heights.append(max(height, heights[first] + 1e-9, heights[second] + 1e-9))
    tree[:, 2] = heights[len(sizes) :]
    return tree
