"""Worker processes and threads after an error or an interrupt."""

import multiprocessing
import time

import pytest
import scanpy as sc
from helpers import assert_raises_without_mutation
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_info, threadpool_limits

import cellaccord as ca


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_failing_run_leaves_no_result_and_no_worker(clustered, monkeypatch, error):
    monkeypatch.setattr("cellaccord._execution.executors.STARTUP_SECONDS", 0)

    def raise_error(adata):
        if adata.n_obs < clustered.n_obs:
            raise error("in a worker")
        sc.pp.pca(adata, 20)

    with assert_raises_without_mutation(clustered, "in a worker", error):
        ca.tl.subsample_stability(clustered, preprocess=raise_error, n_runs=4, n_jobs=2)
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("function", [ca.tl.subsample_stability, ca.tl.seed_stability, ca.tl.stability_sweep])
@pytest.mark.parametrize(
    "step", ["_execution.executors.Executor.map_tasks", "_stability.contingency.ContingencyTable.compute_jaccard"]
)
def test_ctrl_c_before_or_after_the_runs_stops_the_workers(clustered, monkeypatch, function, step):
    def interrupt(*_, **__):
        assert multiprocessing.active_children()
        raise KeyboardInterrupt("Ctrl-C")

    monkeypatch.setattr("cellaccord._execution.executors.STARTUP_SECONDS", 0)
    monkeypatch.setattr(f"cellaccord.{step}", interrupt)
    with assert_raises_without_mutation(clustered, "Ctrl-C", KeyboardInterrupt):
        function(clustered, n_runs=2, n_jobs=2)
    assert not multiprocessing.active_children()


def test_ctrl_c_during_kmeans_waits_for_runs_and_restores_thread_limits(clustered, monkeypatch, tmp_path):
    fit_predict, running = KMeans.fit_predict, set()

    def fit_slowly(model, points):
        running.add(model)
        time.sleep(0.2)
        labels = fit_predict(model, points)
        running.remove(model)
        return labels

    def interrupt(*_):
        time.sleep(0.05)  # for the next runs to start
        raise KeyboardInterrupt("Ctrl-C")

    ca.tl.kmeans(clustered, 3)
    monkeypatch.setattr(KMeans, "fit_predict", fit_slowly)
    monkeypatch.setattr("cellaccord._execution.cache.CheckpointFile.save", interrupt)
    with threadpool_limits(2):
        limits = threadpool_info()
        with assert_raises_without_mutation(clustered, "Ctrl-C", KeyboardInterrupt):
            ca.tl.subsample_stability(clustered, "kmeans", n_runs=8, n_jobs=2, checkpoint=tmp_path)
        assert not running
        assert threadpool_info() == limits
