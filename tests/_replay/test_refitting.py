"""Detection and repetition of the steps before the neighbor graph."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata.acc import A
from helpers import assert_raises_without_mutation, list_runs, run_leiden, score_all_cells
from sklearn.metrics import adjusted_rand_score

import cellaccord as ca

pytestmark = pytest.mark.filterwarnings("ignore:.*densifies")


@pytest.fixture(scope="module")
def _study():
    """Return counts of two batches, with a batch effect and unrelated obs columns."""
    adata = ca.datasets.simulate(400, 500, de_strength=0.8)
    rng = np.random.default_rng(0)
    adata.obs["sex"] = pd.Categorical(rng.choice(["f", "m"], adata.n_obs))
    adata.obs["lane"] = pd.Categorical(rng.choice(["a", "b"], adata.n_obs))
    adata.obs["age"] = rng.normal(size=adata.n_obs)
    counts = adata.X.toarray().astype(np.float32)
    counts[(adata.obs["lane"] == "b").to_numpy(), :60] *= 3
    adata.X = type(adata.X)(counts)
    adata.obs["total"] = counts.sum(axis=1)
    return adata


@pytest.fixture
def study(_study):
    return _study.copy()


def normalize_counts(adata, target_sum=None):
    adata.X = adata.layers["counts"].copy() if "counts" in adata.layers else adata.X
    adata.layers["counts"] = adata.X.copy()
    sc.pp.normalize_total(adata, target_sum=target_sum)
    sc.pp.log1p(adata)


def run_tutorial(adata):
    normalize_counts(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=200, batch=A.obs["lane"])
    sc.pp.pca(adata, 12)
    sc.pp.harmony_integrate(adata, A.obs["lane"], out=A.obsm["integrated"], rng=0)
    sc.pp.neighbors(adata, n_pcs=8, use=A.obsm["integrated"])
    return adata


def run_scaled_analysis(adata):
    normalize_counts(adata, 5000)
    sc.pp.highly_variable_genes(adata, n_top_genes=200)
    adata.raw = adata
    adata = adata[:, adata.var["highly_variable"]].copy()
    del adata.layers["counts"]
    sc.pp.regress_out(adata, [A.obs["total"]])
    sc.pp.scale(adata, max_value=4)
    sc.pp.pca(adata, 12)
    sc.pp.neighbors(adata)
    return adata


def run_imputed_analysis(adata):
    normalize_counts(adata, 1e4)
    ca.pp.ccimpute(adata, 4, flavor="paper", n_starts=3, n_jobs=1)
    adata.X = adata.layers["ccimpute"].copy()
    sc.pp.highly_variable_genes(adata, n_top_genes=200)
    sc.pp.scale(adata, max_value=10)
    sc.pp.pca(adata, 12)
    sc.pp.neighbors(adata)
    return adata


def run_bbknn_analysis(adata):
    normalize_counts(adata)
    sc.pp.pca(adata, 12)
    sc.pp.bbknn(adata, 6, batch=A.obs["lane"], rng=0)
    return adata


def list_steps(adata, status):
    return ca.get.pipeline_steps(adata).query("status == @status")["step"].tolist()


@pytest.mark.parametrize(
    ("run_analysis", "expected_steps"),
    [
        (run_tutorial, ["normalization", "gene selection", "PCA", "Harmony", "coordinates", "neighbors"]),
        (run_scaled_analysis, ["gene selection", "regression", "scaling", "PCA", "neighbors"]),
        (run_imputed_analysis, ["normalization", "imputation", "gene selection", "scaling", "PCA", "neighbors"]),
        (run_bbknn_analysis, ["normalization", "PCA", "bbknn"]),
    ],
)
def test_refit_all_equals_the_analysis_of_the_subset(study, run_analysis, expected_steps):
    adata = run_analysis(study.copy())
    run_leiden(adata, resolution=1.5)
    assert score_all_cells(adata, refit="all")["summary"]["mean_ari"] == 1
    assert list_steps(adata, "redone") == [*expected_steps, "Leiden"]
    assert list_steps(adata, "fixed") == ["expression"]

    ca.tl.subsample_stability(adata, refit="all", n_runs=1, fraction=0.6, n_jobs=1)
    [(is_sampled, labels)] = list_runs(adata)
    subset = run_analysis(study[is_sampled].copy())
    run_leiden(subset, resolution=1.5)
    assert adjusted_rand_score(labels, subset.obs["leiden"]) == 1


def test_each_value_of_refit_ends_the_fixed_prefix_at_its_step(study):
    run_leiden(run_tutorial(study))
    for refit, expected_steps in ((None, []), ("pca", ["PCA", "Harmony", "coordinates"])):
        assert score_all_cells(study, refit=refit)["summary"]["mean_ari"] == 1
        assert list_steps(study, "redone") == [*expected_steps, "neighbors", "Leiden"]


def test_harmonypy_output_is_replayed(study):
    import harmonypy

    normalize_counts(study)
    sc.pp.pca(study, 12)
    study.obsm["corrected"] = harmonypy.run_harmony(study.obsm["X_pca"], study.obs, "lane", verbose=False).Z_corr
    sc.pp.neighbors(study, use=A.obsm["corrected"])
    run_leiden(study)
    assert score_all_cells(study, refit="all")["summary"]["mean_ari"] == 1
    assert ca.get.pipeline_steps(study).set_index("step").loc["Harmony", "detail"].startswith("harmonypy, batch='lane'")


def test_unknown_harmony_seed_is_recorded_and_two_batch_columns_need_batch_key(study):
    normalize_counts(study)
    sc.pp.pca(study, 12)
    sc.pp.harmony_integrate(study, [A.obs["lane"], A.obs["sex"]], out=A.obsm["integrated"], rng=7)
    sc.pp.neighbors(study, use=A.obsm["integrated"])
    run_leiden(study, resolution=0.3)
    with assert_raises_without_mutation(study, "Harmony with default parameters on 'sex'.*batch_key=.*preprocess="):
        ca.tl.subsample_stability(study, refit="all", batch_key="sex")
    assert score_all_cells(study, refit="all", batch_key=["lane", A.obs["sex"]])["summary"]["mean_ari"] > 0.9
    detail = ca.get.pipeline_steps(study).set_index("step").loc["Harmony", "detail"]
    assert "batch='lane', 'sex'" in detail
    assert "seed is unknown" in detail


def test_leave_out_of_harmony_batch_runs_on_the_remaining_batch(study):
    run_leiden(run_tutorial(study), resolution=0.3)
    ca.tl.subsample_stability(study, refit="all", leave_out="lane", n_jobs=1)
    assert ca.get.stability_runs(study)["ari"].min() > 0.7


def test_pca_copied_from_scaled_working_copy_is_traced(study):
    normalize_counts(study)
    sc.pp.highly_variable_genes(study, n_top_genes=200)
    working_copy = study[:, study.var["highly_variable"]].copy()
    sc.pp.scale(working_copy, max_value=10)
    sc.pp.pca(working_copy, 12)
    study.obsm["X_pca"] = working_copy.obsm["X_pca"]
    sc.pp.neighbors(study)
    run_leiden(study)
    assert score_all_cells(study, refit="all")["summary"]["mean_ari"] == 1
    assert list_steps(study, "redone")[:4] == ["normalization", "gene selection", "scaling", "PCA"]


def test_gene_selection_that_no_call_reproduces_is_reported_as_unverified(study):
    normalize_counts(study)
    study.var["highly_variable"] = np.arange(study.n_vars) % 2 == 0
    sc.pp.pca(study, 12)
    sc.pp.neighbors(study)
    run_leiden(study)
    with pytest.warns(UserWarning, match="No standard call reproduces gene selection"):
        assert score_all_cells(study, refit="all")["summary"]["mean_ari"] == 1
    assert list_steps(study, "unverified") == ["gene selection"]


def test_refit_all_refuses_latent_space(study):
    study.obsm["latent"] = np.tanh(study.X[:, :10].toarray() + np.random.default_rng(0).normal(size=(400, 10)))
    sc.pp.neighbors(study, use=A.obsm["latent"])
    run_leiden(study)
    with assert_raises_without_mutation(study, r"obsm\['latent'\] cannot be verified.*preprocess=.*refit=None"):
        ca.tl.subsample_stability(study, refit="all")
