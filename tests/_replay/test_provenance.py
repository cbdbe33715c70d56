"""Coordinates that derive from imputed values."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata.acc import A
from helpers import (
    assert_raises_without_mutation,
    run_leiden,
    score_all_cells,
    to_dense,
)

import cellaccord as ca


def simulate_imputed_population(n_cells, flavor):
    adata = ca.datasets.simulate(n_cells, 600, shares=[1])
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    ca.pp.ccimpute(adata, 4, flavor=flavor, n_starts=5)
    return adata


def cluster_cells(adata, **pca):
    sc.pp.pca(adata, 20, **pca)
    sc.pp.neighbors(adata)
    run_leiden(adata)


@pytest.mark.parametrize("flavor", ["pooled", "paper"])
def test_imputed_noise_does_not_look_stable(flavor):
    adata = simulate_imputed_population(400, flavor)
    cluster_cells(adata, layer="ccimpute")
    ca.tl.subsample_stability(adata, n_runs=5, n_jobs=1)
    ca.tl.subsample_stability(adata, n_runs=5, refit=None, key_added="inflated")
    assert adata.uns["leiden_stability"]["params"]["refit"] == "impute"
    assert adata.uns["inflated"]["replay"]["inflated_by"] == "ccimpute"
    assert "inflated_by" not in adata.uns["leiden_stability"]["replay"]
    with assert_raises_without_mutation(adata, "does not impute again"):
        ca.tl.subsample_stability(adata, refit="pca")
    assert adata.obs["leiden_stability"].mean() < min(0.65, adata.obs["inflated"].mean())


@pytest.mark.parametrize(
    "case",
    [
        "in X",
        "renamed X",
        "both logged",
        "scaled X",
        "fewer genes",
        "harmony",
        "restrict",
    ],
)
def test_imputation_that_cannot_be_replayed_stops(case):
    adata = simulate_imputed_population(120, "pooled")
    if case.endswith("X"):
        adata.X = to_dense(adata.layers.pop("ccimpute"))
    if case == "scaled X":
        sc.pp.scale(adata)
    if case == "renamed X":
        adata.obs_names = "sample_" + adata.obs_names
    if case == "both logged":
        adata.X, adata.layers["ccimpute"] = adata.X.log1p(), adata.layers["ccimpute"].log1p()
    if case == "fewer genes":
        adata = adata[:, ::2].copy()
    cluster_cells(adata, layer=None if case.endswith("X") else "ccimpute")
    if case == "harmony":
        adata.obsm["X_pca_harmony"] = adata.obsm["X_pca"] + 1
        sc.pp.neighbors(adata, use_rep="X_pca_harmony")
        run_leiden(adata)
    with assert_raises_without_mutation(adata, "the imputation 'ccimpute'.*preprocess=.*refit=None"):
        ca.tl.subsample_stability(adata, graph="restrict" if case == "restrict" else "rebuild")


def test_unused_imputation_is_not_replayed():
    adata = simulate_imputed_population(120, "pooled")
    sc.pp.scale(adata)
    cluster_cells(adata)
    ca.tl.subsample_stability(adata, n_runs=1)
    assert adata.uns["leiden_stability"]["params"]["refit"] is None


@pytest.mark.filterwarnings("ignore:.*densifies")
@pytest.mark.parametrize("case", ["Harmony", "no PCA record", "scaled layer", "copied layer", "record under X_pca"])
def test_imputed_coordinates_are_recognized_by_value_and_imputed_again(case):
    adata = simulate_imputed_population(200, "paper")
    adata.obs["batch"] = pd.Categorical(np.arange(adata.n_obs) % 2)
    sc.pp.pca(adata, 10)
    if case == "scaled layer":
        sc.pp.scale(adata, use=A.layers["ccimpute"], out=A.layers["ccimpute"])
    if case == "copied layer":
        adata.layers["other"] = adata.layers.pop("ccimpute")
    options = {"out": A.obsm["X_pca"]} if case == "record under X_pca" else {}
    sc.pp.pca(adata, 10, use=A.layers["other" if case == "copied layer" else "ccimpute"], **options)
    if case == "no PCA record":
        del adata.uns["pca"], adata.varm["PCs"]
    adata.obsm["observed"] = adata.obsm["X_pca"].copy()
    if case == "Harmony":
        sc.pp.harmony_integrate(adata, A.obs["batch"], out=A.obsm["observed"], rng=0)
    sc.pp.neighbors(adata, use=A.obsm["observed"])
    run_leiden(adata)
    record = score_all_cells(adata)
    assert (record["params"]["refit"], record["summary"]["mean_ari"]) == ("impute", 1)


@pytest.mark.filterwarnings("ignore:.*densifies")
@pytest.mark.parametrize("case", ["copied PCA", "Harmony", "regressed X", "subset of cells"])
def test_observed_coordinates_stay_fixed_beside_an_imputation(case):
    adata = simulate_imputed_population(200, "paper")
    adata.obs["batch"], adata.obs["age"] = pd.Categorical(np.arange(200) % 2), np.arange(200.0)
    if case == "regressed X":
        adata.raw = adata
        sc.pp.regress_out(adata, [A.obs["age"]])
    sc.pp.pca(adata, 10)
    adata.obsm["imputed"] = adata.obsm["X_pca"].copy()
    if case == "Harmony":
        sc.pp.harmony_integrate(adata, A.obs["batch"], out=A.obsm["imputed"], rng=0)
    if case == "copied PCA":
        sc.pp.pca(adata, 10, use=A.layers["ccimpute"])
    adata = adata[:150].copy() if case == "subset of cells" else adata
    sc.pp.neighbors(adata, use=A.obsm["imputed"])
    run_leiden(adata)
    record = score_all_cells(adata)
    assert record["params"]["refit"] is None
    assert not {"inflated_by", "possibly_inflated_by"} & record["replay"].keys()


def test_untraceable_coordinates_need_an_explicit_choice():
    adata = simulate_imputed_population(120, "paper")
    adata.obsm["latent"] = np.random.default_rng(0).normal(size=(120, 5))
    sc.pp.neighbors(adata, use=A.obsm["latent"])
    run_leiden(adata)
    with assert_raises_without_mutation(adata, "cannot be traced to observed values.*preprocess=.*refit=None"):
        ca.tl.subsample_stability(adata)
    assert score_all_cells(adata, refit=None)["replay"]["possibly_inflated_by"] == "ccimpute"


@pytest.mark.parametrize("case", ["concatenated", "concatenated in X", "subset"])
def test_imputation_of_other_cells_is_refused(case):
    adata = simulate_imputed_population(200, "paper")
    adata = adata[:150].copy() if case == "subset" else ad.concat([adata[:100], adata[100:]])
    cluster_cells(adata)
    assert score_all_cells(adata)["params"]["refit"] is None
    if case == "concatenated in X":
        adata.X = adata.layers["ccimpute"].copy()
    cluster_cells(adata, layer=None if case == "concatenated in X" else "ccimpute")
    with assert_raises_without_mutation(adata, "comes from the imputation.*(cells were removed|is missing)"):
        ca.tl.subsample_stability(adata)
