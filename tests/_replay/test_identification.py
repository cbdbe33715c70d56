"""Identification of the recipe behind a column."""

import re

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata.acc import A
from helpers import (
    assert_raises_without_mutation,
    list_runs,
    run_leiden,
    score_all_cells,
    simulate_blobs,
)
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import cellaccord as ca


def assert_restricted_runs_are_scanpys(adata, options):
    run_leiden(adata, **options)
    labels = adata.obs["leiden"].copy()
    ca.tl.subsample_stability(adata, graph="restrict", n_runs=3)
    pd.testing.assert_series_equal(adata.obs["leiden"], labels)
    assert adata.uns["leiden_stability"]["replay"]["exact"]
    assert adata.uns["leiden_stability"]["recipe"]["flavor"] == options.get("flavor", "igraph")
    for is_sampled, actual in list_runs(adata):
        subset = adata[is_sampled].copy()
        run_leiden(subset, **options)
        np.testing.assert_array_equal(actual, subset.obs["leiden"].astype(int))


@pytest.fixture(scope="module")
def _weak_clusters():
    """So little structure that each variant of Leiden gives other labels."""
    adata = simulate_blobs([150, 150, 100], spread=1.5)
    sc.pp.neighbors(adata)
    return adata


@pytest.fixture
def weak_clusters(_weak_clusters):
    return _weak_clusters.copy()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"resolution": 2, "random_state": 2**31 + 5, "n_iterations": -1},
        {"use_weights": False},
        {"flavor": "leidenalg", "n_iterations": -1},
        {"flavor": "leidenalg", "directed": False, "random_state": 3},
        {"rng": 0},
        {"flavor": "leidenalg", "rng": 0},
        {"directed": True},
        {"flavor": "networkit"},
    ],
    ids=str,
)
def test_restricted_runs_give_scanpys_labels(weak_clusters, options):
    if options.get("flavor") == "networkit":
        pytest.importorskip("networkit")
    assert_restricted_runs_are_scanpys(weak_clusters, options)


@pytest.mark.parametrize("options", [{}, {"directed": False}])
def test_v2_preset_is_identified(options):
    adata = ca.datasets.pbmc()
    with sc.settings.override(preset=sc.Preset.ScanpyV2Preview):
        sc.pp.pca(adata, n_comps=10)
        sc.pp.neighbors(adata)
        assert_restricted_runs_are_scanpys(adata, options | {"resolution": 3})
    ca.tl.subsample_stability(adata, n_runs=1)
    assert adata.uns["leiden_stability"]["recipe"]["representation"] == "obsm['pca']"


def test_graph_and_record_are_found_among_several(clustered):
    clustered.obsm["X_pca_harmony"] = clustered.obsm["X_pca"][:, 3:] * 2
    sc.pp.neighbors(clustered, 8, 9, use_rep="X_pca_harmony", metric="cosine", key_added="harmony")
    run_leiden(clustered, resolution=0.7, neighbors_key="harmony", key_added="second")
    clustered.obs["copied"] = clustered.obs["second"].cat.rename_categories(lambda name: f"type {name}")
    for key in ("second", "copied"):
        ca.tl.subsample_stability(clustered, key, n_runs=1)
        recipe = clustered.uns[f"{key}_stability"]["recipe"]
        assert (recipe["resolution"], recipe["graph_key"], recipe["n_dimensions"]) == (0.7, "harmony_connectivities", 9)
        assert (recipe["representation"], recipe["neighbors"]["metric"]) == ("obsm['X_pca_harmony']", "cosine")
        assert clustered.uns[f"{key}_stability"]["replay"]["graph_overlap"] > 0.999


def test_calls_with_use_and_out_are_identified(clustered):
    sc.pp.neighbors(clustered, n_pcs=5, use=A.obsm["X_pca"], out=A.obsp["small"])
    run_leiden(clustered, use=A.obsp["small"], out=A.obs["mine"])
    ca.tl.subsample_stability(clustered, "mine", n_runs=1)
    assert clustered.uns["mine_stability"]["recipe"]["graph_key"] == "small"
    assert clustered.uns["mine_stability"]["recipe"]["n_dimensions"] == 5


def test_unknown_seed_is_accepted_and_recorded(weak_clusters):
    run_leiden(weak_clusters, random_state=77)
    del weak_clusters.uns["leiden"]["params"]["random_state"]
    ca.tl.subsample_stability(weak_clusters, n_runs=1)
    replay = weak_clusters.uns["leiden_stability"]["replay"]
    assert not replay["exact"]
    assert replay["ari_with_seeds"] == pytest.approx(replay["ari_between_seeds"], abs=0.1)


def apply_in_place(function, *args, **options):
    return lambda adata: function(adata, *args, **options) or adata


@pytest.mark.parametrize(
    "modify_adata",
    [
        lambda adata: adata[::2].copy(),
        apply_in_place(sc.pp.neighbors, 50, n_pcs=3),
        apply_in_place(lambda adata: adata.uns["leiden"]["params"].update(resolution=0.1)),
        apply_in_place(lambda adata: adata.uns["leiden"]["params"].__delitem__("n_iterations")),
        apply_in_place(lambda adata: adata.uns.__delitem__("leiden")),
    ],
    ids=["subset", "new graph", "stale record", "louvain", "no record"],
)
def test_unexplained_labels_raise_error_with_recipe(clustered, modify_adata):
    adata = modify_adata(clustered)
    with assert_raises_without_mutation(adata, r"Cannot tell how to rerun.*recipe="):
        ca.tl.subsample_stability(adata, graph="restrict")


@pytest.mark.filterwarnings("ignore:On all cells")
@pytest.mark.parametrize(
    ("name", "key"), [("scanpy_pbmc68k_reduced_legacy", "louvain"), ("seuratdisk_pbmc_small", "RNA_snn_res.0.8")]
)
def test_recipe_suggested_for_old_files_runs(data_directory, name, key):
    adata = ad.read_h5ad(data_directory / "wild" / f"{name}.h5ad")
    with pytest.raises(ValueError, match="Cannot tell") as error:
        ca.tl.subsample_stability(adata, key)
    recipe = eval(re.search(r"recipe=(ca.*?\))", str(error.value))[1])
    ca.tl.subsample_stability(adata, key, recipe=recipe, n_runs=3)
    assert adata.uns[f"{key}_stability"]["replay"]["recipe_given"]
    assert adata.obs[f"{key}_stability"].mean() > 0.6


def test_given_recipe_that_does_not_reproduce_labels_warns(clustered):
    with pytest.warns(UserWarning, match="does not reproduce"):
        ca.tl.subsample_stability(clustered, recipe=ca.tl.LeidenRecipe(0.05), n_runs=1)


def test_kmeans_runs_equal_scikit_learn(clustered):
    ca.tl.kmeans(clustered, 6, n_pcs=10, rng=4)
    ca.tl.subsample_stability(clustered, "kmeans", n_runs=2)
    for is_sampled, actual in list_runs(clustered, "kmeans"):
        expected = KMeans(6, n_init=10, random_state=4).fit_predict(clustered.obsm["X_pca"][is_sampled, :10])
        assert adjusted_rand_score(actual, expected) == 1
    clustered.obsm["X_pca"] = clustered.obsm["X_pca"][::-1]
    with assert_raises_without_mutation(clustered, r"recipe=ca\.tl\.KMeansRecipe\(n_clusters=6"):
        ca.tl.subsample_stability(clustered, "kmeans")


@pytest.mark.parametrize("seed", [3, 42, 1234])
def test_seed_passed_as_rng_is_found_or_accepted(clustered, seed):
    run_leiden(clustered, resolution=1.5, rng=seed)
    record = score_all_cells(clustered)
    assert record["recipe"]["resolution"] == 1.5
    assert record["replay"]["exact"] == (record["summary"]["mean_ari"] == 1)
    assert record["replay"]["exact"] or seed > 100


def test_record_of_another_column_is_not_used(weak_clusters):
    run_leiden(weak_clusters, resolution=1.3, key_added="fine")
    run_leiden(weak_clusters)
    weak_clusters.uns["leiden"] = {"params": weak_clusters.uns.pop("fine")["params"]}
    assert score_all_cells(weak_clusters)["recipe"]["resolution"] == 1


def test_graph_under_any_obsp_key_is_found(clustered):
    clustered.obsp["joint"] = clustered.obsp["connectivities"].power(3)
    run_leiden(clustered, use=A.obsp["joint"])
    assert score_all_cells(clustered, graph="restrict")["recipe"]["graph_key"] == "joint"


def test_other_objective_gets_no_leiden_suggestion(clustered):
    run_leiden(clustered, resolution=0.02, objective_function="CPM")
    with pytest.raises(ValueError, match="recipe= a function") as error:
        ca.tl.subsample_stability(clustered)
    assert "LeidenRecipe" not in str(error.value)


def test_louvain_record_of_rapids_is_not_read_as_leiden(clustered):
    clustered.obs["louvain"] = clustered.obs["cell_type"]
    clustered.uns["louvain"] = {"params": {"resolution": 0.7, "n_iterations": 100, "threshold": 1e-7}}
    with assert_raises_without_mutation(clustered, r"Louvain.*LeidenRecipe\(resolution=0.7\)"):
        ca.tl.subsample_stability(clustered, "louvain")


@pytest.mark.filterwarnings("ignore:On all cells")
@pytest.mark.parametrize("case", ["graph without record", "no graph", "removed cells", "imputed latent space"])
def test_suggested_arguments_work_when_pasted(clustered, case):
    if case == "graph without record":
        del clustered.uns["neighbors"]
    elif case == "no graph":
        clustered.obsp.clear()
    elif case == "removed cells":
        clustered = clustered[::2].copy()
    else:
        ca.pp.ccimpute(clustered, ensemble="cell_type")
        clustered.obsm["X_pca"] = np.tanh(clustered.obsm["X_pca"])
        sc.pp.neighbors(clustered)
    with pytest.raises(ValueError, match="Cannot tell") as error:
        ca.tl.subsample_stability(clustered, "cell_type")
    arguments = eval(f"dict({re.search(r'such as (recipe=.*), or recipe=', str(error.value))[1]})")
    assert score_all_cells(clustered, "cell_type", **arguments)["summary"]["mean_ari"] > 0.3
