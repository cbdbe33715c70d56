"""Reuse of stored runs by `extend` and `checkpoint`."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from anndata import read_h5ad
from helpers import (
    assert_raises_without_mutation,
    score_all_cells,
)

import cellaccord as ca
from cellaccord._replay.pipeline import Pipeline


def test_extending_and_resuming_give_the_result_of_one_call(clustered, tmp_path, monkeypatch):
    expected = ca.tl.subsample_stability(clustered, n_runs=5, copy=True)
    ca.tl.subsample_stability(clustered, n_runs=3, checkpoint=tmp_path)
    calls, run = [], Pipeline.compute_labels
    monkeypatch.setattr(Pipeline, "compute_labels", lambda *arguments: calls.append(arguments) or run(*arguments))
    for options in ({"extend": True}, {"checkpoint": tmp_path}):
        actual = ca.tl.subsample_stability(clustered, n_runs=5, copy=True, n_jobs=1, **options)
        pd.testing.assert_frame_equal(actual.obs, expected.obs)
    assert len(calls) == 4
    with assert_raises_without_mutation(clustered, "it has fraction=0.8"):
        ca.tl.subsample_stability(clustered, n_runs=5, fraction=0.5, extend=True)


def keep_first_components(adata, n_components=5):
    adata.obsm["X_pca"] = adata.obsm["X_pca"][:, :n_components]


@pytest.mark.filterwarnings("ignore:On all cells")
def test_preprocess_runs_are_reused_only_for_same_data_and_code(clustered, tmp_path):
    clustered.obs["donor"] = np.resize(["a", "b"], clustered.n_obs).astype(object)
    steps = partial(keep_first_components, n_components=4)
    ca.tl.subsample_stability(clustered, preprocess=steps, n_runs=1, checkpoint=tmp_path / "runs")
    clustered.write_h5ad(tmp_path / "saved.h5ad")
    ca.tl.subsample_stability(saved := read_h5ad(tmp_path / "saved.h5ad"), preprocess=steps, n_runs=2, extend=True)
    assert saved.obsm["leiden_stability_labels"].shape[1] == 2

    def redefine_function(adata, n_components):
        adata.obsm["X_pca"] = adata.obsm["X_pca"][:, :n_components] * 2

    redefine_function.__qualname__ = "keep_first_components"
    for other in (partial(keep_first_components, n_components=3), partial(redefine_function, n_components=4)):
        with assert_raises_without_mutation(clustered, "recipe or its data differ"):
            ca.tl.subsample_stability(clustered, preprocess=other, n_runs=2, extend=True)
    clustered.X.data[0] += 1
    with assert_raises_without_mutation(clustered, "recipe or its data differ"):
        ca.tl.subsample_stability(clustered, preprocess=steps, n_runs=2, extend=True)
    ca.tl.subsample_stability(clustered, preprocess=steps, n_runs=1, checkpoint=tmp_path / "runs")
    assert len(list((tmp_path / "runs").iterdir())) == 2


class ComponentSelector:
    def __init__(self, count):
        self.count = count

    def __call__(self, adata):
        keep_first_components(adata, self.count)


def create_closure(count):
    return lambda adata: keep_first_components(adata, count)


def create_function_with_global(count):
    namespace = {"COUNT": count}
    exec("def select(adata): adata.obsm['X_pca'] = adata.obsm['X_pca'][:, :COUNT]", namespace)
    return namespace["select"]


@pytest.mark.filterwarnings("ignore:On all cells")
@pytest.mark.parametrize("create_function", [ComponentSelector, create_closure, create_function_with_global])
def test_digest_covers_the_state_of_a_function(clustered, create_function):
    digests = [score_all_cells(clustered, preprocess=create_function(count))["params"]["digest"] for count in (3, 3, 4)]
    assert digests[0] == digests[1] != digests[2]


def test_digest_covers_the_package_version(clustered, monkeypatch):
    digest = score_all_cells(clustered)["params"]["digest"]
    monkeypatch.setattr("cellaccord._replay.fingerprint.get_library_version", lambda name: "99")
    assert score_all_cells(clustered)["params"]["digest"] != digest
