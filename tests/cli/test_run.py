import json
import signal

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from cli.command_helpers import (
    assert_rejected_without_changes,
    get_command_error,
    read_store,
    read_tree,
    run_command,
    write_store,
)
from click.testing import CliRunner
from helpers import impute_matrix, run_leiden, to_dense

import cellaccord as ca
from cellaccord.cli import _atomic_output, main

OPTIONS = ("--n-runs", 3, "--n-jobs", 1)


@pytest.fixture
def embedded(counts):
    """Return counts with a stored UMAP, which saves its computation."""
    counts.obsm["X_umap"] = np.random.default_rng(0).normal(size=(150, 2))
    return counts


@pytest.fixture
def stub_report(monkeypatch):
    """Skip the figures in tests of the file handling."""
    monkeypatch.setattr(ca, "write_report", lambda adata, path, **options: path.write_text("report"), raising=False)


def test_demo_writes_all_outputs(tmp_path):
    assert "clusters hold" in run_command("demo", "--out", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        *("cells.csv", "clusters.csv", "consensus_clusters.csv", "imputation_audit.csv", "pbmc.cellxgene.h5ad"),
        *("pbmc.h5ad", "report.html", "run.json", "separation.csv"),
    ]
    result, exported = read_store(tmp_path / "pbmc.h5ad"), read_store(tmp_path / "pbmc.cellxgene.h5ad")
    assert (result.X != ca.datasets.pbmc().X).nnz == (result.layers["ccimpute"] != exported.X).nnz == 0
    assert exported.obsm["X_umap"].shape == (700, 2)
    clusters = ca.get.stability_clusters(result)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "clusters.csv")["seed_jaccard"], clusters["seed_jaccard"])
    consensus_sizes = pd.read_csv(tmp_path / "consensus_clusters.csv")["n_cells"]
    assert consensus_sizes.tolist() == result.obs["leiden_consensus"].value_counts(sort=False).tolist()
    html = (tmp_path / "report.html").read_text("utf-8")
    assert (
        html.count("Cluster tree</h3>") == html.count("Consensus clusters</h3>") == html.count(" Stability</h3>") == 1
    )
    verdicts = pd.read_csv(tmp_path / "cells.csv")["leiden_stability_verdict"]
    assert verdicts.tolist() == exported.obs["leiden_stability_verdict"].tolist()
    assert_rejected_without_changes(tmp_path, "--overwrite", "demo", "--out", tmp_path)


def test_batch_key_integrates_and_appears_in_report(embedded, tmp_path):
    embedded.obs["lane"] = np.resize(["1-2", "b"], 150)
    path = write_store(embedded, tmp_path / "in.zarr")
    fields = json.loads(run_command("run", path, "--out", tmp_path / "out", "--batch-key", "lane", "--json", *OPTIONS))
    assert "X_pca_harmony" in fields["stability"]["recipe"]["representation"]
    assert pd.read_csv(tmp_path / "out/composition.csv").groupby("group")["n_cells"].sum().to_dict() == {
        "'1-2": 75,
        "b": 75,
    }
    html = (tmp_path / "out/report.html").read_text("utf-8")
    for expected_text in (
        "Composition by lane",
        "“lane” with Harmony",
        "doi:10.1038/s41592-019-0619-0",
        "Imputation audit",
    ):
        assert expected_text in html
    run_command("run", path, "--out", tmp_path / "out", "--overwrite", *OPTIONS)
    assert not (tmp_path / "out/composition.csv").exists()


@pytest.mark.usefixtures("stub_report")
@pytest.mark.parametrize("unscaled_slot", ["raw", "counts", None])
def test_stored_analysis_is_kept_and_unscaled_matrix_is_imputed(embedded, logged, tmp_path, unscaled_slot):
    unscaled = logged.copy()
    if unscaled_slot == "raw":
        logged.raw = unscaled
    elif unscaled_slot == "counts":
        logged.layers["counts"] = unscaled.X
    logged.X = sc.pp.scale(to_dense(logged.X))
    sc.pp.pca(logged, 10)
    sc.pp.neighbors(logged)
    for resolution in (3, 0.8):
        run_leiden(logged, resolution=resolution, key_added=f"res{resolution}")
    arguments = ("run", write_store(logged, tmp_path / "in.h5ad"), "--out", tmp_path / "out", *OPTIONS)
    if unscaled_slot:
        run_command(*arguments)
    else:
        with pytest.warns(UserWarning, match="nothing was imputed"):
            run_command(*arguments)
    result = read_store(tmp_path / "out/in.h5ad")
    assert ("leiden" in result.obs, "res0.8_stability" in result.obs) == (False, True)
    np.testing.assert_array_equal(result.obsm["X_umap"], embedded.obsm["X_umap"])
    if unscaled_slot:
        np.testing.assert_array_equal(to_dense(result.layers["ccimpute"]), impute_matrix(unscaled.X))


@pytest.mark.usefixtures("stub_report")
def test_step_that_clustering_does_not_support_is_skipped_with_warning(clustered, tmp_path):
    clustered.obsm = {"X_umap": clustered.obsm["X_pca"][:, :2]}
    arguments = ("run", write_store(clustered, tmp_path / "in.h5ad"), "--out", tmp_path / "out", "--graph", "restrict")
    with pytest.warns(UserWarning, match="was skipped"):
        run_command(*arguments, *OPTIONS)
    assert [(tmp_path / f"out/{name}.csv").exists() for name in ("clusters", "separation")] == [True, False]


@pytest.mark.usefixtures("stub_report")
def test_stored_imputation_is_kept_and_audited(embedded, tmp_path):
    ca.pp.ccimpute(embedded, 2, key_added="imputed")
    run_command("run", write_store(embedded, tmp_path / "in.h5ad"), "--out", tmp_path / "out", *OPTIONS)
    exported = read_store(tmp_path / "out/in.cellxgene.h5ad")
    assert (embedded.layers["imputed"] != exported.X).nnz == 0
    assert ("ccimpute" in exported.uns, "imputed_audit" in exported.uns) == (False, True)


@pytest.mark.usefixtures("stub_report")
def test_several_inputs_continue_after_failure_and_resume(embedded, tmp_path):
    paths = [tmp_path / name / "counts.h5ad" for name in ("a", "b")]
    for path in paths:
        path.parent.mkdir()
    paths[0].write_text("truncated")
    write_store(embedded, paths[1])
    arguments = ["run", *map(str, (*paths, "--out", tmp_path / "out", *OPTIONS))]
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, result.stderr.splitlines()[-1]) == (1, "Error: 1 of 2 inputs failed: a_counts.")
    table = pd.read_csv(tmp_path / "out/summary.csv", index_col="name")
    assert table["status"].to_dict() == {"a_counts": "failed", "b_counts": "complete"}
    assert "cannot be opened" in table.at["a_counts", "error"]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["b_counts", "summary.csv"]

    modification_time = (tmp_path / "out/b_counts/report.html").stat().st_mtime_ns
    write_store(embedded[:100].copy(), paths[0])
    run_command(*arguments)
    assert pd.read_csv(tmp_path / "out/summary.csv")["n_cells"].tolist() == [100, 150]
    assert (tmp_path / "out/b_counts/report.html").stat().st_mtime_ns == modification_time


@pytest.mark.usefixtures("stub_report")
def test_changed_input_or_option_requires_overwrite(embedded, tmp_path):
    path = write_store(embedded, tmp_path / "in.h5ad")
    arguments = ("run", path, "--out", tmp_path / "out", *OPTIONS)
    assert run_command(*arguments) == run_command(*arguments)
    assert_rejected_without_changes(tmp_path, "--overwrite", *arguments, "--rng", 1)
    write_store(embedded[::-1].copy(), path)
    assert_rejected_without_changes(tmp_path, "--overwrite", *arguments)


def test_input_and_foreign_summary_are_never_replaced(embedded, tmp_path):
    path = write_store(embedded, tmp_path / "in.h5ad")
    assert_rejected_without_changes(tmp_path, "is IN", "run", path, "--out", tmp_path, "--overwrite")
    store = write_store(embedded, tmp_path / "in.zarr")
    assert_rejected_without_changes(tmp_path, "zarr store", "run", store, "--out", store / "out")
    (tmp_path / "summary.csv").write_text("notes")
    assert_rejected_without_changes(tmp_path, "--overwrite", "run", path, store, "--out", tmp_path)


def test_interruption_leaves_only_checkpoint(embedded, tmp_path, monkeypatch):
    monkeypatch.setattr(ca.tl, "imputation_audit", lambda *args, **kwargs: signal.raise_signal(signal.SIGTERM))
    message = get_command_error("run", write_store(embedded, tmp_path / "in.h5ad"), "--out", tmp_path / "out", *OPTIONS)
    assert message == "Error: Interrupted by SIGTERM. Repeat the command to resume."
    assert {path.suffix for path, content in read_tree(tmp_path / "out").items() if content} == {".npz"}


@pytest.mark.usefixtures("stub_report")
def test_signal_during_commit_stops_before_next_input(embedded, tmp_path, monkeypatch):
    commit_output = _atomic_output._commit_output
    monkeypatch.setattr(
        _atomic_output, "_commit_output", lambda *args: (signal.raise_signal(signal.SIGTERM), commit_output(*args))
    )
    paths = [write_store(embedded, tmp_path / f"{name}.h5ad") for name in "ab"]
    assert "SIGTERM" in get_command_error("run", *paths, "--out", tmp_path / "out", *OPTIONS)
    assert [path.parent.name for path in tmp_path.glob("out/*/run.json")] == ["a"]
