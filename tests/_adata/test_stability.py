"""Stored stability results: the migration from format 1, and the resolution of keys."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from helpers import take_snapshot

import cellaccord as ca


@pytest.fixture
def format_1():
    return ad.read_h5ad(Path(__file__).parents[1] / "data" / "format_1.h5ad")


def test_format_1_table_of_clusters_is_returned_whole(format_1):
    stored = format_1.uns["leiden_stability"]["clusters"]
    stored["verdict"] = ["merges with " + stored.index[1], *stored["verdict"].iloc[1:]]
    snapshot = take_snapshot(format_1)
    clusters = ca.get.stability_clusters(format_1)
    assert clusters[stored.columns].to_numpy().tolist() == stored.to_numpy().tolist()
    assert clusters["merge_target"].iloc[0] == stored.index[1]
    assert take_snapshot(format_1) == snapshot


def test_format_1_results_have_steps_and_are_not_stale(format_1):
    results = ca.get.stored_results(format_1)
    assert results["stale"].isna().all()
    assert {"imputation", "stability", "stability sweep"} <= set(results["kind"])
    for key in results.index[results["column"].notna()]:
        assert ca.get.pipeline_steps(format_1, key).iloc[-1].tolist()[:2] == ["Leiden", "redone"]


def test_format_1_result_is_replaced_by_a_rerun(format_1):
    ca.tl.subsample_stability(format_1, n_runs=2, refit=None)
    assert format_1.uns["leiden_stability"]["format_version"] == 2


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_tables_survive_saving(analyzed, tmp_path, suffix):
    getattr(analyzed, f"write_{suffix}")(path := tmp_path / f"saved.{suffix}")
    saved = getattr(ad, f"read_{suffix}")(path)
    for getter in (ca.get.stability_clusters, ca.get.pipeline_steps, ca.get.stability_sweep):
        pd.testing.assert_frame_equal(getter(saved), getter(analyzed))


def test_column_with_several_results_lists_their_keys(clustered):
    ca.tl.seed_stability(clustered, n_runs=1)
    with pytest.raises(KeyError, match="no stability result"):
        ca.get.stability_runs(clustered)
    for key in ("first", "second"):
        ca.tl.score_runs(clustered, runs=[clustered.obs["leiden"]], key_added=key)
    with pytest.raises(KeyError, match="'first', 'second'"):
        ca.get.stability_runs(clustered)


def test_sweep_is_stale_after_its_graph_is_replaced(analyzed):
    assert len(ca.get.stability_sweep(analyzed[np.arange(analyzed.n_obs)[::-1]]))
    sc.pp.neighbors(analyzed, 14)
    with pytest.raises(ca.get.StaleResultError, match=r"obsp\['connectivities'\] has changed"):
        ca.get.stability_sweep(analyzed)
    assert ca.get.stored_results(analyzed)["stale"].dropna().index.tolist() == ["leiden_sweep"]
