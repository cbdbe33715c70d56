"""The consensus of over-clusterings that were each merged on their own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from .adjacency import create_indicator
from .contingency import compare_labels, find_group_argmax
from .merging import Geometry, Hierarchy, PairCounts, merge_by_co_clustering, merge_by_distance
from .separation import DEFAULT_ALPHA, score_pairs

# Merging a run costs more than clustering it.
MAX_MERGED_RUNS = 10
MIN_CONSENSUS_CO_CLUSTERING = 0.7
# A gap of this depth counts as structure, even if too few cells make it significant.
MIN_STRUCTURE_GAP = 0.5


@dataclass(frozen=True, eq=False)
class Consensus:
    """The leaf of each cell, the hierarchy of the leaves, and the confidence of each cell."""

    leaf_codes: np.ndarray
    hierarchy: Hierarchy
    confidence: np.ndarray

    @property
    def codes(self) -> np.ndarray:
        """The consensus cluster of each cell."""
        return self.hierarchy.groups[self.leaf_codes]


def merge_runs(
    points: np.ndarray, graph: sp.csr_array, run_sets: Sequence[np.ndarray], min_distance: float
) -> np.ndarray:
    """Merge the clusters within each of the first runs of `run_sets[-1]`. Returns cells x runs, with -1 as given."""
    merged_runs = []
    for codes in run_sets[-1].T[:MAX_MERGED_RUNS]:
        geometry, counts = Geometry.from_points(points, graph, codes), PairCounts.from_runs(codes, run_sets)
        groups = merge_by_distance(geometry, counts, min_distance, is_complete=False).groups
        merged_runs.append(np.append(groups, -1)[codes])
    return np.array(merged_runs).T


def build_consensus(leaf_codes: np.ndarray, merged_runs: np.ndarray, graph: sp.csr_array) -> Consensus:
    """Join the leaves that `merged_runs` put together, and move cells by the votes of those runs and of neighbors."""

    def merge_leaves(codes: np.ndarray) -> Hierarchy:
        counts = PairCounts.from_runs(codes, [merged_runs])
        return merge_by_co_clustering(counts, np.bincount(codes), MIN_CONSENSUS_CO_CLUSTERING)

    groups = merge_leaves(leaf_codes).groups
    indicator = create_indicator(vote_clusters(groups[leaf_codes], merged_runs), groups.max() + 1)
    # Leiden places a boundary cell by the cluster sizes too, which moves cells of a large type into a small cluster.
    voted_codes = (graph @ indicator + 1e-6 * indicator).argmax(axis=1)
    # A cell that moves joins the largest leaf of its new cluster, so that clusters remain unions of leaves.
    largest_leaves = find_group_argmax(groups, np.bincount(leaf_codes))
    leaf_codes = np.where(voted_codes == groups[leaf_codes], leaf_codes, largest_leaves[voted_codes])
    leaf_codes = np.unique(leaf_codes, return_inverse=True)[1]
    hierarchy = merge_leaves(leaf_codes)
    size_ranks = np.argsort(np.argsort(-np.bincount(hierarchy.groups[leaf_codes]), kind="stable"))
    hierarchy = replace(hierarchy, groups=size_ranks[hierarchy.groups])
    return Consensus(leaf_codes, hierarchy, compute_confidence(hierarchy.groups[leaf_codes], merged_runs))


def collapse_gapless_consensus(
    consensus: Consensus, points: np.ndarray, graph: sp.csr_array, thread_count: int
) -> Consensus:
    """Return one cluster if no pair has a gap. The long tail of one population can be both distant and stable."""
    pairs = score_pairs(points, graph, consensus.codes, thread_count)[0]
    if np.any((pairs["pvalue_adj"] <= DEFAULT_ALPHA) | (pairs["gap"] >= MIN_STRUCTURE_GAP)):
        return consensus
    hierarchy = Hierarchy(consensus.hierarchy.merges.assign(merged=True), np.zeros_like(consensus.hierarchy.groups))
    return Consensus(consensus.leaf_codes, hierarchy, np.ones_like(consensus.confidence))


def vote_clusters(codes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return, for each cell, the code with the largest mean fraction in its clusters of the runs in `labels`."""
    indicator = create_indicator(codes, codes.max() + 1)
    votes = 1e-6 * indicator  # a cell that no run samples keeps its code
    for run_labels in labels.T:
        run_indicator = create_indicator(run_labels, run_labels.max() + 1)
        overlaps = run_indicator.T @ indicator
        votes += run_indicator @ (sp.diags_array(1 / np.maximum(overlaps.sum(axis=1), 1)) @ overlaps)
    return votes.argmax(axis=1)


def compute_confidence(codes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each cell's mean fraction, over the runs in `labels`, of its run cluster that has its code in `codes`."""
    totals, run_counts = np.zeros((2, len(codes)))
    for run_labels in labels.T:
        cell_indices, table = compare_labels(codes, run_labels)
        totals[cell_indices] += (table.counts / table.run_sizes[table.run_codes])[table.entry_indices]
        run_counts[cell_indices] += 1
    return np.divide(totals, run_counts, out=np.full(len(codes), np.nan), where=run_counts > 0).astype(np.float32)
