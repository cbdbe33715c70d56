import json

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from cli.command_helpers import (
    SPECIAL_NAMES,
    assert_rejected_without_changes,
    get_command_error,
    read_store,
    run_command,
    write_store,
)
from helpers import impute_matrix, to_dense

import cellaccord as ca


@pytest.mark.parametrize("input_name", ["in.h5ad", "in.zarr"])
@pytest.mark.parametrize("output_name", ["out.h5ad", "out.zarr", None])
def test_impute_adds_results_and_preserves_other_elements(counts, tmp_path, input_name, output_name):
    counts.obs["nullable_text"] = pd.array([*SPECIAL_NAMES, None] * 25, "string")
    counts.obs["text"] = np.resize(SPECIAL_NAMES, 150)
    counts.uns["notes"] = {"array": np.arange(3), "text": "é"}
    counts.raw = counts
    original = read_store(input_path := write_store(counts, tmp_path / input_name))
    output_path = tmp_path / (output_name or input_name)
    fields = json.loads(run_command("impute", input_path, output_path, "-k", 3, "--json"))
    result = read_store(output_path)
    np.testing.assert_array_equal(to_dense(result.layers["ccimpute"]), impute_matrix(counts.X, 3))
    assert fields["n_imputed"] == result.obs["ccimpute_n_imputed"].sum() == ca.get.imputed_mask(result).nnz
    pd.testing.assert_frame_equal(result.obs[original.obs.columns], original.obs)
    for get_matrix in (lambda adata: adata.X, lambda adata: adata.raw.X, lambda adata: adata.layers["dropouts"]):
        assert (get_matrix(result) != get_matrix(original)).nnz == 0
    assert (result.uns["notes"]["array"].tolist(), result.uns["notes"]["text"]) == ([0, 1, 2], "é")
    assert not list(tmp_path.glob(".*"))
    run_command("impute", output_path, output_path, "-k", 1)
    result = read_store(output_path)
    assert result.uns["ccimpute"]["params"]["n_clusters"] == 1
    np.testing.assert_array_equal(to_dense(result.layers["ccimpute"]), impute_matrix(counts.X, 1))


def test_use_raw_reads_dense_matrix_with_reordered_genes(counts, tmp_path):
    adata = ad.AnnData(to_dense(counts.X), var=counts.var[[]])
    adata.raw = adata.copy()
    path = write_store(adata[:, ::-2].copy(), tmp_path / "in.h5ad")
    run_command("impute", path, path, "--use-raw", "-k", 3)
    np.testing.assert_array_equal(to_dense(read_store(path).layers["ccimpute"]), impute_matrix(adata.X[:, ::-2], 3))


def test_stability_matches_python_and_never_reads_x(clustered, tmp_path):
    path = write_store(clustered, tmp_path / "in.h5ad")
    with h5py.File(path, "r+") as file:
        del file["X/data"]
        file["X"].create_dataset("data", (clustered.X.nnz,), "f4", external=[(str(tmp_path / "missing"), 0, 2**30)])
    fields = json.loads(run_command("stability", path, path, "--n-runs", 3, "--seed-runs", 2, "--json"))
    ca.tl.subsample_stability(clustered, n_runs=3)
    np.testing.assert_allclose(
        [row["jaccard"] for row in fields["clusters"]], ca.get.stability_clusters(clustered)["jaccard"]
    )
    assert "seed_score" in fields["clusters"][0]
    recipe = "ca.tl.LeidenRecipe(resolution=1.0)"
    assert "4 runs" in run_command("stability", path, path, "--n-runs", 4, "--extend", "--recipe", recipe)
    assert "Recommended resolution: 0.3" in run_command("sweep", path, path, "--resolutions", "0.3,3", "--n-runs", 4)


def test_summary_lists_redone_and_fixed_steps(clustered, tmp_path):
    path = write_store(clustered, tmp_path / "in.h5ad")
    arguments = ("stability", path, path, "--n-runs", 2, "--n-jobs", 1)
    assert "redone: neighbors, Leiden; fixed: embedding" in run_command(*arguments)
    steps = json.loads(run_command(*arguments, "--refit", "all", "--json"))["steps"]
    assert {step["step"]: step["status"] for step in steps}["PCA"] == "redone"


def test_consensus_matches_python_with_or_without_clustering(clustered, tmp_path):
    ca.tl.find_consensus_clusters(expected := clustered.copy(), n_runs=3, min_distance=4)
    for adata in (
        clustered,
        ad.AnnData(obs=clustered.obs[[]], obsm=clustered.obsm, obsp=clustered.obsp, uns=clustered.uns),
    ):
        path = write_store(adata, tmp_path / "in.h5ad")
        fields = json.loads(run_command("consensus", path, path, "--n-runs", 3, "--min-distance", 4, "--json"))
        labels = read_store(path).obs["leiden_consensus"]
        assert labels.tolist() == expected.obs["leiden_consensus"].tolist()
        assert {row["cluster"]: row["n_cells"] for row in fields["clusters"]} == labels.value_counts().to_dict()
        run_command("report", path, tmp_path / "report.html", "--overwrite")


def test_audit_matches_python(counts, tmp_path):
    path = write_store(counts, tmp_path / "in.h5ad")
    assert "ccimpute" in get_command_error("audit", path, path)
    run_command("impute", path, path)
    assert "of the hidden values" in run_command("audit", path, path, "--hide", 0.1)
    ca.pp.ccimpute(counts)
    ca.tl.imputation_audit(counts, hide=0.1)
    assert ca.get.imputation_audit(read_store(path)).to_csv() == ca.get.imputation_audit(counts).to_csv()


def test_engine_option_applies_to_subsets_and_seed_control(clustered, tmp_path):
    path = write_store(clustered, tmp_path / "in.h5ad")
    run_command("stability", path, path, "--n-runs", 2, "--seed-runs", 2, "--engine", "native")
    for key in ("leiden_stability", "leiden_seed_stability"):
        assert ca.get.result_info(read_store(path), key).params["engine"] == "native"


def test_recipe_option_evaluates_no_code(clustered, tmp_path):
    path = write_store(clustered, tmp_path / "in.h5ad")
    assert_rejected_without_changes(tmp_path, "Cannot parse --recipe", "stability", path, path, "--recipe", "print(1)")


def test_key_added_cannot_replace_obs_index(clustered, tmp_path):
    clustered.obs.index.name = "cell"
    path = write_store(clustered, tmp_path / "in.h5ad")
    options = ("--key-added", "cell", "--n-runs", 2, "--resolutions", 0.3)
    initial_bytes = path.read_bytes()
    assert "index of obs" in get_command_error("sweep", path, path, *options)
    assert path.read_bytes() == initial_bytes
