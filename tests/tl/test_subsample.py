"""The arguments of `subsample_stability`."""

import logging

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata.acc import A
from helpers import (
    assert_raises_without_mutation,
    run_leiden,
    simulate_blobs,
)

import cellaccord as ca


def test_stratify_and_leave_out(clustered):
    ca.tl.subsample_stability(clustered, stratify="cell_type", fraction=0.5, n_runs=3)
    is_sampled = pd.DataFrame(clustered.obsm["leiden_stability_labels"] >= 0).groupby(
        clustered.obs["cell_type"].to_numpy()
    )
    assert (is_sampled.sum().sub(is_sampled.size() / 2, axis=0).abs() <= 0.5).all(axis=None)

    clustered.obs["donor"] = np.resize(["a", "b", "c/d"], clustered.n_obs)
    ca.tl.subsample_stability(clustered, leave_out="donor")
    left_out = ca.get.stability_runs(clustered)["left_out"].to_numpy()
    assert left_out.tolist() == ["a", "b", "c/d"]
    np.testing.assert_array_equal(
        clustered.obsm["leiden_stability_labels"] < 0, clustered.obs[["donor"]].to_numpy() == left_out
    )
    assert clustered.obs["leiden_stability_se"].isna().all()


@pytest.mark.filterwarnings("ignore:Observation names")
def test_duplicate_cells_and_names_in_a_disconnected_graph():
    adata = simulate_blobs([60, 60, 60], spread=50)
    adata.X[:25] = adata.X[0]
    adata.obs_names = ["same"] * adata.n_obs
    sc.pp.neighbors(adata)
    run_leiden(adata, resolution=0.05)
    ca.tl.subsample_stability(adata, n_runs=4)
    assert adata.obs["leiden_stability"][60:].min() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": "nope"}, "'leiden'"),
        ({"fraction": 80}, "at most 1"),
        ({"fraction": 0.01}, "7 cells, too few for n_neighbors=15"),
        ({"n_runs": 10**6}, "1 to 10,000"),
        ({"graph": "keep"}, "'restrict'"),
        ({"graph": "restrict", "refit": "pca"}, "nothing can be refitted"),
        ({"refit": "impute"}, "does not come from"),
        ({"stratify": "nope"}, "stratify='nope'"),
        ({"recipe": "leiden"}, "LeidenRecipe"),
        ({"key_added": "cell_type"}, "another key_added"),
        ({"key_added": "leiden"}, "another key_added"),
    ],
)
def test_invalid_arguments_raise_without_mutation(clustered, options, message):
    with assert_raises_without_mutation(clustered, message, (ValueError, KeyError, TypeError)):
        ca.tl.subsample_stability(clustered, **options)


def test_leave_out_reports_clusters_of_one_donor_as_specific():
    adata = simulate_blobs([100, 100, 100], spread=20)
    sc.pp.neighbors(adata)
    run_leiden(adata, resolution=0.1)
    adata.obs["donor"] = ["a", "b"] * 100 + ["a"] * 98 + ["b"] * 2
    ca.tl.subsample_stability(adata, leave_out=A.obs["donor"])
    clusters = ca.get.stability_clusters(adata)
    assert clusters["verdict"].tolist() == ["holds", "holds", "specific to a"]
    assert clusters.loc["2", "jaccard"] == 1  # the run with 2 of its cells does not count
    assert ca.get.cluster_composition(adata, groupby="donor").to_numpy().tolist() == [[50, 50], [50, 50], [98, 2]]
    assert ca.get.cluster_composition(adata, groupby="donor", normalize=True).loc["2", "a"] == 0.98


def test_single_cluster_is_refused(clustered):
    run_leiden(clustered, resolution=0.0)
    with assert_raises_without_mutation(clustered, "one cluster only"):
        ca.tl.subsample_stability(clustered)


def test_accessors_and_seed_sequence_are_accepted(clustered, caplog, monkeypatch):
    recipe = ca.tl.LeidenRecipe(graph_key=A.obsp["connectivities"])
    options = {"recipe": recipe, "stratify": A.obs["cell_type"], "rng": np.random.SeedSequence(1)}
    monkeypatch.setattr(logging.getLogger("scverse"), "propagate", True)
    with caplog.at_level("INFO", "scverse.cellaccord"):
        ca.tl.subsample_stability(clustered, A.obs["leiden"], n_runs=2, **options)
    assert "redone: neighbors, Leiden; fixed: embedding" in caplog.text
    assert "obsm['leiden_stability_labels']" in caplog.text
    params = clustered.uns["leiden_stability"]["params"]
    ca.tl.subsample_stability(clustered, n_runs=2, stratify=params["stratify"], rng=params["rng"], key_added="again")
    np.testing.assert_array_equal(clustered.obsm["again_labels"], clustered.obsm["leiden_stability_labels"])


def test_generator_is_recorded_as_a_seed(clustered):
    ca.tl.subsample_stability(clustered, n_runs=2, rng=np.random.default_rng(1))
    ca.tl.subsample_stability(
        clustered, n_runs=2, rng=clustered.uns["leiden_stability"]["params"]["rng"], key_added="again"
    )
    np.testing.assert_array_equal(clustered.obsm["again_labels"], clustered.obsm["leiden_stability_labels"])
