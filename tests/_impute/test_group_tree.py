"""The tree of an ensemble's groups."""

import numpy as np

from cellaccord._impute.group_tree import GroupTree

LABEL_ROWS = np.array([[0, 0, 0], [2, 1, 1], [1, 0, 0], [3, 2, 1]])


def get_join_height(tree, first_cell, second_cell):
    return tree.gaps[slice(*sorted(tree.leaf_of_cell[[first_cell, second_cell]]))].max()


def test_heights_count_the_disagreeing_clusterings():
    tree = GroupTree.from_labels(np.vstack([LABEL_ROWS, [0, 0, 0], [-1, -1, -1]]), 2, np.zeros(6, int))
    assert tree.leaf_of_cell[4] == tree.leaf_of_cell[0]
    assert tree.leaf_of_cell[5] == -1
    assert [get_join_height(tree, *cells) for cells in [(0, 2), (1, 3), (0, 1)]] == [1, 2, 3]
    clusters = tree.cluster_of_leaf[tree.leaf_of_cell[:4]]
    assert clusters[0] == clusters[2]
    assert len(set(clusters)) == 3
    assert sorted(tree.cluster_gaps) == [2, 3]


def test_batches_join_after_rows_and_before_clusters():
    tree = GroupTree.from_labels(np.tile(LABEL_ROWS, (2, 1)), 2, np.repeat([0, 1], 4))
    assert (tree.leaf_count, len(tree.cluster_starts)) == (8, 6)
    assert get_join_height(tree, 0, 2) < get_join_height(tree, 0, 4) < get_join_height(tree, 1, 3)
