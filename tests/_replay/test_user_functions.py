"""Functions as `recipe` and `preprocess`."""

import anndata as ad
import numpy as np
import pytest
import scanpy as sc
from anndata.acc import A
from helpers import (
    assert_raises_without_mutation,
    list_runs,
    run_leiden,
    score_all_cells,
)
from sklearn.metrics import adjusted_rand_score

import cellaccord as ca
from cellaccord._replay.user_functions import UserFunction


def split_at_median(adata, seed=0):
    values = adata.obsm["X_pca"][:, seed % 3]
    return np.where(values > np.median(values), "high", "low")


def test_function_as_recipe_runs_on_each_subset(clustered):
    clustered.obs["half"] = split_at_median(clustered)
    ca.tl.subsample_stability(clustered, "half", recipe=split_at_median, n_runs=2)
    assert clustered.uns["half_stability"]["recipe"]["name"].endswith("split_at_median")
    for is_sampled, actual in list_runs(clustered, "half"):
        assert adjusted_rand_score(actual, split_at_median(clustered[is_sampled])) == 1
    ca.tl.seed_stability(clustered, "half", recipe=split_at_median, n_runs=6)
    runs = ca.get.stability_runs(clustered, "half_seed_stability")
    np.testing.assert_array_equal(runs["ari"] == 1, runs["seed"] % 3 == 0)
    with assert_raises_without_mutation(clustered, "one label per cell"):
        ca.tl.subsample_stability(clustered, "half", recipe=lambda adata: [1, 2])


@pytest.mark.filterwarnings("ignore:On all cells")
def test_refit_and_preprocess_redo_the_steps_on_each_subset(clustered):
    ca.tl.kmeans(clustered, 8, n_pcs=3)
    ca.tl.subsample_stability(clustered, "kmeans", refit="pca", fraction=0.3, n_runs=1)
    [(is_sampled, refitted)] = list_runs(clustered, "kmeans")
    assert clustered.uns["kmeans_stability"]["params"]["refit"] == "pca"
    ca.tl.subsample_stability(clustered, "kmeans", preprocess=lambda adata: sc.pp.pca(adata, 3), fraction=0.3, n_runs=1)
    assert adjusted_rand_score(refitted, list_runs(clustered, "kmeans")[0][1]) == 1
    ca.tl.subsample_stability(clustered, "kmeans", fraction=0.3, n_runs=1)
    assert adjusted_rand_score(refitted, list_runs(clustered, "kmeans")[0][1]) < 1

    def build_own_graph(adata):
        sc.pp.neighbors(adata, 5)

    ca.tl.subsample_stability(clustered, preprocess=build_own_graph, fraction=0.3, n_runs=1)
    build_own_graph(subset := clustered[is_sampled].copy())
    run_leiden(subset)
    np.testing.assert_array_equal(list_runs(clustered)[0][1], subset.obs["leiden"].astype(int))
    assert clustered.uns["leiden_stability"]["params"]["preprocess"].endswith("build_own_graph")


def test_preprocess_keeps_unrecorded_n_pcs(clustered):
    sc.pp.neighbors(clustered, n_pcs=4)
    del clustered.uns["neighbors"]["params"]["n_pcs"]
    run_leiden(clustered)
    ca.tl.subsample_stability(clustered, n_runs=1)
    ca.tl.subsample_stability(
        clustered, preprocess=lambda adata: adata.obsm.update(X_pca=-adata.obsm["X_pca"]), n_runs=1, key_added="own"
    )
    assert clustered.uns["leiden_stability"]["recipe"]["n_dimensions"] == 4
    np.testing.assert_array_equal(clustered.obsm["own_labels"], clustered.obsm["leiden_stability_labels"])


def test_preprocess_that_imputes_removes_inflation():
    def embed_cells(adata):
        adata.X = adata.layers["counts"].copy()
        ca.pp.ccimpute(adata, 4, flavor="paper", n_starts=5, progress=False)
        adata.X = adata.layers["ccimpute"].copy()
        sc.pp.normalize_total(adata, target_sum=1e4)
        sc.pp.log1p(adata)
        sc.pp.pca(adata, 20)

    adata = ca.datasets.simulate(400, 600, shares=[1])
    adata.layers["counts"] = adata.X.copy()
    embed_cells(adata)
    sc.pp.neighbors(adata)
    run_leiden(adata)
    ca.tl.subsample_stability(adata, preprocess=embed_cells, n_runs=4, n_jobs=1)
    ca.tl.subsample_stability(adata, refit=None, n_runs=4, key_added="inflated")
    assert adata.obs["leiden_stability"].mean() < min(0.65, adata.obs["inflated"].mean())


def compute_pca(adata):
    sc.pp.pca(adata, 20)


@pytest.mark.parametrize("function", [lambda adata: None, lambda adata: adata.copy(), lambda adata: sc.pp.log1p(adata)])
def test_preprocess_that_leaves_the_coordinates_is_refused(clustered, function):
    with assert_raises_without_mutation(clustered, r"leaves obsm\['X_pca'\] unchanged"):
        ca.tl.subsample_stability(clustered, preprocess=function)


def test_replay_check_runs_preprocess(clustered):
    assert score_all_cells(clustered, preprocess=compute_pca)["replay"]["exact"]
    with pytest.warns(UserWarning, match="does not reproduce"):
        record = score_all_cells(clustered, preprocess=lambda adata: sc.pp.pca(adata, 2))
    assert record["replay"]["ari"] == record["summary"]["mean_ari"] < 0.8


def test_preprocess_that_reuses_the_imputed_layer_is_refused(clustered):
    def compute_imputed_pca(adata):
        sc.pp.pca(adata, 20, use=A.layers["ccimpute"])

    ca.pp.ccimpute(clustered, ensemble="cell_type")
    assert "inflated_by" not in score_all_cells(clustered, preprocess=compute_pca)["replay"]
    compute_imputed_pca(clustered)
    sc.pp.neighbors(clustered)
    run_leiden(clustered)
    with assert_raises_without_mutation(clustered, "reads values that were imputed from all cells"):
        ca.tl.subsample_stability(clustered, preprocess=compute_imputed_pca)
    assert score_all_cells(clustered, preprocess=compute_imputed_pca, refit=None)["replay"]["inflated_by"] == "ccimpute"


def test_preset_of_the_caller_applies_in_another_context():
    with sc.settings.override(preset=sc.Preset.ScanpyV2Preview):
        function = UserFunction.capture(lambda adata: sc.settings.preset)
    assert function(None) is sc.Preset.ScanpyV2Preview
    assert sc.settings.preset is sc.Preset.ScanpyV1


def test_lazy_adata_accepts_preprocess(clustered, tmp_path):
    clustered.write_zarr(tmp_path / "input.zarr")
    lazy = ad.experimental.read_lazy(tmp_path / "input.zarr")
    assert score_all_cells(lazy, preprocess=compute_pca)["summary"]["mean_ari"] == 1


def test_cells_without_a_label_count_as_sampled(clustered):
    def label_positive_cells(adata):
        return np.where(adata.obsm["X_pca"][:, 0] > 0, "a", np.where(adata.obsm["X_pca"][:, 1] > 0, "b", None))

    clustered.obs["quadrant"] = label_positive_cells(clustered)
    ca.tl.subsample_stability(clustered, "quadrant", recipe=label_positive_cells, n_runs=2)
    assert ca.get.stability_runs(clustered, "quadrant")["n_cells"].tolist() == [560, 560]
