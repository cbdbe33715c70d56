"""The contingency table of two partitions, and the scores that derive from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class ContingencyTable:
    """The non-zero entries of the table. All cells of one entry have the same scores."""

    reference_codes: np.ndarray
    run_codes: np.ndarray
    counts: np.ndarray
    entry_indices: np.ndarray
    reference_sizes: np.ndarray
    run_sizes: np.ndarray

    @classmethod
    def from_labels(cls, reference: np.ndarray, labels: np.ndarray, cluster_count: int = 0) -> Self:
        """Tabulate two arrays of non-negative codes."""
        width = int(labels.max(initial=0)) + 1
        keys = reference.astype(np.int64) * width + labels
        if keys.max(initial=0) < 4 * len(keys):  # for a small table, counting is faster than sorting
            counts = np.bincount(keys)
            unique_keys = np.flatnonzero(counts)
            entry_indices, counts = (np.cumsum(counts > 0) - 1)[keys], counts[unique_keys]
        else:
            unique_keys, entry_indices, counts = np.unique(keys, return_inverse=True, return_counts=True)
        rows, columns = np.divmod(unique_keys, width)
        return cls(
            rows, columns, counts, entry_indices, np.bincount(rows, counts, cluster_count), np.bincount(columns, counts)
        )

    @property
    def is_same_partition(self) -> bool:
        """Whether only the names of the clusters differ."""
        return len(self.counts) == np.count_nonzero(self.reference_sizes) == np.count_nonzero(self.run_sizes)

    @property
    def is_refinement(self) -> bool:
        """Whether each cluster of the run is contained in one reference cluster."""
        return len(self.counts) == np.count_nonzero(self.run_sizes)

    def match_run_clusters(self) -> np.ndarray:
        """Return, for each run code, the reference cluster with the largest overlap; -1 for an unused code."""
        entries = find_group_argmax(self.run_codes, self.counts)
        matches = np.full(len(self.run_sizes), -1)
        matches[self.run_codes[entries]] = self.reference_codes[entries]
        return matches

    def find_best_matches(self) -> np.ndarray:
        """Return the entry with the highest Jaccard index of each reference cluster that has cells."""
        return find_group_argmax(self.reference_codes, self.compute_jaccard())

    def compute_score_components(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each entry's `together` and `apart` fractions; NaN if either is undefined."""
        n, t = len(self.entry_indices), self.counts
        a, b = self.reference_sizes[self.reference_codes], self.run_sizes[self.run_codes]
        a = np.where((a > 1) & (a < n), a, np.nan)
        return (t - 1) / (a - 1), 1 - (b - t) / (n - a)

    def compute_balanced_scores(self) -> np.ndarray:
        """Return each entry's balanced score."""
        together, apart = self.compute_score_components()
        return (together + apart) / 2

    def compute_element_centric(self) -> np.ndarray:
        """Return each entry's overlap as a fraction of the larger of its two clusters."""
        return self.counts / np.maximum(self.reference_sizes[self.reference_codes], self.run_sizes[self.run_codes])

    def compute_jaccard(self) -> np.ndarray:
        """Return each entry's overlap as a fraction of the union of its two clusters."""
        return self.counts / (self.reference_sizes[self.reference_codes] + self.run_sizes[self.run_codes] - self.counts)

    def compute_ari(self) -> float:
        """Return the adjusted Rand index."""
        if self.is_same_partition:
            return 1.0
        shared_pairs, reference_pairs, run_pairs, all_pairs = (
            float(np.sum(sizes * (sizes - 1.0)))
            for sizes in (self.counts, self.reference_sizes, self.run_sizes, self.counts.sum())
        )
        expected = reference_pairs * run_pairs / all_pairs
        return (shared_pairs - expected) / ((reference_pairs + run_pairs) / 2 - expected)


def compare_labels(
    reference: np.ndarray, labels: np.ndarray, cluster_count: int = 0
) -> tuple[np.ndarray, ContingencyTable]:
    """Return the indices of the cells that have a label (not -1) in both arrays, and their table."""
    cell_indices = np.flatnonzero((reference >= 0) & (labels >= 0))
    return cell_indices, ContingencyTable.from_labels(reference[cell_indices], labels[cell_indices], cluster_count)


def find_group_argmax(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the index of each group's maximum, in group order. Ties go to the lower index."""
    order = np.lexsort((-values, groups))
    return order[np.flatnonzero(np.diff(groups[order], prepend=-1))]
