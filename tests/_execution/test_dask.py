"""A real cluster of processes on loopback gives the single-process result, also when it loses a worker."""

import os
import signal

import anndata as ad
import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from anndata import AnnData
from click.testing import CliRunner
from distributed import Client, LocalCluster
from helpers import impute_matrix, to_dense

import cellaccord as ca
from cellaccord.cli import main


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


def create_worker_killer(marker):
    """Return a function that kills the first worker to call it."""
    parent = os.getpid()

    def kill_worker():
        if os.getpid() != parent and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    return kill_worker


@pytest.mark.parametrize("kill", [False, True])
def test_imputation(cluster, tmp_path, kill):
    x = ca.datasets.simulate(700, 300, de_strength=1).X
    kill_worker = create_worker_killer(tmp_path / "killed")

    def sparse_block(block, block_id=None):
        if kill and block_id[0] == 3:
            kill_worker()
        return sp.csr_matrix(block)

    adata = AnnData(da.from_array(to_dense(x), (130, -1)).map_blocks(sparse_block, meta=x[:0, :0]))
    with Client(cluster):
        ca.pp.ccimpute(adata)
        assert isinstance(adata.layers["ccimpute"], da.Array)
        layer = adata.layers["ccimpute"].compute()
    assert sp.issparse(layer)
    np.testing.assert_allclose(to_dense(layer), impute_matrix(x), rtol=1e-6)
    assert (tmp_path / "killed").exists() == kill


def test_stability(cluster, clustered, tmp_path):
    expected = ca.tl.subsample_stability(clustered, n_runs=8, n_jobs=1, copy=True).obsm["leiden_stability_labels"]
    kill_worker = create_worker_killer(tmp_path / "killed")
    calls = tmp_path / "calls"

    def kill_worker_midway(adata):
        adata.obsm["X_pca"] = -adata.obsm["X_pca"]
        with calls.open("a") as file:
            file.write(".")
        if calls.stat().st_size > 3:
            kill_worker()

    with Client(cluster):
        for options in ({}, {"preprocess": kill_worker_midway}):
            ca.tl.subsample_stability(clustered, n_runs=8, **options)
            np.testing.assert_array_equal(clustered.obsm["leiden_stability_labels"], expected)
    assert (tmp_path / "killed").exists()


def test_command_line_takes_a_scheduler(cluster, counts, tmp_path):
    path = tmp_path / "counts.h5ad"
    counts.write_h5ad(path)
    for command in (["impute"], ["stability", "--cluster", "--n-runs", "2"]):
        result = CliRunner().invoke(main, [*command, str(path), str(path), "--scheduler", cluster.scheduler_address])
        assert result.exit_code == 0, result.output
    np.testing.assert_allclose(to_dense(ad.read_h5ad(path).layers["ccimpute"]), impute_matrix(counts.X), rtol=1e-6)
