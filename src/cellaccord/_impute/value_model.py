"""The interface of a value model, which decides which zeros are imputed and with what."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._arrays.backend import get_backend
from .._arrays.views import TransformedRows
from .._execution.threads import map_in_threads
from .block_imputer import BlockImputer
from .consensus import Consensus
from .moments import GroupMoments
from .problem import ImputationProblem

# The entries of a groups x genes table per pass over the matrix, and per task within a pass.
ENTRIES_PER_PASS, ENTRIES_PER_TASK = 16_000_000, 500_000


class FittedValues(NamedTuple):
    """The function that imputes any block of rows, and the number of entries that it imputes in each gene."""

    impute_block: BlockImputer
    imputed_counts: np.ndarray


class ValueModel(ABC):
    """A rule from the consensus of an ensemble to imputed values."""

    # Whether a cell's values can depend on the cells of other batches.
    pools_batches: ClassVar[bool] = False

    @abstractmethod
    def fit_values(
        self, problem: ImputationProblem, labels: np.ndarray, consensus: Consensus, dtype: np.dtype
    ) -> FittedValues:
        """Return an imputer whose blocks have `dtype`. `consensus` is that of `labels` within each batch."""


@dataclass(frozen=True, eq=False)
class GroupedMatrix:
    """The matrix, reduced to the moments of groups of cells. A cell of group -1 is neither counted nor imputed."""

    problem: ImputationProblem
    group_indices: np.ndarray
    group_count: int

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of cells in each group, as floats."""
        return np.bincount(self.group_indices[self.group_indices >= 0], minlength=self.group_count).astype(np.float64)

    def iterate_moments(self) -> Iterator[GroupMoments]:
        """Yield the moments of consecutive ranges of genes."""
        problem, gene_count = self.problem, self.problem.rows.shape[1]
        rows, backend = TransformedRows(problem.rows, problem.scale.apply_log), get_backend(problem.rows.device)
        pass_size, task_size = (
            max(entries // max(self.group_count, 1), 1) for entries in (ENTRIES_PER_PASS, ENTRIES_PER_TASK)
        )
        for first in range(0, gene_count, pass_size):
            genes = range(first, min(first + pass_size, gene_count))
            moments = backend.sum_group_moments(rows, self.group_indices, self.group_count, genes, problem.thread_count)
            for start in range(0, len(genes), task_size):
                yield GroupMoments(*np.moveaxis(moments[:, start : start + task_size], 2, 0))

    def fit_values(self, compute_values: Callable[[GroupMoments], np.ndarray], dtype: np.dtype) -> FittedValues:
        """Apply `compute_values`, which returns groups x genes on the working scale, with 0 where zeros stay."""
        scale = self.problem.scale

        def compute_task(moments: GroupMoments) -> tuple[sp.csr_matrix, np.ndarray]:
            values = scale.invert_log(compute_values(moments))
            return sp.csr_matrix(values), np.sum(
                (self.sizes[:, None] - moments.detection_counts) * (values > 0), axis=0
            )

        tables, imputed_counts = zip(
            *map_in_threads(compute_task, self.iterate_moments(), self.problem.thread_count), strict=True
        )
        values = sp.hstack(tables, format="csr")
        values.resize(self.group_count + 1, self.problem.rows.shape[1])
        return FittedValues(
            BlockImputer(scale, self.group_indices, values, dtype), np.concatenate(imputed_counts).astype(np.int64)
        )
