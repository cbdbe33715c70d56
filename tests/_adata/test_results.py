"""Writing and reading of stored results."""

import sys
from pathlib import Path

import anndata as ad
import pandas as pd
from click.testing import CliRunner
from helpers import assert_raises_without_mutation, take_snapshot

import cellaccord as ca
from cellaccord.cli import main


def test_interrupted_write_is_rolled_back(analyzed):
    class InterruptingDict(dict):
        armed = True

        def __setitem__(self, key, value):
            if InterruptingDict.armed:
                InterruptingDict.armed = False
                raise KeyboardInterrupt("while writing")
            super().__setitem__(key, value)

    analyzed.uns = InterruptingDict(analyzed.uns)
    with assert_raises_without_mutation(analyzed, "while writing", KeyboardInterrupt):
        ca.pp.ccimpute(analyzed, 2)


def test_rerun_replaces_only_its_own_outputs(analyzed):
    analyzed.obs["leiden_stability_note"] = "mine"
    fresh = analyzed.copy()
    ca.tl.subsample_stability(analyzed, leave_out="cell_type")
    ca.tl.subsample_stability(analyzed, n_runs=6)
    assert take_snapshot(analyzed) == take_snapshot(fresh)


def test_format_1_file_opens():
    adata = ad.read_h5ad(Path(__file__).parents[1] / "data" / "format_1.h5ad")
    assert {entry["format_version"] for entry in adata.uns.values() if "kind" in entry} == {1}
    pd.testing.assert_series_equal(
        ca.get.stability_scores(adata).mean(axis=1), adata.obs["leiden_stability"], check_names=False
    )
    assert ca.get.stability_clusters(adata)[["verdict", "seed_score"]].notna().all(axis=None)
    assert ca.get.imputed_mask(adata).nnz == adata.uns["ccimpute"]["summary"]["n_imputed"]
    ca.tl.score_separation(adata)
    for name in set(ca.pl.__all__) - {"cluster_separation"}:
        assert getattr(ca.pl, name)(adata).has_data()


def test_reading_a_file_runs_no_code_that_it_names(analyzed, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("def steps(adata): ...")
    monkeypatch.syspath_prepend(tmp_path)
    analyzed.uns["leiden_stability"]["params"]["preprocess"] = "planted.steps"
    analyzed.uns["leiden_stability"]["recipe"] = {"algorithm": "callable", "name": "planted.steps"}
    analyzed.write_h5ad(path := tmp_path / "named.h5ad")
    assert CliRunner().invoke(main, ["report", str(path), str(tmp_path / "page.html")]).exit_code == 0
    assert "planted.steps" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Cannot extend" in CliRunner().invoke(main, ["stability", str(path), str(path), "--extend"]).stderr
    assert "planted" not in sys.modules
