"""The rule of the sweep, and its graphs."""

import numpy as np
import pytest
from helpers import assert_raises_without_mutation, simulate_blobs
from simulations import cluster_points, simulate_gradient
from sklearn.metrics import adjusted_rand_score

import cellaccord as ca

OPTIONS = {"n_runs": 5, "n_jobs": 1}


@pytest.mark.parametrize("curved", [False, True])
def test_stable_cuts_through_a_gradient_are_not_recommended(curved):
    table = ca.tl.stability_sweep(cluster_points(simulate_gradient(curved=curved)), **OPTIONS)
    assert not table["qualifies"].any()
    assert "no gap" in table["failure"].tolist()


def test_one_unstable_lineage_does_not_exclude_a_setting():
    """At resolution 1, the population with 55% of the cells is cut arbitrarily, and the other 8 are intact."""
    adata = cluster_points(simulate_blobs([400] + [40] * 8).X)
    [row] = ca.tl.stability_sweep(adata, resolutions=[1], **OPTIONS).itertuples()
    assert row.holding < 0.6
    assert row.recommended
    assert row.support == row.n_stable - 2 * (row.n_clusters - row.n_stable) - 2 * (row.n_clusters - 9)


def test_n_pcs_and_n_neighbors_are_varied_and_the_recommendation_can_be_scored():
    """The groups differ only in the last 3 of 10 dimensions."""
    blobs = simulate_blobs([120, 90, 60])
    adata = cluster_points(blobs.X[:, ::-1])
    table = ca.tl.stability_sweep(adata, resolutions=[0.3, 3], n_neighbors=[10, 20], n_pcs=[5, 10], **OPTIONS)
    assert table.columns[:4].tolist() == ["resolution", "n_neighbors", "n_pcs", "fraction"]
    assert adata.obsm["leiden_sweep_labels"].shape[1] == len(table) == 8
    assert not table.query("n_pcs == 5")["qualifies"].any()
    [row] = table.query("recommended").itertuples()
    assert adjusted_rand_score(blobs.obs["group"], adata.obs["leiden_sweep"]) == 1
    ca.tl.subsample_stability(adata, "leiden_sweep", **OPTIONS)
    recipe = adata.uns["leiden_sweep_stability"]["recipe"]
    assert (recipe["resolution"], recipe["n_neighbors"], recipe["n_pcs"]) == (0.3, row.n_neighbors, 10)
    assert not np.array_equal(*adata.obsm["leiden_sweep_labels"][:, [1, 5]].T)
    assert len(ca.pl.cluster_tree(adata).get_yticks()) == 2


@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("leiden", {"n_pcs": [21]}),
        ("leiden", {"n_neighbors": []}),
        ("leiden", {"n_neighbors": [10], "graph": "restrict"}),
        ("kmeans", {"n_neighbors": [10]}),
    ],
)
def test_invalid_graph_parameters(clustered, key, options):
    ca.tl.kmeans(clustered, 3)
    with assert_raises_without_mutation(clustered, next(iter(options))):
        ca.tl.stability_sweep(clustered, key, **options, **OPTIONS)
