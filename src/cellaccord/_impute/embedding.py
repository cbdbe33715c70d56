"""PCA of the distance matrix 1 - C, columns centered and scaled. Cells' coordinates are the loadings."""

from typing import NamedTuple

import numpy as np

from .correlation import Factor


class Embedding(NamedTuple):
    """Unit-norm loadings, cells x components, and each component's fraction of the variance."""

    loadings: np.ndarray
    variance_ratio: np.ndarray


def embed_correlation(correlation: np.ndarray) -> Embedding:
    """Embed exactly."""
    centered = correlation - correlation.mean(axis=0)
    scaled = centered * _invert_nonzero(np.linalg.norm(centered, axis=0))
    variances, vectors = np.linalg.eigh(scaled.T @ scaled)
    return Embedding(vectors[:, ::-1], np.maximum(variances[::-1], 0) / len(correlation))


def embed_factor(factor: Factor) -> Embedding:
    """Embed from C ~ F F', in time linear in the cells."""
    columns = factor.columns.astype(np.float64)
    cell_count = len(columns)
    centered = columns - columns.mean(axis=0)
    axis_variances, axes = np.linalg.eigh(centered.T @ centered)
    root = columns @ (axes * np.sqrt(np.maximum(axis_variances, 0)))  # root @ root.T is C's centered cross product

    # A column's norm also holds what F omits: the rest of its diagonal entry, and noise off the diagonal.
    diagonal_residuals = np.maximum(1 - np.sum(columns**2, axis=1), 1e-12)
    noise = cell_count * factor.residual_square * diagonal_residuals / diagonal_residuals.mean()
    root *= _invert_nonzero(np.sqrt(np.sum(root**2, axis=1) + diagonal_residuals**2 + noise))[:, None]

    variances, vectors = np.linalg.eigh(root.T @ root)
    variances = np.maximum(variances[::-1], 0)
    return Embedding(root @ (vectors[:, ::-1] * _invert_nonzero(np.sqrt(variances))), variances / cell_count)


def _invert_nonzero(values: np.ndarray) -> np.ndarray:
    return 1 / np.where(values > 1e-7, values, np.inf)
