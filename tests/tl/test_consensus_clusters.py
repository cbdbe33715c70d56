"""`tl.find_consensus_clusters`."""

import anndata as ad
import numpy as np
import pytest
import scanpy as sc
from helpers import assert_raises_without_mutation, run_leiden, simulate_blobs
from simulations import cluster_points
from sklearn.metrics import adjusted_rand_score

import cellaccord as ca

OPTIONS = {"n_runs": 5, "n_jobs": 1}


@pytest.mark.parametrize("sizes", [[2500, 1480, 20], [40] * 60], ids=["0.5% group", "60 groups"])
def test_planted_groups_are_recovered_and_separated(sizes):
    blobs = simulate_blobs(sizes, n_axes=max(len(sizes), 20))
    adata = cluster_points(blobs.X)
    ca.tl.find_consensus_clusters(adata, **OPTIONS)
    assert adjusted_rand_score(blobs.obs["group"], adata.obs["leiden_consensus"]) > 0.99
    assert adata.obs["leiden_consensus"].value_counts(sort=False).tolist() == sizes
    assert adata.obs["leiden_consensus_confidence"].mean() > 0.95
    ca.tl.score_separation(adata, "leiden_consensus")
    assert ca.get.cluster_separation(adata, "leiden_consensus")["separated"].all()


@pytest.mark.parametrize("is_imputed", [False, True])
def test_one_population_gives_one_cluster(is_imputed):
    adata = ca.datasets.simulate(300, 300, shares=[1], depth_spread=0.6)
    if is_imputed:
        ca.pp.ccimpute(adata, 4, flavor="paper", n_starts=5)
    ca.tl.standard_leiden(adata, layer="ccimpute" if is_imputed else None)
    ca.tl.find_consensus_clusters(adata, **OPTIONS)
    assert adata.obs["leiden_consensus"].nunique() == 1
    ca.tl.score_separation(adata)
    assert not ca.get.cluster_separation(adata)["separated"].any()


def test_integrated_coordinates_are_followed():
    adata = simulate_blobs([150, 100], n_axes=60)
    adata.obsm["X_integrated"] = adata.X[:, :10].copy()
    adata.obsm["X_pca"] = adata.X[:, :10] + np.float32(20) * (np.arange(adata.n_obs) % 2)[:, None].astype(np.float32)
    sc.pp.neighbors(adata)
    with pytest.warns(FutureWarning):
        sc.pp.neighbors(adata, use_rep="X_integrated", key_added="integrated")
    run_leiden(adata, neighbors_key="integrated")
    ca.tl.find_consensus_clusters(adata, **OPTIONS)
    assert adjusted_rand_score(adata.obs["group"], adata.obs["leiden_consensus"]) == 1
    for key in ("leiden", "leiden_consensus"):
        ca.tl.score_separation(adata, key)
        assert "X_integrated" in adata.uns[f"{key}_separation"]["summary"]["representation"]


def test_result_depends_on_neither_the_resolution_nor_n_jobs(clustered):
    expected = ca.tl.find_consensus_clusters(clustered, **OPTIONS, copy=True).obs.filter(like="consensus")
    assert "leiden_consensus" not in clustered.obs
    del clustered.obs["leiden"], clustered.uns["leiden"]
    ca.tl.find_consensus_clusters(clustered, n_runs=5, n_jobs=2)
    assert clustered.obs.filter(like="consensus").equals(expected)


def test_stored_column_can_be_scored_and_becomes_stale(clustered, tmp_path):
    ca.tl.find_consensus_clusters(clustered, **OPTIONS)
    clustered.write_h5ad(tmp_path / "consensus.h5ad")
    adata = ad.read_h5ad(tmp_path / "consensus.h5ad")
    ca.tl.subsample_stability(adata, "leiden_consensus", **OPTIONS)
    assert adata.uns["leiden_consensus_stability"]["replay"]["ari"] > 0.85
    assert ca.get.stored_results(adata[::-1].copy())["stale"].isna().all()
    assert ca.get.stored_results(adata[1:].copy())["stale"].notna().all()


def test_coordinates_of_kmeans_are_used():
    adata = simulate_blobs([80, 60, 40])
    ca.tl.kmeans(adata, 2)
    ca.tl.find_consensus_clusters(adata, "kmeans", **OPTIONS)
    assert adjusted_rand_score(adata.obs["group"], adata.obs["kmeans_consensus"]) == 1


@pytest.mark.parametrize("options", [{"min_distance": -1}, {"n_runs": 0}, {"key_added": "a/b"}])
def test_invalid_arguments(clustered, options):
    with assert_raises_without_mutation(clustered, next(iter(options))):
        ca.tl.find_consensus_clusters(clustered, **options)


def test_long_tail_of_one_population_is_not_a_cluster():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(600, 5))
    points[:, 0] += 8 * rng.exponential(size=600)
    adata = cluster_points(points)
    ca.tl.find_consensus_clusters(adata, min_distance=2, **OPTIONS)
    assert adata.obs["leiden_consensus"].nunique() == 1
    assert adata.uns["leiden_consensus"]["hierarchy"]["merged"].all()
