"""The consensus of an ensemble. Cells with the same labels in every clustering are handled as one group."""

from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._execution import memory
from .._execution.kernels import compile_kernel

# Every group is compared with every other.
MAX_GROUPS = 100_000


class LabelGroups(NamedTuple):
    """The distinct label rows, each cell's row among them, and their sizes."""

    labels: np.ndarray
    group_indices: np.ndarray
    sizes: np.ndarray

    @classmethod
    def from_labels(cls, labels: np.ndarray) -> LabelGroups:
        """Group the cells of an ensemble, in order of first appearance."""
        group_indices = np.zeros(len(labels), np.int64)
        for column in labels.T.astype(np.int64):
            group_indices = pd.factorize(group_indices * (column.max() + 2) + column + 1)[0]
        distinct_rows = np.empty((group_indices.max() + 1, labels.shape[1]), np.int32)
        distinct_rows[group_indices] = labels
        return cls(distinct_rows, group_indices, np.bincount(group_indices))


class Consensus(NamedTuple):
    """`agreement` counts the clusterings that join two groups, where that count is at least `min_votes`."""

    groups: LabelGroups
    min_votes: int
    agreement: sp.csr_matrix

    @classmethod
    def from_labels(cls, labels: np.ndarray, threshold: float) -> Consensus:
        """Compute the consensus of cells x clusterings."""
        groups, min_votes = LabelGroups.from_labels(labels), compute_min_votes(threshold, labels.shape[1])
        return cls(groups, min_votes, compute_agreement(groups.labels, min_votes))


def compute_min_votes(threshold: float, clustering_count: int) -> int:
    """Return how many clusterings must put two cells together for their consensus to reach the threshold."""
    return max(ceil(threshold * clustering_count - 1e-9), 1)


def compute_agreement(rows: np.ndarray, min_votes: int) -> sp.csr_matrix:
    """Count the clusterings in which each two label rows agree, keeping counts of at least `min_votes`."""
    if len(rows) > MAX_GROUPS:
        raise ValueError(
            f"The ensemble splits the cells into {len(rows):,} distinct label rows, and the limit is "
            f"{MAX_GROUPS:,}. Use fewer clusterings, or let the default flavor build the ensemble."
        )
    rows = np.ascontiguousarray(rows, dtype=np.int32)
    columns = np.ascontiguousarray(rows.T)
    empty_array = np.empty(0, np.int32)
    indptr = _count_agreements(rows, columns, min_votes, empty_array, empty_array)
    memory.check_available_memory(
        32 * int(indptr[-1]), "The consensus", "Use a higher threshold, or the default flavor."
    )
    indices, counts = np.empty((2, indptr[-1]), np.int32)
    _count_agreements(rows, columns, min_votes, indices, counts)
    return sp.csr_matrix((counts, indices, indptr), shape=(len(rows), len(rows)))


def find_closest_rows(rows: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each label row, the first candidate that agrees with it most, and in how many clusterings."""
    return _find_closest_rows(rows, np.ascontiguousarray(candidates.T))


def limit_label_rows(labels: np.ndarray, max_group_count: int, rng: np.random.Generator) -> np.ndarray:
    """Replace the rarest label rows by the closest common one. This keeps the cost linear on noisy data."""
    groups = LabelGroups.from_labels(labels)
    if len(groups.sizes) <= max_group_count:
        return labels
    common_rows = groups.labels[np.argsort(rng.random(len(groups.sizes)) - groups.sizes)[:max_group_count]]
    nearest, agreement_counts = find_closest_rows(groups.labels, common_rows)
    return np.where(agreement_counts[:, None] > 0, common_rows[nearest], groups.labels)[groups.group_indices]


def find_communities(groups: LabelGroups, min_votes: int) -> np.ndarray:
    """Reduce the consensus to one partition of the groups, with -1 for cells that no clustering holds.

    The clustering that agrees best with the others names the communities, and each is represented by its most
    common label row. A cell joins the one it has the highest consensus with. Cells below the threshold form a
    separate community, so that they are compared with it gene by gene instead of assumed to belong.
    """
    clustering_count = groups.labels.shape[1]
    pairs = np.zeros((clustering_count, clustering_count))
    for first, second in zip(*np.triu_indices(clustering_count), strict=True):
        overlaps = np.bincount(LabelGroups.from_labels(groups.labels[:, [first, second]]).group_indices, groups.sizes)
        pairs[first, second] = pairs[second, first] = overlaps @ overlaps
    self_pairs = np.diag(pairs)
    central_clustering = np.argmax(np.sum(pairs / np.sqrt(np.outer(self_pairs, self_pairs)), axis=1))
    size_order = np.argsort(-groups.sizes, kind="stable")
    representatives = size_order[np.unique(groups.labels[size_order, central_clustering], return_index=True)[1]]
    nearest, agreement_counts = find_closest_rows(groups.labels, groups.labels[representatives])
    return np.where(agreement_counts > 0, 2 * nearest + (agreement_counts < min_votes), -1)


@compile_kernel
def _count_row_agreements(row: np.ndarray, columns: np.ndarray, counts: np.ndarray) -> None:
    for other in range(len(counts)):
        counts[other] = 0
    for clustering in range(len(row)):
        label = row[clustering]
        if label >= 0:
            for other in range(len(counts)):
                counts[other] += columns[clustering, other] == label


@compile_kernel
def _count_agreements(
    rows: np.ndarray, columns: np.ndarray, min_votes: int, indices: np.ndarray, agreement_counts: np.ndarray
) -> np.ndarray:
    """Return the row pointers, and write `indices` and `agreement_counts` unless they are empty."""
    indptr = np.zeros(len(rows) + 1, np.int64)
    counts = np.empty(len(rows), np.int32)
    entry = 0
    for row in range(len(rows)):
        _count_row_agreements(rows[row], columns, counts)
        for other in range(len(rows)):
            if counts[other] >= min_votes:
                if len(agreement_counts):
                    indices[entry], agreement_counts[entry] = other, counts[other]
                entry += 1
        indptr[row + 1] = entry
    return indptr


@compile_kernel
def _find_closest_rows(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nearest, best_counts = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
    counts = np.empty(columns.shape[1], np.int32)
    for row in range(len(rows)):
        _count_row_agreements(rows[row], columns, counts)
        best = np.int32(0)
        for other in range(len(counts)):
            best = max(best, counts[other])
        best_counts[row] = best
        while counts[nearest[row]] < best:
            nearest[row] += 1
    return nearest, best_counts
