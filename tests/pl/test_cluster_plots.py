"""The plots of hierarchies, gaps and sweeps."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from simulations import cluster_points

import cellaccord as ca


def test_tree_of_merges_shows_each_split_and_the_current_names(analyzed):
    ca.tl.merge_clusters(analyzed)
    analyzed.obs["leiden"] = analyzed.obs["leiden"].cat.rename_categories({"0": "$T$"})
    ax = ca.pl.cluster_tree(analyzed)
    ax.figure.canvas.draw()
    assert np.allclose(ax.collections[0].get_array(), 1 - analyzed.uns["leiden_merged"]["hierarchy"]["co_clustering"])
    assert ax.lines[0].get_xdata()[0] == analyzed.obs["leiden_merged"].nunique()
    assert rf"\$T\$ ({sum(analyzed.obs['leiden'] == '$T$')})" in [label.get_text() for label in ax.get_yticklabels()]


def test_tree_of_consensus_labels_each_cluster(analyzed):
    ca.tl.find_consensus_clusters(analyzed, n_runs=2)
    expected = [
        f"{name} ({count})" for name, count in analyzed.obs["leiden_consensus"].value_counts(sort=False).items()
    ]
    assert [label.get_text() for label in ca.pl.cluster_tree(analyzed).get_yticklabels()] == expected


def test_tree_of_sweep_has_one_colored_node_per_cluster(analyzed):
    circles = ca.pl.cluster_tree(analyzed, "leiden_sweep").collections[1]
    table = ca.get.stability_sweep(analyzed)
    rows = circles.get_offsets()[:, 1]
    assert [np.sum(rows == row) for row in table.index] == table["n_clusters"].tolist()
    assert np.allclose([circles.get_array()[rows == row].min() for row in table.index], table["min_jaccard"])


def test_tree_needs_a_result(clustered):
    with pytest.raises(KeyError, match="find_consensus_clusters"):
        ca.pl.cluster_tree(clustered)


def test_separation_shows_each_gap_and_one_profile(analyzed):
    pairs = ca.get.cluster_separation(analyzed)
    gaps = np.concatenate([line.get_xdata() for line in ca.pl.cluster_separation(analyzed).lines])
    assert np.allclose(np.sort(gaps), np.sort(pairs["gap"].fillna(0)))
    first, second = pairs.loc[0, ["cluster_a", "cluster_b"]]
    histogram = ca.pl.cluster_separation(analyzed, pair=(second, first)).patches[0].get_data().values
    assert histogram.sum() == pytest.approx(sum(analyzed.obs["leiden"] == first), abs=2)
    with pytest.raises(ValueError, match="not a pair of adjacent"):
        ca.pl.cluster_separation(analyzed, pair=(first, first))


@pytest.mark.parametrize("create_axes", [lambda: None, lambda: plt.figure().add_axes((0.1, 0.1, 0.8, 0.8))])
def test_sweep_shows_the_support_and_each_failure(create_axes):
    adata = cluster_points(np.random.default_rng(0).normal(size=(300, 10)))
    table = ca.tl.stability_sweep(adata, resolutions=[0.01, 2], n_runs=3, n_jobs=1)
    panel = ca.pl.stability_sweep(adata, ax=create_axes()).figure.axes[1]
    assert panel.lines[0].get_ydata().tolist() == table["support"].tolist()
    assert [" ".join(text.get_text().split()) for text in panel.texts] == ["one cluster", "no stable cluster"]
