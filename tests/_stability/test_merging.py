"""Agglomeration of clusters."""

import numpy as np
import pytest
import scipy.sparse as sp

from cellaccord._stability import consensus, merging
from cellaccord._stability.summaries import summarize_runs

CODES = np.repeat(np.arange(4), [3, 5, 4, 6])


def test_co_clustering_equals_a_count_of_cell_pairs():
    labels = np.random.default_rng(0).integers(-1, 3, (len(CODES), 6))
    is_sampled = (labels[:, None] >= 0) & (labels[None] >= 0) & ~np.eye(len(CODES), dtype=bool)[:, :, None]
    is_together = is_sampled & (labels[:, None] == labels[None])

    def count_fraction(first, second):
        block = np.ix_(first == CODES, second == CODES)
        return is_together[block].sum() / is_sampled[block].sum()

    expected = [
        min(count_fraction(1, code) / np.sqrt(count_fraction(1, 1) * count_fraction(code, code)), 1)
        for code in range(4)
    ]
    stored_pairs = summarize_runs(CODES, list("abcd"), labels).pairs
    for counts in (
        merging.PairCounts.from_runs(CODES, [labels]),
        merging.PairCounts.from_fractions(stored_pairs, np.bincount(CODES)),
    ):
        assert counts.compute_co_clustering(1) == pytest.approx(expected)


@pytest.mark.parametrize(("threshold", "expected"), [(0.6, [0, 1, 2, 3]), (0.3, [0, 1, 0, 2]), (0.2, [0, 1, 0, 1])])
def test_hierarchy_is_cut_at_the_threshold(threshold, expected):
    """Clusters 0 and 2 are together in half of the runs, and 1 and 3 in a quarter."""
    labels = np.array([[0, 1, 0, 1], [0, 1, 0, 3], [0, 1, 2, 3], [0, 1, 2, 3]]).T[CODES]
    counts = merging.PairCounts.from_runs(CODES, [labels])
    hierarchy = merging.merge_by_co_clustering(counts, np.bincount(CODES), threshold)
    assert hierarchy.groups.tolist() == expected
    assert hierarchy.merges[["left", "right", "n_cells"]].to_numpy().tolist() == [[0, 2, 7], [1, 3, 11], [4, 5, 18]]
    assert hierarchy.merges["co_clustering"].tolist() == [0.5, 0.25, 0]


def test_group_names_are_distinct():
    assert merging.name_groups(["a", "b", "c"], np.array([0, 1, 0])) == ["a+c", "b"]
    assert merging.name_groups(["a", "b", "a+b"], np.array([0, 0, 1])) == ["a+b [0]", "a+b [1]"]


def test_confidence_and_relabeled_runs():
    codes, labels = np.array([0, 0, 1, 1, 1, -1]), np.array([[0, 1, 1, 1, -1, 2], [5, 5, 3, -1, -1, 3]]).T
    expected = [1, (1 / 3 + 1) / 2, (2 / 3 + 1) / 2, 2 / 3, np.nan, np.nan]
    assert consensus.compute_confidence(codes, labels) == pytest.approx(expected, nan_ok=True)
    relabeled = merging.relabel_runs(codes, np.array([1, 0]), labels)
    assert relabeled.T.tolist() == [[1, 0, 0, 0, -1, 2], [1, 1, 0, -1, -1, 0]]


def test_consensus_joins_leaves_and_moves_cells_as_the_runs_vote():
    """All runs put leaves 0 and 1 together with the first cell of leaf 2, and one run of 4 also adds leaf 3."""
    expected = np.repeat([0, 2, 1], [9, 3, 6])
    runs = np.column_stack([expected] * 3 + [np.where(expected == 1, 0, expected)])
    result = consensus.build_consensus(CODES, runs, sp.csr_array((len(CODES), len(CODES))))
    assert result.codes.tolist() == expected.tolist()
    assert result.confidence[[0, 9, 17]] == pytest.approx([(3 + 9 / 15) / 4, 1, (3 + 6 / 15) / 4])


def test_consensus_moves_a_cell_to_the_cluster_of_its_neighbors():
    expected = np.repeat([0, 1], [12, 6])
    leaf_codes = np.repeat([0, 1], [11, 7])
    graph = sp.csr_array((expected[:, None] == expected) - np.eye(len(expected)))
    result = consensus.build_consensus(leaf_codes, np.column_stack([leaf_codes] * 3), graph)
    assert result.codes.tolist() == expected.tolist()
