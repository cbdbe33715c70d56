"""Coordinates without cluster structure."""

from typing import Any

import numpy as np

from .._execution.threads import limit_library_threads


def sample_gaussian_null(points: Any, rng: np.random.Generator) -> np.ndarray:
    """Sample one normal population with the cell count, mean and covariance of `points`."""
    points = np.asarray(points.toarray() if hasattr(points, "toarray") else points, np.float64)
    mean = points.mean(axis=0)
    with limit_library_threads():
        _, singular_values, axes = np.linalg.svd(points - mean, full_matrices=False)
        scores = rng.standard_normal((len(points), len(axes))) * singular_values / np.sqrt(len(points))
        return (mean + scores @ axes).astype(np.float32)
