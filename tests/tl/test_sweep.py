"""The sweep."""

import pytest
import scanpy as sc
from helpers import (
    load_labeled_dataset,
    run_leiden,
    simulate_blobs,
)
from sklearn.metrics import adjusted_rand_score

import cellaccord as ca


def test_sweep_finds_the_five_cell_lines(data_directory):
    adata = load_labeled_dataset(data_directory / "cellbench_celseq2_5cl.h5ad")
    sc.pp.highly_variable_genes(adata, n_top_genes=2000)
    sc.pp.pca(adata)
    sc.pp.neighbors(adata)
    run_leiden(adata)
    ca.tl.stability_sweep(adata, n_jobs=1)
    assert adjusted_rand_score(adata.obs["label"], adata.obs["leiden_sweep"]) >= 0.9


@pytest.mark.parametrize("depth_spread", [0.2, 0.6])
@pytest.mark.parametrize("key", ["leiden", "kmeans"])
def test_sweep_recommends_nothing_in_one_population(key, depth_spread):
    adata = ca.datasets.simulate(500, 500, shares=[1], depth_spread=depth_spread)
    ca.tl.standard_leiden(adata)
    ca.tl.kmeans(adata, 3, n_init=3)
    assert not ca.tl.stability_sweep(adata, key, n_runs=8, n_jobs=1)["qualifies"].any()
    assert adata.uns[f"{key}_sweep"]["summary"]["recommended"] is None


def test_sweep_over_k_shares_the_subsets_of_a_single_call():
    adata = simulate_blobs([80, 60, 40])
    ca.tl.kmeans(adata, 5)
    table = ca.tl.stability_sweep(adata, "kmeans", n_clusters=[5, 2, 3], fractions=[0.5, 0.8], n_runs=5).set_index(
        ["k", "fraction"]
    )
    assert table.index[table["recommended"]].tolist() == [(3, 0.5), (3, 0.8)]
    assert adjusted_rand_score(adata.obs["group"], adata.obs["kmeans_sweep"]) == 1
    ca.tl.subsample_stability(adata, "kmeans", n_runs=5)
    assert table.loc[(5, 0.8), "ari"] == pytest.approx(adata.uns["kmeans_stability"]["summary"]["mean_ari"])
    ca.tl.stability_sweep(adata, "kmeans", n_clusters=[1], n_runs=2)
    assert "kmeans_sweep" not in adata.obs


def test_recommended_clustering_can_be_scored(analyzed):
    ca.tl.seed_stability(analyzed, "leiden_sweep", n_runs=1)
    ca.tl.subsample_stability(analyzed, "leiden_sweep", n_runs=2, key_added="mine")
    assert analyzed.uns["mine"]["recipe"]["resolution"] == 0.3
    assert analyzed.uns["mine"]["replay"]["exact"]
    analyzed.obs["again"] = analyzed.obs["leiden"].cat.rename_categories({"0": "CD4,8"})
    ca.tl.seed_stability(analyzed, "again", n_runs=1)
    ca.tl.subsample_stability(analyzed, "again", n_runs=2, key_added="other")
    assert len(ca.get.stability_runs(analyzed, "again")) == 2
