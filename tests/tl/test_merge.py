"""`tl.merge_clusters` and the merge groups of the table of clusters."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import assert_raises_without_mutation, run_leiden, simulate_blobs
from simulations import cluster_points
from sklearn.metrics import adjusted_rand_score

import cellaccord as ca


@pytest.fixture(scope="module")
def _overclustered():
    blobs = simulate_blobs([300, 200, 30])
    adata = cluster_points(blobs.X, resolution=2)
    adata.obs["group"] = blobs.obs["group"]
    ca.tl.subsample_stability(adata, n_runs=8, n_jobs=1)
    return adata


@pytest.fixture
def overclustered(_overclustered):
    return _overclustered.copy()


def test_arbitrary_cuts_are_merged_and_scored(overclustered, tmp_path):
    adata = ca.tl.merge_clusters(overclustered, copy=True)
    assert "leiden_merged" not in overclustered.obs
    assert adata.obs["leiden"].equals(overclustered.obs["leiden"])
    assert adjusted_rand_score(adata.obs["group"], adata.obs["leiden_merged"]) == 1
    adata.write_h5ad(tmp_path / "merged.h5ad")
    adata = ad.read_h5ad(tmp_path / "merged.h5ad")
    assert ca.get.stability_clusters(adata, "leiden_merged")["verdict"].tolist() == ["holds"] * 3
    assert ca.get.stored_results(adata)["stale"].isna().all()

    groups = ca.get.stability_clusters(adata)["merge_group"]
    assert groups.isna().sum() == 1
    expected = adata.obs["leiden"].astype(str).map(lambda name: groups.dropna().get(name, name))
    assert adata.obs["leiden_merged"].astype(str).tolist() == expected.tolist()


def test_scores_equal_those_of_new_runs(overclustered):
    ca.tl.merge_clusters(overclustered, min_co_clustering=0.5)
    assert 3 < overclustered.obs["leiden_merged"].nunique() < overclustered.obs["leiden"].nunique()
    ca.tl.subsample_stability(overclustered, "leiden_merged", n_runs=8, n_jobs=1, key_added="again")
    assert np.allclose(overclustered.obs["again"], overclustered.obs["leiden_merged_stability"])


def test_unlabeled_cells_stay_unlabeled_and_one_group_is_not_scored():
    adata = simulate_blobs([9])
    adata.obs["cut"] = pd.Categorical([*"aaaabbbb", None])
    ca.tl.score_runs(adata, "cut", runs=[pd.Series(0, adata.obs_names)])
    ca.tl.merge_clusters(adata, "cut")
    assert adata.obs["cut_merged"].cat.codes.tolist() == [0] * 8 + [-1]
    assert "cut_merged_stability" not in adata.uns


def test_result_is_stale_after_clustering_again(overclustered):
    ca.tl.merge_clusters(overclustered)
    run_leiden(overclustered, resolution=4)
    assert "obs['leiden']" in ca.get.stored_results(overclustered).loc["leiden_merged", "stale"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_co_clustering": 0}, "min_co_clustering=0"),
        ({"key_added": "group"}, "exists"),
        ({"key_added": "leiden"}, "merged"),
    ],
)
def test_invalid_arguments(overclustered, options, message):
    with assert_raises_without_mutation(overclustered, message):
        ca.tl.merge_clusters(overclustered, **options)
