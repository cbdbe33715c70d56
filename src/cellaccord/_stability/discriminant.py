"""Cross-fitted linear discriminants: each cell is projected on an axis that was fitted without it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

FOLD_COUNT = 5
MIN_SHRINKAGE = 0.1
# A smaller cluster has no axis.
MIN_FIT_CELLS = 3


@dataclass(frozen=True, eq=False)
class FoldMoments:
    """The count, sum and sum of outer products of each fold of a cluster. Point i belongs to fold i % FOLD_COUNT."""

    counts: np.ndarray
    sums: np.ndarray
    products: np.ndarray

    @classmethod
    def from_points(cls, points: np.ndarray) -> Self:
        """Summarize the float64 coordinates of one cluster."""
        folds = [points[fold::FOLD_COUNT] for fold in range(FOLD_COUNT)]
        return cls(
            np.array([len(fold) for fold in folds]),
            np.array([fold.sum(axis=0) for fold in folds]),
            np.array([fold.T @ fold for fold in folds]),
        )

    def __add__(self, other: Self) -> Self:
        """Return the moments of the union of two clusters."""
        return type(self)(self.counts + other.counts, self.sums + other.sums, self.products + other.products)

    @cached_property
    def training_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """For each fold, the mean and the scatter matrix of the points in all other folds."""
        counts, sums = self.counts.sum() - self.counts, self.sums.sum(axis=0) - self.sums
        means = sums / counts[:, None]
        return means, self.products.sum(axis=0) - self.products - sums[:, :, None] * means[:, None, :]


@dataclass(frozen=True, eq=False)
class Discriminant:
    """One affine map per fold, which sends the training means of two clusters to 0 and 1."""

    axes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def fit(cls, first: FoldMoments, second: FoldMoments) -> Self:
        """Fit Fisher's discriminant, with the pooled covariance shrunk towards a multiple of the identity."""
        first_means, first_scatter = first.training_statistics
        second_means, second_scatter = second.training_statistics
        differences, scatter = second_means - first_means, first_scatter + second_scatter
        dimension_count = differences.shape[1]
        shrinkage = max(MIN_SHRINKAGE, dimension_count / (dimension_count + first.counts.sum() + second.counts.sum()))
        # The second term keeps the matrix regular if all points of each cluster are identical.
        ridge = shrinkage * np.einsum("fii->f", scatter) / dimension_count + 1e-6 * np.sum(differences**2, axis=1)
        scatter *= 1 - shrinkage
        np.einsum("fii->fi", scatter)[:] += np.maximum(ridge, 1e-12)[:, None]
        axes = np.linalg.solve(scatter, differences[:, :, None])[:, :, 0]
        axes /= np.maximum(np.sum(axes * differences, axis=1, keepdims=True), 1e-30)
        return cls(axes, np.vecdot(axes, first_means))

    def project_points(self, points: np.ndarray) -> np.ndarray:
        """Return the position of each point under the map of its fold."""
        positions = np.empty(len(points))
        for fold in range(FOLD_COUNT):
            positions[fold::FOLD_COUNT] = points[fold::FOLD_COUNT] @ self.axes[fold] - self.offsets[fold]
        return positions

    def project_moments(self, moments: FoldMoments) -> tuple[float, float]:
        """Return the mean of a cluster's positions, and the sum of their squared deviations from it."""
        sums = np.vecdot(self.axes, moments.sums)
        squares = np.vecdot(self.axes, np.matvec(moments.products, self.axes))
        squares += self.offsets * (moments.counts * self.offsets - 2 * sums)
        mean = np.sum(sums - moments.counts * self.offsets) / moments.counts.sum()
        return mean, squares.sum() - moments.counts.sum() * mean**2


def compute_distance(first: FoldMoments, second: FoldMoments) -> float:
    """Return the difference of two clusters' mean positions, in pooled standard deviations; 0 if one is too small.

    The two halves of a normal distribution have the distance 2.65, and those of a uniform distribution 3.46.
    """
    counts = first.counts.sum(), second.counts.sum()
    if min(counts) < MIN_FIT_CELLS:
        return 0.0
    discriminant = Discriminant.fit(first, second)
    (first_mean, first_squares), (second_mean, second_squares) = map(discriminant.project_moments, (first, second))
    variance = max((first_squares + second_squares) / sum(counts), 1e-12)
    return max(float((second_mean - first_mean) / np.sqrt(variance)), 0.0)


def list_cluster_members(codes: np.ndarray) -> list[np.ndarray]:
    """Return the ascending cell indices of each code from 0 to the largest."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes + 1)))[1:-1]
