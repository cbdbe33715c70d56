"""The published value model. The cells of one group that lack a gene share one vote and one value."""

from typing import override

import numpy as np
import scipy.sparse as sp

from .config import Solver
from .consensus import Consensus
from .moments import GroupMoments
from .problem import ImputationProblem
from .value_model import FittedValues, GroupedMatrix, ValueModel

TOLERANCE = 1e-7


class ConsensusVote(ValueModel):
    """A zero is imputed if most of its cell's consensus weight is on cells that detect the gene."""

    @override
    def fit_values(
        self, problem: ImputationProblem, labels: np.ndarray, consensus: Consensus, dtype: np.dtype
    ) -> FittedValues:
        matrix = GroupedMatrix(problem, consensus.groups.group_indices, len(consensus.groups.sizes))
        sizes, solver = matrix.sizes[:, None], problem.config.solver
        return matrix.fit_values(
            lambda moments: compute_dropout_values(moments, sizes, consensus.agreement, solver), dtype
        )


def compute_dropout_values(
    moments: GroupMoments, sizes: np.ndarray, agreement: sp.csr_matrix, solver: Solver
) -> np.ndarray:
    """Return groups x genes: the value that a zero is filled with, or 0 where it stays.

    `sizes` is a column, or a table like those of `moments`. All terms of the vote are integers, so ties are exact.
    """
    weights = agreement.astype(np.float64)
    self_weights = weights.diagonal()[:, None]
    total_weights = np.broadcast_to(weights @ sizes - self_weights, moments.sums.shape)  # a cell has no vote on itself
    detected_weights = weights @ moments.detection_counts
    zero_counts = sizes - moments.detection_counts
    is_dropout = (2 * detected_weights > total_weights) & (zero_counts > 0)

    values = np.zeros(is_dropout.shape, np.float32)
    genes = np.flatnonzero(is_dropout.any(axis=0))
    is_dropout, zero_counts = is_dropout[:, genes], zero_counts[:, genes]
    observed_sums = weights @ moments.sums[:, genes]
    if solver == "mean":
        values[:, genes] = np.divide(
            observed_sums, detected_weights[:, genes], out=np.zeros_like(observed_sums), where=is_dropout
        )
        return values

    # x = W x, with each group's own dropouts moved to the left side. A dropout has most of its weight on
    # observed values, so each step more than halves the error.
    other_weights = weights - sp.diags(self_weights[:, 0])
    inverse = np.divide(
        1,
        total_weights[:, genes] - self_weights * (zero_counts - 1),
        out=np.zeros_like(observed_sums),
        where=is_dropout,
    )
    solution, change = observed_sums * inverse, np.inf
    while change > TOLERANCE:
        previous, solution = solution, (observed_sums + other_weights @ (zero_counts * solution)) * inverse
        change = np.abs(solution - previous).max(initial=0)
    values[:, genes] = solution
    return values
