"""`tl.score_separation` and `get.cluster_separation`."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import assert_raises_without_mutation, simulate_blobs
from simulations import cluster_points, simulate_gradient

import cellaccord as ca


@pytest.fixture
def annotated():
    """Two populations. The first is cut into "left" and "right", and 5 cells have no label."""
    adata = simulate_blobs([300, 100])
    labels = np.where(adata.obs["group"] == "1", "other", np.where(adata.X[:, 5] < 0, "left", "right"))
    adata.obs["type"] = pd.Categorical([None] * 5 + labels[5:].tolist())
    adata.obsm["X_latent"] = adata.X.copy()
    return adata


def list_verdicts(adata):
    pairs = ca.get.cluster_separation(adata, "type")
    return {frozenset(row[:2]): row[2] for row in pairs[["cluster_a", "cluster_b", "verdict"]].to_numpy()}


def test_annotation_without_graph_survives_storage_renaming_and_reordering(annotated, tmp_path):
    ca.tl.score_separation(annotated, "type")
    annotated.write_h5ad(tmp_path / "annotated.h5ad")
    adata = ad.read_h5ad(tmp_path / "annotated.h5ad")[::-1].copy()
    adata.obs["type"] = (
        adata.obs["type"].cat.rename_categories({"left": "z"}).cat.reorder_categories(["other", "z", "right"])
    )
    verdicts = list_verdicts(adata)
    assert verdicts.pop(frozenset(["z", "right"])) == "no gap"
    assert set(verdicts.values()) == {"separated"}


def test_stable_cuts_through_a_gradient_are_marked_in_the_table_of_clusters():
    adata = cluster_points(simulate_gradient(curved=True), resolution=1)
    ca.tl.subsample_stability(adata, n_runs=8, n_jobs=1)
    ca.tl.score_separation(adata)
    table = ca.get.stability_clusters(adata)
    assert (table["verdict"] == "holds").any()
    assert table["no_gap_to"].notna().all()


@pytest.mark.parametrize("change", ["labels", "cells", "coordinates"])
def test_stale_result_is_refused(annotated, change):
    ca.tl.score_separation(annotated, "type", use_rep="X_latent")
    if change == "labels":
        annotated.obs["type"] = np.roll(annotated.obs["type"], 1)
    elif change == "cells":
        annotated = annotated[:-1].copy()
    else:
        annotated.obsm["X_latent"] *= 2
    with pytest.raises(ca.get.StaleResultError):
        ca.get.cluster_separation(annotated, "type")


def test_n_pcs_selects_the_columns_and_wide_coordinates_are_reduced(annotated):
    annotated.obsm["X_latent"] = np.hstack([np.random.default_rng(1).normal(size=(400, 150)), annotated.X])
    ca.tl.score_separation(annotated, "group", use_rep="X_latent")
    assert ca.get.cluster_separation(annotated, "group")["verdict"].tolist() == ["separated"]
    ca.tl.score_separation(annotated, "group", use_rep="X_latent", n_pcs=20)
    assert ca.get.cluster_separation(annotated, "group")["verdict"].tolist() == ["no gap"]


def test_result_does_not_depend_on_n_jobs(clustered):
    first, second = (ca.tl.score_separation(clustered, n_jobs=n_jobs, copy=True) for n_jobs in (1, 2))
    assert ca.get.cluster_separation(first).equals(ca.get.cluster_separation(second))
    assert "leiden_separation" not in clustered.uns


@pytest.mark.parametrize("options", [{"alpha": 0}, {"n_pcs": 0}, {"n_pcs": 11, "use_rep": "X_latent"}])
def test_invalid_arguments(annotated, options):
    with assert_raises_without_mutation(annotated, next(iter(options))):
        ca.tl.score_separation(annotated, "type", **options)
