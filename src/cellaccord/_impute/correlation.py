"""The cells' correlation matrix Z Z': in full for a few cells, else as a low-rank factor F with Z Z' ~ F F'."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from .._arrays.backend import get_backend
from .._arrays.blocks import Block, Rows
from .._arrays.sampling import permute_indices
from .._execution.threads import map_in_threads
from .ranks import Similarity

ITERATION_COUNT = 4
PROBE_COUNT = 4


class Factor(NamedTuple):
    """F, and the mean squared correlation between two cells in the part that F omits."""

    columns: np.ndarray
    residual_square: float

    @classmethod
    def from_matrix(cls, correlation: np.ndarray, column_count: int) -> Factor:
        """Truncate the exact matrix."""
        values, vectors = np.linalg.eigh(correlation)
        columns = (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, :column_count]
        residual = correlation - columns @ columns.T
        np.fill_diagonal(residual, 0)
        return cls(columns, float(np.mean(residual**2)))


@dataclass(frozen=True)
class Correlation:
    """Standardized rows of a sample of cells, held in memory. Directions are fitted on it, then applied to all."""

    rows: Rows
    similarity: Similarity
    sample: list[Block]
    thread_count: int

    @classmethod
    def from_rows(
        cls, rows: Rows, similarity: Similarity, sample_size: int, seed: int, thread_count: int
    ) -> Correlation:
        """Sample and standardize the cells."""
        cell_count, gene_count = rows.shape
        if cell_count <= sample_size:
            return cls(rows, similarity, list(rows.map(similarity.standardize_block)), thread_count)
        is_sampled = permute_indices(cell_count, seed) < sample_size

        def standardize_sample(block: Block) -> scipy.sparse.csr_matrix:
            return similarity.standardize_block(block.select_cells(is_sampled)).to_csr(gene_count)[
                is_sampled[block.rows]
            ]

        matrix = scipy.sparse.vstack(list(rows.map(standardize_sample)), format="csr")
        sample = get_backend(rows.device).create_rows(matrix, thread_count)
        return cls(rows, similarity, list(sample.map(lambda block: block)), thread_count)

    @property
    def is_empty(self) -> bool:
        """Whether no cell varies over the weighted genes."""
        return not any(block.values.any() for block in self.sample)

    def compute_matrix(self) -> np.ndarray:
        """Return the exact matrix. A cell with no variation has a row of zeros."""
        cell_count, gene_count = self.rows.shape
        by_gene = scipy.sparse.vstack([block.to_csr(gene_count) for block in self.sample]).tocsc().astype(np.float64)

        def compute_gram(start: int) -> np.ndarray:
            gene_block = by_gene[:, start : start + 2048].toarray()
            return gene_block @ gene_block.T

        means = by_gene @ self.similarity.root_weights
        products = sum(
            map_in_threads(compute_gram, range(0, gene_count, 2048), self.thread_count),
            np.zeros((cell_count, cell_count)),
        )
        return products - np.outer(means, means)

    def compute_factor(self, column_count: int, rng: np.random.Generator) -> Factor:
        """Find the leading `column_count` directions by subspace iteration. A cell with no variation gets zeros."""
        cell_count, gene_count = self.rows.shape
        column_count = min(column_count, gene_count)
        root_weights = self.similarity.root_weights.astype(np.float32)
        is_nonempty = np.concatenate([np.diff(block.indptr) > 0 for block in self.sample])
        nonempty_count = int(is_nonempty.sum())

        def remove_mean(matrix: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(matrix - np.outer(root_weights, root_weights @ matrix))

        def sum_blocks(function: partial[np.ndarray]) -> np.ndarray:
            return remove_mean(sum(map_in_threads(function, self.sample, self.thread_count), np.zeros((), np.float32)))

        def combine_random_cells(combination_count: int) -> np.ndarray:
            coefficients = np.zeros((len(is_nonempty), combination_count), np.float32)
            coefficients[is_nonempty] = rng.standard_normal((nonempty_count, combination_count), np.float32)
            return sum_blocks(partial(_combine_cells, coefficients=coefficients, gene_count=gene_count))

        # Random combinations of cells save half an iteration over random vectors of genes.
        basis = combine_random_cells(column_count)
        for _ in range(ITERATION_COUNT):
            basis = sum_blocks(partial(_multiply_by_gram, basis=remove_mean(_orthonormalize_columns(basis))))
        basis = remove_mean(_orthonormalize_columns(basis))

        # Random probes of the omitted directions measure the residual.
        probes = combine_random_cells(PROBE_COUNT)
        probes -= basis @ (basis.T @ probes)
        directions = np.hstack([basis, probes])
        if cell_count == len(is_nonempty):
            projections: Iterator[np.ndarray] = map_in_threads(
                lambda block: block.backend.project_rows(block, directions), self.sample, self.thread_count
            )
        else:
            projections = self.rows.map(partial(_standardize_and_project, similarity=self.similarity, basis=directions))
        columns, probed = np.hsplit(np.vstack(list(projections)), [column_count])
        squared_norms = np.einsum("ij,ij->i", columns, columns, dtype=np.float64)
        is_varying = squared_norms > 0
        diagonal_residual = np.mean((1 - squared_norms[is_varying]) ** 2) * nonempty_count / is_varying.sum()
        probed_square = np.mean(np.square(probed[is_varying], dtype=np.float64))
        return Factor(columns, max(probed_square - diagonal_residual, 0) / nonempty_count)


def _orthonormalize_columns(matrix: np.ndarray) -> np.ndarray:
    return scipy.linalg.qr(matrix, mode="economic", check_finite=False)[0]


def _standardize_and_project(block: Block, similarity: Similarity, basis: np.ndarray) -> np.ndarray:
    return block.backend.project_rows(similarity.standardize_block(block), basis)


def _combine_cells(block: Block, coefficients: np.ndarray, gene_count: int) -> np.ndarray:
    return block.backend.project_transposed(block, coefficients[block.rows], gene_count)


def _multiply_by_gram(block: Block, basis: np.ndarray) -> np.ndarray:
    return block.backend.project_transposed(block, block.backend.project_rows(block, basis), len(basis))
