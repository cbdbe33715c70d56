"""The tree that the consensus of an ensemble defines on its groups, split by batch."""

from typing import NamedTuple, Self

import numpy as np
from scipy.cluster.hierarchy import cophenet, fcluster, leaves_list, linkage
from scipy.spatial.distance import squareform

from .consensus import LabelGroups, compute_agreement, limit_label_rows

# The tree needs memory that is quadratic in the label rows. Past this count, rare rows join the closest common one.
MAX_LABEL_ROWS = 2048


class GroupTree(NamedTuple):
    """Leaves in dendrogram order. A leaf is the cells of one batch that share a label row.

    `gaps[i]` is the height at which the leaves `i` and `i + 1` join. The leaves of one cluster and batch are
    consecutive and start at an entry of `cluster_starts`.
    """

    leaf_of_cell: np.ndarray
    gaps: np.ndarray
    cluster_starts: np.ndarray

    @classmethod
    def from_labels(cls, labels: np.ndarray, min_agreement: int, batches: np.ndarray) -> Self:
        """Build the tree by average linkage on the number of clusterings that join two rows of `labels`.

        Rows whose average agreement reaches `min_agreement` form a cluster. The batches of a cluster join after its
        rows have joined within each batch. A cell that has no label in any clustering gets the leaf -1.
        """
        is_grouped = np.any(labels >= 0, axis=1)
        if not is_grouped.any():
            raise ValueError("ensemble has no label for any non-empty cell. Pass clusterings of these cells.")
        groups = LabelGroups.from_labels(limit_label_rows(labels[is_grouped], MAX_LABEL_ROWS, np.random.default_rng(0)))
        if len(groups.sizes) > 2 * MAX_LABEL_ROWS:
            raise ValueError(
                f"ensemble has {len(groups.sizes):,} label rows that share no cluster; expected at most "
                f"{2 * MAX_LABEL_ROWS:,}. Pass clusterings with fewer clusters."
            )
        agreement = compute_agreement(groups.labels, 1).toarray()
        ceiling = max(int(agreement.max()), min_agreement)
        cut_height = ceiling - min_agreement + 1e-6
        positions, clusters, heights = np.zeros(1, np.int64), np.zeros(1, np.int64), np.zeros((1, 1))
        if len(agreement) > 1:
            tree = linkage(squareform(ceiling - agreement, checks=False), "average")
            order = leaves_list(tree)
            positions, heights = np.argsort(order), squareform(cophenet(tree))[np.ix_(order, order)]
            clusters = np.r_[0, np.cumsum(np.diff(fcluster(tree, cut_height, "distance")[order]) != 0)]

        cell_positions, shape = positions[groups.group_indices], (clusters[-1] + 1, batches.max() + 1, len(clusters))
        keys = np.ravel_multi_index((clusters[cell_positions], batches[is_grouped], cell_positions), shape)
        leaf_of_cell = np.full(len(labels), -1)
        keys, leaf_of_cell[is_grouped] = np.unique(keys, return_inverse=True)
        leaf_clusters, leaf_batches, leaf_positions = np.unravel_index(keys, shape)
        is_new_cluster, is_new_batch = np.diff(leaf_clusters) != 0, np.diff(leaf_batches) != 0
        gaps = np.where(is_new_batch & ~is_new_cluster, cut_height, heights[leaf_positions[:-1], leaf_positions[1:]])
        return cls(leaf_of_cell, gaps, np.flatnonzero(np.r_[True, is_new_cluster | is_new_batch]))

    @property
    def leaf_count(self) -> int:
        """The number of leaves."""
        return len(self.gaps) + 1

    @property
    def cluster_of_leaf(self) -> np.ndarray:
        """Each leaf's index in `cluster_starts`."""
        return np.searchsorted(self.cluster_starts, np.arange(self.leaf_count), side="right") - 1

    @property
    def cluster_gaps(self) -> np.ndarray:
        """The heights at which consecutive clusters join."""
        return self.gaps[self.cluster_starts[1:] - 1]
