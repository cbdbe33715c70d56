"""Verification of the step that built a stored graph."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata.acc import A
from helpers import (
    assert_raises_without_mutation,
    run_leiden,
    score_all_cells,
    simulate_blobs,
)
from sklearn.neighbors import KNeighborsTransformer

import cellaccord as ca
from cellaccord._neighbors.config import NeighborsConfig
from cellaccord._neighbors.connectivities import compute_connectivities
from cellaccord._neighbors.table import NeighborTable


def test_approximate_search_is_recorded_with_its_recall(clustered, monkeypatch):
    monkeypatch.setattr("cellaccord._neighbors.config.MAX_EXACT_SEARCH_CELLS", 600)
    ca.tl.subsample_stability(clustered, n_runs=2, n_jobs=1)
    record = clustered.uns["leiden_stability"]
    assert record["recipe"]["neighbors"]["search"] == "approximate"
    assert 0.95 < record["replay"]["neighbor_recall"] <= 1
    assert record["summary"]["median"] > 0.85


@pytest.mark.parametrize(
    ("modify_adata", "message"),
    [
        (lambda adata: adata.uns["neighbors"]["params"].update(bbknn={"batch_key": "b"}), "bbknn"),
        (lambda adata: adata.uns["neighbors"]["params"].update(method="snn"), "'snn'"),
        (lambda adata: adata.uns["neighbors"].pop("params"), "no record"),
        (lambda adata: adata.obsm.update(X_pca=adata.obsm["X_pca"][:, :10]), "may have changed"),
        (lambda adata: adata.obsp.update(connectivities=adata.obsp["connectivities"].sign()), "shares only"),
    ],
)
def test_other_graphs_are_not_rebuilt_as_knn(clustered, modify_adata, message):
    modify_adata(clustered)
    run_leiden(clustered, obsp="connectivities")
    with assert_raises_without_mutation(clustered, f'{message}.*graph="restrict".*preprocess='):
        ca.tl.subsample_stability(clustered)
    ca.tl.subsample_stability(clustered, graph="restrict", n_runs=1)
    assert clustered.uns["leiden_stability"]["replay"]["exact"]


@pytest.mark.parametrize("kind", ["approximate", "batch-balanced", "unweighted"])
def test_low_recall_graph_is_distinguished_from_other_kinds(kind):
    adata = simulate_blobs([2100, 2100], n_axes=40)
    table = NeighborTable.from_points(adata.X, NeighborsConfig(29), 1)
    # The farther a neighbor is, the more often it is missed.
    preserved = np.sort(
        (np.arange(28) + np.random.default_rng(0).normal(0, 12, (adata.n_obs, 28))).argsort(axis=1)[:, :14]
    )
    neighbors, distances = (np.take_along_axis(part, preserved, axis=1) for part in (table.neighbors, table.distances))
    if kind == "batch-balanced":
        neighbors[:, 7:] = (neighbors[:, 7:] + 2100) % 4200
    graph = compute_connectivities(neighbors, distances, "umap").to_csr()
    adata.obsp["connectivities"] = graph.sign() if kind == "unweighted" else graph
    adata.uns["neighbors"] = {"params": {"n_neighbors": 15, "method": "umap"}}
    run_leiden(adata, obsp="connectivities")
    if kind == "approximate":
        ca.tl.subsample_stability(adata, n_runs=1)
        assert adata.uns["leiden_stability"]["replay"]["graph_overlap"] < 0.7
    else:
        with assert_raises_without_mutation(adata, "shares only"):
            ca.tl.subsample_stability(adata, n_runs=1)


def test_gauss_graph_with_self_loops_is_rebuilt(clustered):
    sc.pp.neighbors(clustered, method="gauss", transformer=KNeighborsTransformer(n_neighbors=15))
    run_leiden(clustered)
    assert score_all_cells(clustered)["replay"]["graph_overlap"] == pytest.approx(1, abs=1e-4)


def test_stored_distances_select_the_representation(clustered):
    clustered.obsm["earlier"] = clustered.obsm["X_pca"]
    sc.pp.pca(clustered, 5, mask=np.arange(clustered.n_vars) < 100)
    assert score_all_cells(clustered)["recipe"]["representation"] == "obsm['earlier']"


def test_metric_with_unrecorded_parameters_is_refused(clustered):
    clustered.uns["neighbors"]["params"]["metric"] = "mahalanobis"
    with assert_raises_without_mutation(clustered, "'mahalanobis' are not recorded.*graph=\"restrict\""):
        ca.tl.subsample_stability(clustered)


def test_bbknn_without_recorded_batch_needs_batch_key(clustered):
    clustered.obs["batch"] = pd.Categorical(np.arange(clustered.n_obs) % 2)
    sc.pp.bbknn(clustered, 8, batch=A.obs["batch"])
    run_leiden(clustered)
    clustered.uns["neighbors"]["params"] = {"n_neighbors": 16, "method": "rapids", "trim": None}
    with assert_raises_without_mutation(clustered, "batch-balanced.*batch_key="):
        ca.tl.subsample_stability(clustered)
    assert score_all_cells(clustered, batch_key="batch")["summary"]["mean_ari"] == 1


@pytest.mark.filterwarnings("ignore:On all cells")
def test_replay_check_uses_the_graph_of_a_recipe_with_overrides(clustered):
    record = score_all_cells(clustered, recipe=ca.tl.LeidenRecipe(n_neighbors=40))
    assert record["replay"]["ari"] == record["summary"]["mean_ari"] < 1
