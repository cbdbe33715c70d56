import json

import numpy as np
import pytest
import scanpy as sc
from anndata.acc import A
from cli.command_helpers import assert_rejected_without_changes, get_command_error, read_store, run_command, write_store
from sklearn.metrics import adjusted_rand_score

import cellaccord as ca

ALL_CELLS = ("--fraction", 1, "--n-runs", 1, "--n-jobs", 1)


def compute_pca(adata):
    sc.pp.pca(adata, 3)


def compute_graph(adata):
    sc.pp.pca(adata, 3)
    sc.pp.neighbors(adata, 8)


def cluster_file(path, *options):
    """Return the summary of one run on all cells."""
    return json.loads(run_command("stability", path, path, "--cluster", *ALL_CELLS, "--json", *options))


def test_missing_column_is_computed_and_stored_column_is_never_replaced(counts, tmp_path):
    path = write_store(counts, tmp_path / "in.h5ad")
    assert "--cluster" in get_command_error("stability", path, path)
    for _ in range(2):
        cluster_file(path, "--resolution", 3, "--key", "fine")
    for options in (["--resolution", 2], ["--resolution", 3, "--layer", "dropouts"]):
        arguments = ("stability", path, path, "--cluster", "--key", "fine", *options)
        assert_rejected_without_changes(tmp_path, "--key with a new name", *arguments)
    ca.tl.standard_leiden(counts, 3)
    assert read_store(path).obs["fine"].tolist() == counts.obs["leiden"].tolist()


@pytest.mark.parametrize(("obsm_key", "options"), [("X_pca_harmony", ()), ("X_scVI", ("--use-rep", "X_scVI"))])
def test_integrated_embedding_takes_precedence_over_pca(counts, tmp_path, obsm_key, options):
    rng, expected_labels = np.random.default_rng(0), np.arange(150) % 2
    counts.obsm["X_pca"] = rng.normal(size=(150, 5))
    counts.obsm[obsm_key] = rng.normal(size=(150, 5)) + 20 * expected_labels[:, None]
    path = write_store(counts, tmp_path / "in.h5ad")
    assert cluster_file(path, "--resolution", 0.1, *options)["summary"]["mean_ari"] == 1
    assert adjusted_rand_score(read_store(path).obs["leiden"], expected_labels) == 1


def test_batch_key_clusters_harmony_and_refit_repeats_it(counts, tmp_path):
    counts.obs["donor"] = np.resize(["a", "b"], 150)
    path = write_store(counts, tmp_path / "in.h5ad")
    for _ in range(2):
        fields = cluster_file(path, "--batch-key", "donor", "--refit", "all")
    assert {step["step"]: step["status"] for step in fields["steps"]}["Harmony"] == "redone"
    assert fields["summary"]["mean_ari"] == 1
    result = read_store(path)
    expected = sc.pp.harmony_integrate(result, A.obs["donor"], use=A.obsm["X_pca"], out=True, rng=0)
    np.testing.assert_allclose(result.obsm["X_pca_harmony"], expected)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (("--batch-key", "donor"), "'group'"),
        (("--batch-key", "study"), "at least 2"),
        (("--use-rep", "X_scVI"), "obsm"),
    ],
)
def test_invalid_batch_key_or_representation_is_rejected(counts, tmp_path, options, expected_message):
    counts.obs["study"] = "a"
    path = write_store(counts, tmp_path / "in.h5ad")
    assert_rejected_without_changes(tmp_path, expected_message, "stability", path, path, "--cluster", *options)


@pytest.mark.parametrize("function_name", ["compute_pca", "compute_graph"])
@pytest.mark.parametrize("has_stored_steps", [False, True])
def test_preprocess_builds_reference_and_replaces_nothing(clustered, tmp_path, function_name, has_stored_steps):
    adata = clustered if has_stored_steps else ca.datasets.pbmc()
    path = write_store(adata, tmp_path / "in.h5ad")
    for _ in range(2):
        fields = cluster_file(path, "--key", "custom", "--preprocess", f"cli.test_cluster_option:{function_name}")
        assert fields["summary"]["mean_ari"] == 1
    result = read_store(path)
    assert result.obsm["X_pca"].shape[1] == (20 if has_stored_steps else 3)
    assert all((result.obsp[key] != graph).nnz == 0 for key, graph in adata.obsp.items())
