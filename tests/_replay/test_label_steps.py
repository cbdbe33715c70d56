"""Annotations, sub-clusters and other columns that derive from a clustering."""

import numpy as np
import pandas as pd
import pytest
from helpers import list_runs, run_leiden, score_all_cells
from sklearn.metrics import adjusted_rand_score

import cellaccord as ca


def annotate_clusters(adata, key):
    cell_types = pd.crosstab(adata.obs[key], adata.obs["cell_type"]).idxmax(axis=1).astype(str)
    assert cell_types.duplicated().any()
    return adata.obs[key].astype(str).map(cell_types)


def match_to_parents(parents, labels):
    return pd.Series(labels).map(pd.crosstab(labels, np.asarray(parents)).idxmax(axis=1)).to_numpy()


def test_annotation_maps_each_cluster_of_a_run_through_its_parent(clustered):
    run_leiden(clustered, resolution=2)
    clustered.obs["annotation"] = annotate_clusters(clustered, "leiden")
    for key in ("leiden", "annotation"):
        ca.tl.subsample_stability(clustered, key, n_runs=2, n_jobs=1)
    assert clustered.uns["annotation_stability"]["replay"]["uses_reference"]
    assert not clustered.uns["leiden_stability"]["replay"]["uses_reference"]
    mapping = clustered.obs.groupby("leiden", observed=True)["annotation"].first()
    for (is_sampled, labels), (_, actual) in zip(list_runs(clustered), list_runs(clustered, "annotation"), strict=True):
        parents = match_to_parents(clustered.obs["leiden"][is_sampled].astype(int), labels)
        assert adjusted_rand_score(mapping[parents.astype(str)], actual) == 1


@pytest.mark.parametrize("flavor", ["igraph", "leidenalg"])
def test_clusters_joined_in_place_are_replayed(clustered, flavor):
    run_leiden(clustered, resolution=2, flavor=flavor)
    clustered.obs["leiden"] = annotate_clusters(clustered, "leiden")
    record = score_all_cells(clustered)
    assert (record["summary"]["mean_ari"], record["recipe"]["flavor"]) == (1, flavor)


def test_annotation_with_unlabeled_clusters_is_replayed(clustered):
    clustered.obs["annotation"] = clustered.obs["leiden"].astype(str).map({"0": "a", "1": "a", "2": "b"})
    assert score_all_cells(clustered, "annotation")["summary"]["mean_ari"] == 1


def test_subclusters_of_a_run_equal_scanpy_on_the_matched_clusters(clustered):
    selected = clustered.obs["leiden"].value_counts().index[:2].tolist()
    run_leiden(clustered, resolution=0.8, restrict_to=("leiden", selected), key_added="sub")
    ca.tl.subsample_stability(clustered, "sub", graph="restrict", n_runs=1)
    [(is_sampled, actual)] = list_runs(clustered, "sub")
    subset = clustered[is_sampled].copy()
    run_leiden(subset, key_added="run")
    is_selected = np.isin(match_to_parents(subset.obs["leiden"].astype(str), subset.obs["run"].to_numpy()), selected)
    run_clusters = subset.obs["run"][is_selected].unique().tolist()
    run_leiden(subset, resolution=0.8, restrict_to=("run", run_clusters), key_added="expected")
    assert adjusted_rand_score(subset.obs["expected"], actual) == 1


def test_nested_renamed_and_annotated_subclusters_are_replayed(clustered):
    run_leiden(clustered, resolution=0.8, restrict_to=("leiden", ["0", "1"]), key_added="first")
    largest = clustered.obs["first"].value_counts().index[0]
    run_leiden(clustered, resolution=1.2, restrict_to=("first", [largest]), key_added="second")
    clustered.obs["second"] = clustered.obs["second"].cat.rename_categories(lambda name: f"type {name}!")
    clustered.obs["annotation"] = clustered.obs["second"].cat.codes // 2
    assert score_all_cells(clustered, "annotation")["summary"]["mean_ari"] == 1
    steps = ca.get.pipeline_steps(clustered, "annotation")["step"].tolist()
    assert steps[-4:] == ["Leiden", "sub-clustering", "sub-clustering", "annotation"]
    ca.tl.seed_stability(clustered, "second", n_runs=3, n_jobs=1)
    assert 0.5 < ca.get.stability_runs(clustered, "second_seed_stability")["ari"].min() < 1


def test_column_copied_from_sweep_has_that_setting(clustered):
    ca.tl.stability_sweep(clustered, resolutions=[0.2, 0.6], n_runs=2, n_jobs=1)
    clustered.obs["selected"] = clustered.obsm["leiden_sweep_labels"][:, 1]
    record = score_all_cells(clustered, "selected")
    assert (record["recipe"]["resolution"], record["replay"]["uses_reference"]) == (0.6, False)
