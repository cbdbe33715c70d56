"""The ensemble of clusterings, and the interface of a strategy that builds it."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from .config import ImputationConfig
from .problem import ImputationProblem


class Ensemble(NamedTuple):
    """Labels as cells x clusterings, with -1 for a cell that cannot be compared with others."""

    labels: np.ndarray
    cluster_count: int
    component_counts: list[int]

    @classmethod
    def from_single_cluster(cls, problem: ImputationProblem) -> Self:
        """Return one clustering that joins all cells that are not empty."""
        return cls(np.where(problem.statistics.observed_counts > 0, 0, -1)[:, None], 1, [])


class EnsembleStrategy(ABC):
    """A way to cluster the cells several times."""

    @abstractmethod
    def build_ensemble(self, problem: ImputationProblem) -> Ensemble:
        """Return the ensemble, and call `problem.report_step` once after embedding the cells."""

    @abstractmethod
    def check_memory(self, shape: tuple[int, int], config: ImputationConfig) -> None:
        """Raise MemoryError if the embedding of a matrix cannot fit, before any of its values is read."""
