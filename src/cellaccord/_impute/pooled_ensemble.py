"""The default flavor's ensemble: an embedding of the weighted correlations, clustered at several resolutions."""

from typing import override

import numpy as np

from .config import ImputationConfig
from .embedder import INITIAL_COLUMN_COUNT, Embedder, check_embedding_memory
from .ensemble import Ensemble, EnsembleStrategy
from .gene_weights import compute_excess_variance_weights
from .hierarchy import build_hierarchy, compute_effective_rank
from .principal_axes import rotate_to_principal_axes
from .problem import ImputationProblem
from .ranks import Similarity
from .signal import compute_noise_edge, count_signal_components

# The fine groups use sqrt(cells) components, as more of them let noise misplace the cells of small data sets.
MIN_GROUP_COMPONENTS, MAX_COMPONENT_COUNT = 16, 192
# The tree uses a multiple of the signal count, which is conservative because the noise edge includes the signal.
TREE_COMPONENT_FACTOR, MIN_TREE_COMPONENTS = 4, 8
# A smaller total variance of the standardized cells is rounding error.
MIN_TOTAL_VARIANCE = 1e-4
# Many equally distinct types give a flat spectrum that holds much of the variance. The embedding is then widened.
MIN_FLAT_RANK_FRACTION, MIN_FLAT_VARIANCE_FRACTION = 0.7, 0.3


class PooledEnsemble(EnsembleStrategy):
    """Nested clusterings, of which the middle one has `n_clusters` clusters."""

    @override
    def check_memory(self, shape: tuple[int, int], config: ImputationConfig) -> None:
        check_embedding_memory(shape, INITIAL_COLUMN_COUNT, exact=config.exact)

    @override
    def build_ensemble(self, problem: ImputationProblem) -> Ensemble:
        config = problem.config
        weights = compute_excess_variance_weights(problem.gene_statistics, problem.gene_mask)
        if not weights.any():
            return Ensemble.from_single_cluster(problem)
        similarity = Similarity(
            problem.scale, weights / weights.sum(), weights > 0, "weighted" if config.metric == "spearman" else "none"
        )
        embedder = Embedder(problem, similarity, config.exact)
        if embedder.correlation.is_empty:
            return Ensemble.from_single_cluster(problem)
        cell_indices, coordinates, signal_count = _embed_signal(embedder)
        cluster_count = config.n_clusters and min(config.n_clusters, len(cell_indices))
        problem.report_step()
        hierarchy = build_hierarchy(
            coordinates,
            np.log(problem.statistics.observed_counts[cell_indices]),
            cluster_count or (None if signal_count else 1),
            tree_component_count=max(TREE_COMPONENT_FACTOR * signal_count, MIN_TREE_COMPONENTS),
            start_count=config.n_starts,
            exact=config.exact,
            seed=config.rng,
            thread_count=problem.thread_count,
            device=problem.rows.device,
        )
        labels = np.full((problem.rows.shape[0], hierarchy.labels.shape[1]), -1, np.int32)
        labels[cell_indices] = hierarchy.labels
        return Ensemble(labels, hierarchy.cluster_count, [coordinates.shape[1]] * labels.shape[1])


def _embed_signal(embedder: Embedder) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the cells that vary, their principal components, and the number of components above the noise."""
    problem, column_count = embedder.problem, INITIAL_COLUMN_COUNT
    variances = (embedder.similarity.weights * problem.gene_statistics.variances)[embedder.similarity.weights > 0]
    while True:
        cell_indices, factor = embedder.compute_factor(column_count)
        components = rotate_to_principal_axes(factor.columns, problem.thread_count)
        coordinates, center = components.coordinates, components.center
        # Standardized cells have unit norm, so the variances of their genes sum to 1 minus the squared center.
        total_variance = max(1 - center @ center, MIN_TOTAL_VARIANCE)
        noise_edge = compute_noise_edge(variances * total_variance / variances.sum(), len(cell_indices))
        log_depths = np.log(problem.statistics.observed_counts[cell_indices])
        signal_count = count_signal_components(components, noise_edge, log_depths)
        # Noise in few cells also fills the columns, with a fraction of about 2 * column_count / cells.
        min_variance = total_variance * max(MIN_FLAT_VARIANCE_FRACTION, 4 * column_count / len(cell_indices))
        rank = compute_effective_rank(coordinates)
        is_flat = rank > MIN_FLAT_RANK_FRACTION * column_count and components.variances.sum() > min_variance
        if is_flat and column_count < MAX_COMPONENT_COUNT:
            column_count *= 2
        elif column_count > INITIAL_COLUMN_COUNT:
            return cell_indices, coordinates, max(signal_count, round(rank))
        else:
            component_count = max(round(np.sqrt(len(cell_indices))), MIN_GROUP_COMPONENTS, 2 * signal_count)
            return cell_indices, coordinates[:, :component_count], signal_count
