"""Hartigan's k-means. On unit-norm loadings it finds better optima than Lloyd's algorithm."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from .._execution.kernels import compile_simd_kernel

MAX_SWEEPS = 50
INDEPENDENT_START_COUNT = 3
# With `sample_size`, the sweeps over all cells only refine the boundaries.
REFINEMENT_SWEEPS = 3


def run_kmeans(
    points: np.ndarray,
    cluster_count: int,
    *,
    start_count: int,
    rng: np.random.Generator,
    local_search: bool = False,
    sample_size: int | None = None,
) -> np.ndarray:
    """Return the labels of the best start.

    Starts are random cells. With `local_search`, a few come from k-means++ and the rest move one center of the best
    so far, which finds small clusters much sooner than new starts. With `sample_size`, the starts run on
    that many cells, and only the best one on all.
    """
    points = np.ascontiguousarray(points, dtype=np.float32)
    is_sampled = sample_size is not None and len(points) > sample_size
    sample = points[rng.choice(len(points), sample_size, replace=False)] if is_sampled else points
    best = (np.inf, np.empty(0), np.empty(0))
    for start in range(start_count):
        if not local_search:
            centers = sample[rng.choice(len(sample), cluster_count, replace=False)]
        elif start < INDEPENDENT_START_COUNT:
            centers = sample[_select_seeds(sample, rng.random((cluster_count, 2 + int(np.log(cluster_count)))))]
        else:
            centers = _relocate_center(sample, best[1], best[2], rng)
        result = _run_hartigan(sample, centers, MAX_SWEEPS)
        if result[0] < best[0]:
            best = result
    return _run_hartigan(points, best[2], REFINEMENT_SWEEPS)[1] if is_sampled else best[1]


def _relocate_center(
    points: np.ndarray, labels: np.ndarray, centers: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Add a center where points are poorly fitted, then join the two clusters that are cheapest to join."""
    cumulative_errors = np.cumsum(np.square(points - centers[labels]).sum(axis=1) ** 2, dtype=np.float64)
    added = points[np.searchsorted(cumulative_errors, rng.random() * cumulative_errors[-1])]
    _, labels, centers = _run_hartigan(points, np.vstack([centers, added]), REFINEMENT_SWEEPS)
    sizes = np.bincount(labels, minlength=len(centers)) + 1e-9
    costs = squareform(pdist(centers, "sqeuclidean")) / np.add.outer(1 / sizes, 1 / sizes)
    np.fill_diagonal(costs, np.inf)
    pair = list(np.unravel_index(costs.argmin(), costs.shape))
    centers[pair[0]] = np.average(centers[pair], axis=0, weights=sizes[pair])
    return np.delete(centers, pair[1], axis=0)


def compute_centroids(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the mean of each label from 0 up; zeros for an unused one."""
    sums = np.column_stack([np.bincount(labels, axis) for axis in points.T])
    return sums / np.maximum(np.bincount(labels), 1)[:, None]


@compile_simd_kernel
def _compute_squared_distance(points: np.ndarray, row: int, centers: np.ndarray, center: int) -> float:
    total = np.float32(0)
    for axis in range(points.shape[1]):
        difference = points[row, axis] - centers[center, axis]
        total += difference * difference
    return total  # type: ignore[return-value]


@compile_simd_kernel
def _select_seeds(points: np.ndarray, random_values: np.ndarray) -> np.ndarray:
    """Greedy k-means++: sample a few candidates for each seed, and keep the one that covers the points best."""
    seeds = np.empty(len(random_values), np.int64)
    nearest, candidate_distances, best_distances = np.ones(len(points)), np.empty(len(points)), np.empty(len(points))
    potential = float(len(points))
    for index in range(len(random_values)):
        min_cost = 1e300
        for random_value in random_values[index, : random_values.shape[1] if index else 1]:
            seed, remaining = 0, random_value * potential
            while seed < len(points) - 1 and remaining >= nearest[seed]:
                remaining -= nearest[seed]
                seed += 1
            total = 0.0
            for row in range(len(points)):
                distance = _compute_squared_distance(points, row, points, seed)
                candidate_distances[row] = min(nearest[row], distance) if index else distance
                total += candidate_distances[row]
            if total < min_cost:
                min_cost, seeds[index], best_distances, candidate_distances = (
                    total,
                    seed,
                    candidate_distances,
                    best_distances,
                )
        nearest, best_distances, potential = best_distances, nearest, min_cost
    return seeds


@compile_simd_kernel
def _run_hartigan(points: np.ndarray, start: np.ndarray, max_sweeps: int) -> tuple[float, np.ndarray, np.ndarray]:
    """Move one point at a time while that lowers the sum of squares; return that sum, the labels and centers."""
    point_count, axis_count = points.shape
    cluster_count = len(start)
    labels = np.zeros(point_count, np.int32)
    sizes = np.zeros(cluster_count)
    sums = np.zeros((cluster_count, axis_count))
    for row in range(point_count):
        nearest = np.float32(3e38)
        for cluster in range(cluster_count):
            distance = _compute_squared_distance(points, row, start, cluster)
            if distance < nearest:
                nearest, labels[row] = distance, cluster
        sizes[labels[row]] += 1
        for axis in range(axis_count):
            sums[labels[row], axis] += points[row, axis]
    centers = start.copy()
    join_factors = np.empty(cluster_count, np.float32)  # joining moves the center closer, which discounts the distance
    for cluster in range(cluster_count):
        join_factors[cluster] = sizes[cluster] / (sizes[cluster] + 1)
        if sizes[cluster]:
            for axis in range(axis_count):
                centers[cluster, axis] = sums[cluster, axis] / sizes[cluster]

    # A point need not be compared again with a cluster if neither that nor its own has changed since.
    changed_at = np.zeros(cluster_count, np.int64)
    last_move = 0
    for step in range(max_sweeps * point_count):
        if step - last_move > point_count:
            break
        row = step % point_count
        current = best = labels[row] + 0  # widened to the type of a loop index
        if sizes[current] == 1:
            continue
        has_current_changed = changed_at[current] >= step - point_count
        min_cost = np.float32(
            _compute_squared_distance(points, row, centers, current) * sizes[current] / (sizes[current] - 1) * 0.999999
        )
        for cluster in range(cluster_count):
            if cluster != current and (has_current_changed or changed_at[cluster] >= step - point_count):
                cost = _compute_squared_distance(points, row, centers, cluster) * join_factors[cluster]
                if cost < min_cost:
                    min_cost, best = cost, cluster
        if best != current:
            labels[row] = best
            last_move = step
            for cluster, sign in ((current, -1.0), (best, 1.0)):
                sizes[cluster] += sign
                join_factors[cluster] = sizes[cluster] / (sizes[cluster] + 1)
                changed_at[cluster] = step
                for axis in range(axis_count):
                    sums[cluster, axis] += sign * points[row, axis]
                    centers[cluster, axis] = sums[cluster, axis] / sizes[cluster]

    total = 0.0
    for row in range(point_count):
        total += _compute_squared_distance(points, row, centers, labels[row])
    return total, labels, centers
