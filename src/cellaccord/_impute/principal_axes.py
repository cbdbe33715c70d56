"""The rotation of a tall, narrow matrix onto its principal axes."""

from typing import NamedTuple

import numpy as np

from .._execution.threads import map_in_threads

CELLS_PER_TASK = 4096


class PrincipalComponents(NamedTuple):
    """Coordinates in float32, the descending variances of their columns, and the mean that was subtracted."""

    coordinates: np.ndarray
    variances: np.ndarray
    center: np.ndarray


def rotate_to_principal_axes(points: np.ndarray, thread_count: int) -> PrincipalComponents:
    """Center and rotate `points`. Only a few rows at a time are in double precision."""
    row_ranges = [slice(start, start + CELLS_PER_TASK) for start in range(0, len(points), CELLS_PER_TASK)]
    center = sum(map_in_threads(lambda rows: points[rows].sum(axis=0, dtype=np.float64), row_ranges, thread_count))
    center = np.divide(center, len(points))

    def compute_scatter(rows: slice) -> np.ndarray:
        centered = points[rows] - center
        return centered.T @ centered

    eigenvalues, axes = np.linalg.eigh(sum(map_in_threads(compute_scatter, row_ranges, thread_count)))
    coordinates = np.empty(points.shape, np.float32)

    def rotate_rows(rows: slice) -> None:
        coordinates[rows] = (points[rows] - center) @ axes[:, ::-1]

    list(map_in_threads(rotate_rows, row_ranges, thread_count))
    return PrincipalComponents(coordinates, np.maximum(eigenvalues[::-1], 0) / len(points), center)
