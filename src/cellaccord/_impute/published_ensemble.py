"""The ensembles of the paper and of the R package: one k-means for each of several numbers of components."""

from abc import abstractmethod
from math import ceil, floor
from typing import ClassVar, override

import numpy as np

from .._arrays.backend import Ranking
from .._execution.threads import map_in_threads
from .config import ImputationConfig
from .embedder import (
    EMBEDDING_SAMPLE_SIZE,
    INITIAL_COLUMN_COUNT,
    MAX_COLUMN_COUNT,
    CellSpace,
    Embedder,
    check_embedding_memory,
    compute_column_count,
)
from .ensemble import Ensemble, EnsembleStrategy
from .kmeans import run_kmeans
from .problem import ImputationProblem
from .signal import count_tracy_widom_eigenvalues


class PublishedEnsemble(EnsembleStrategy):
    """The steps that the paper and the R package share."""

    spearman_ranking: ClassVar[Ranking]

    @abstractmethod
    def select_components(self, embedder: Embedder) -> tuple[CellSpace, list[int]]:
        """Return the coordinates, and the number of components of each clustering."""

    @override
    def check_memory(self, shape: tuple[int, int], config: ImputationConfig) -> None:
        check_embedding_memory(shape, INITIAL_COLUMN_COUNT, exact=config.exact)

    @override
    def build_ensemble(self, problem: ImputationProblem) -> Ensemble:
        config = problem.config
        ranking = self.spearman_ranking if config.metric == "spearman" else "none"
        embedder = Embedder.from_weights(problem, problem.gene_statistics.variances, ranking)
        if config.n_clusters == 1 or embedder.correlation.is_empty:
            return Ensemble.from_single_cluster(problem)
        cluster_count = config.n_clusters or _estimate_cluster_count(problem)
        space, component_counts = self.select_components(embedder)
        loadings = space.embedding.loadings
        cluster_count = min(cluster_count, len(loadings))
        component_counts = [min(count, loadings.shape[1]) for count in component_counts]
        problem.report_step()
        sample_size = len(loadings) if config.exact else max(EMBEDDING_SAMPLE_SIZE, 20 * cluster_count)

        def cluster_cells(index: int) -> np.ndarray:
            if cluster_count == 1:
                return np.zeros(len(loadings), np.int32)
            points, rng = loadings[:, : component_counts[index]], problem.create_rng(3, index)
            return run_kmeans(points, cluster_count, start_count=config.n_starts, rng=rng, sample_size=sample_size)

        labels = np.full((problem.rows.shape[0], len(component_counts)), -1, np.int32)
        clusterings = map_in_threads(cluster_cells, range(len(component_counts)), problem.thread_count)
        labels[space.cell_indices] = np.column_stack(list(clusterings))
        return Ensemble(labels, cluster_count, component_counts)


class PaperEnsemble(PublishedEnsemble):
    """Weighted ranks, and components chosen by their variance."""

    spearman_ranking = "weighted"

    @override
    def select_components(self, embedder: Embedder) -> tuple[CellSpace, list[int]]:
        column_count, limits = INITIAL_COLUMN_COUNT, embedder.problem.config.variance_limits
        while True:
            space = embedder.embed_cells(column_count)
            counts = select_counts_by_variance(space.embedding.variance_ratio, len(space.cell_indices), limits)
            if embedder.exact or compute_column_count(counts[-1]) <= column_count or column_count >= MAX_COLUMN_COUNT:
                return space, counts
            column_count *= 2


class BioconductorEnsemble(PublishedEnsemble):
    """Plain ranks, and components chosen by the number of cells, as in the R package 1.9."""

    spearman_ranking = "plain"

    @override
    def select_components(self, embedder: Embedder) -> tuple[CellSpace, list[int]]:
        counts = select_counts_by_cell_count(embedder.problem.nonempty_cell_count)
        return embedder.embed_cells(compute_column_count(counts[-1])), counts


def select_counts_by_variance(variance_ratio: np.ndarray, cell_count: int, limits: tuple[float, ...]) -> list[int]:
    """Apply the paper's rule. A limit that no component reaches selects the last component."""
    if cell_count < 500:
        first, last = floor(4 * cell_count / 100), ceil(7 * cell_count / 100)
    else:
        first, last = (min(int(np.sum(variance_ratio > limit)) + 1, len(variance_ratio)) for limit in limits)
    first = max(first, 1)
    return list(range(first, last + 1, max(ceil((last - first) / 14), 1)))


def select_counts_by_cell_count(cell_count: int) -> list[int]:
    """Apply the rule of the R package 1.9."""
    last = ceil(8 * min(cell_count, 2000) / 100)
    first = ceil(last / 2)
    return list(range(first, last + 1, max(ceil((last - first) / 8), 1)))[:8]


def _estimate_cluster_count(problem: ImputationProblem) -> int:
    """Count the eigenvalues of the unweighted Pearson correlation above the Tracy-Widom bound."""
    embedder = Embedder.from_weights(problem, np.ones(len(problem.gene_mask)), "none")
    column_count = MAX_COLUMN_COUNT if embedder.exact else INITIAL_COLUMN_COUNT
    while True:
        columns = embedder.embed_cells(column_count).factor.columns.astype(np.float64)
        eigenvalues = np.linalg.eigvalsh(columns.T @ columns)
        count = count_tracy_widom_eigenvalues(eigenvalues, len(columns), int(problem.gene_mask.sum()))
        if compute_column_count(count) <= column_count or column_count >= MAX_COLUMN_COUNT:
            return max(count, 1)
        column_count *= 2
