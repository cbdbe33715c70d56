"""Coordinates of the cells in any number of components, from their weighted correlations."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._arrays.backend import Ranking
from .._execution import memory
from .correlation import Correlation, Factor
from .embedding import Embedding, embed_correlation, embed_factor
from .problem import ImputationProblem
from .ranks import Similarity

# The directions are fitted on a sample of this many cells.
EMBEDDING_SAMPLE_SIZE = 20_000
# Column counts are multiples of 16, which fill the SIMD registers. The last few columns converge least.
INITIAL_COLUMN_COUNT, SPARE_COLUMN_COUNT, MAX_COLUMN_COUNT = 48, 8, 384


class CellSpace(NamedTuple):
    """The cells that vary over the weighted genes, and their coordinates."""

    cell_indices: np.ndarray
    factor: Factor
    embedding: Embedding


@dataclass(frozen=True, eq=False)
class Embedder:
    """Keeps the standardized cells, so that a strategy can ask for more components. `exact` uses the full matrix."""

    problem: ImputationProblem
    similarity: Similarity
    exact: bool

    @classmethod
    def from_weights(cls, problem: ImputationProblem, weights: np.ndarray, ranking: Ranking) -> Self:
        """Compare the cells on the genes in `problem.gene_mask`, with `weights` of any sum."""
        weights = weights * problem.gene_mask
        similarity = Similarity(problem.scale, weights / (weights.sum() or 1), problem.gene_mask, ranking)
        return cls(problem, similarity, problem.config.exact)

    @cached_property
    def correlation(self) -> Correlation:
        """The standardized sample."""
        problem = self.problem
        sample_size = problem.rows.shape[0] if self.exact else EMBEDDING_SAMPLE_SIZE
        return Correlation.from_rows(
            problem.rows, self.similarity, sample_size, problem.config.rng, problem.thread_count
        )

    @cached_property
    def _exact_correlation(self) -> tuple[np.ndarray, np.ndarray]:
        matrix = self.correlation.compute_matrix()
        cell_indices = np.flatnonzero(np.diag(matrix) > 0.5)
        return cell_indices, matrix[np.ix_(cell_indices, cell_indices)]

    def compute_factor(self, column_count: int) -> tuple[np.ndarray, Factor]:
        """Return the cells that vary over the weighted genes, and their factor with `column_count` columns."""
        if self.exact:
            cell_indices, matrix = self._exact_correlation
            return cell_indices, Factor.from_matrix(matrix, column_count)
        check_embedding_memory(self.problem.rows.shape, column_count, exact=False)
        factor = self.correlation.compute_factor(column_count, self.problem.create_rng(1))
        cell_indices = np.flatnonzero(factor.columns.any(axis=1))
        has_all_cells = len(cell_indices) == len(factor.columns)
        return cell_indices, factor if has_all_cells else factor._replace(columns=factor.columns[cell_indices])

    def embed_cells(self, column_count: int) -> CellSpace:
        """Return a factor with `column_count` columns, and the embedding of the published method."""
        cell_indices, factor = self.compute_factor(column_count)
        embedding = embed_correlation(self._exact_correlation[1]) if self.exact else embed_factor(factor)
        return CellSpace(cell_indices, factor, embedding)


def check_embedding_memory(shape: tuple[int, int], column_count: int, *, exact: bool) -> None:
    """Raise MemoryError unless six working copies in float64 fit."""
    if exact:
        memory.check_available_memory(
            48 * shape[0] ** 2, f"The exact embedding of {shape[0]:,} cells", "Pass exact=False."
        )
        return
    column_count = min(column_count, *shape)
    memory.check_available_memory(
        48 * sum(shape) * column_count,
        f"Embedding {shape[0]:,} cells in {column_count} components",
        "Impute the samples one by one.",
    )


def compute_column_count(component_count: int) -> int:
    """Return the number of columns with which `component_count` components converge."""
    return max(INITIAL_COLUMN_COUNT, -(-(component_count + SPARE_COLUMN_COUNT) // 16) * 16)
