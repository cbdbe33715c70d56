import numpy as np
import pytest
from helpers import assert_raises_without_mutation, run_leiden
from sklearn.metrics import adjusted_rand_score

import cellaccord as ca
from cellaccord._cluster.igraph_leiden import IgraphLeiden
from cellaccord._cluster.leidenalg_leiden import LeidenalgLeiden
from cellaccord._replay import experiment

LEIDENALG = {"flavor": "leidenalg", "n_iterations": -1}


def run_native(adata, key="leiden", **options):
    ca.tl.subsample_stability(adata, key, engine="native", **{"n_runs": 3} | options)
    return adata.uns[f"{key}_stability"]


@pytest.mark.parametrize(
    ("tool", "prefix", "options"),
    [
        (ca.tl.subsample_stability, "leiden_stability", {}),
        (ca.tl.seed_stability, "leiden_seed_stability", {}),
        (ca.tl.stability_sweep, "leiden_sweep", {"resolutions": [0.3, 1]}),
    ],
)
def test_native_engine_runs_no_library_and_ignores_n_jobs(clustered, monkeypatch, tool, prefix, options):
    monkeypatch.setattr(IgraphLeiden, "fit_predict", lambda *_: pytest.fail("igraph was called"))
    results = []
    for n_jobs in (1, 3):
        tool(clustered, n_runs=5, engine="native", n_jobs=n_jobs, **options)
        results.append(clustered.obsm[f"{prefix}_labels"])
    assert np.array_equal(*results)
    assert clustered.uns[prefix]["params"]["engine"] == "native"
    assert clustered.uns[prefix]["steps"].iloc[-1].str.contains("native, resolution=1").any()


def test_scores_differ_by_about_monte_carlo_error(clustered):
    scores = []
    for options in ({}, {"rng": 1}, {"rng": 1, "engine": "native"}):
        ca.tl.subsample_stability(clustered, n_runs=40, n_jobs=1, **options)
        scores.append(clustered.obs["leiden_stability"].to_numpy())
    between_seeds, between_engines = (np.sqrt(np.mean((other - scores[0]) ** 2)) for other in scores[1:])
    assert 0 < between_engines < 1.5 * between_seeds


def test_engines_share_neither_checkpoints_nor_runs(clustered, tmp_path):
    ca.tl.subsample_stability(clustered, n_runs=3, checkpoint=tmp_path)
    with assert_raises_without_mutation(clustered, "it has engine='library'"):
        run_native(clustered, n_runs=4, extend=True)
    run_native(clustered, checkpoint=tmp_path)
    assert len(list(tmp_path.iterdir())) == 6


def test_converged_leidenalg_is_verified_without_replay(clustered, monkeypatch):
    run_leiden(clustered, **LEIDENALG)
    monkeypatch.setattr(LeidenalgLeiden, "fit_predict", lambda *_: pytest.fail("leidenalg was called"))
    record = run_native(clustered)
    assert (record["recipe"]["flavor"], record["recipe"]["use_weights"]) == ("leidenalg", True)
    assert not record["replay"]["exact"]
    assert abs(record["replay"]["modularity_difference"]) < 0.005


@pytest.mark.parametrize("options", [{}, LEIDENALG])
def test_unrecorded_use_weights_is_identified(clustered, options):
    run_leiden(clustered, use_weights=False, **options)
    assert not run_native(clustered)["recipe"]["use_weights"]


@pytest.mark.parametrize("options", [{}, LEIDENALG])
def test_edited_labels_raise(clustered, options):
    run_leiden(clustered, **options)
    clustered.obs.loc[clustered.obs_names[:100], "leiden"] = "0"
    with assert_raises_without_mutation(clustered, "Cannot tell how to rerun"):
        run_native(clustered)


@pytest.mark.parametrize("options", [{"objective_function": "CPM"}, LEIDENALG])
def test_other_objective_raises(clustered, options):
    if options is LEIDENALG:
        options = options | {"partition_type": pytest.importorskip("leidenalg").CPMVertexPartition}
    run_leiden(clustered, resolution=0.05, **options)
    with assert_raises_without_mutation(clustered, "Cannot tell how to rerun"):
        run_native(clustered)


def test_subclusters_use_native_engine(clustered):
    run_leiden(clustered, restrict_to=("leiden", ["0"]), key_added="subclusters")
    steps = run_native(clustered, "subclusters")["steps"]
    assert steps.tail(2).to_csv().count("native, resolution") == 2


@pytest.mark.parametrize("options", [{}, LEIDENALG])
def test_native_sweep_recommendation_is_replayed_exactly(clustered, options):
    run_leiden(clustered, **options)
    ca.tl.stability_sweep(clustered, resolutions=[0.3, 1], n_runs=4, engine="native")
    ca.tl.subsample_stability(clustered, "leiden_sweep", n_runs=2)
    record = clustered.uns["leiden_sweep_stability"]
    assert (record["recipe"]["flavor"], record["replay"]["exact"]) == ("native", True)


def test_invalid_engine_raises(clustered):
    with assert_raises_without_mutation(clustered, "engine='numba'"):
        ca.tl.subsample_stability(clustered, engine="numba")
    with assert_raises_without_mutation(clustered, "runs only Leiden"):
        run_native(clustered, recipe=ca.tl.KMeansRecipe(3))


@pytest.mark.parametrize(("engine", "limit", "expected"), [("library", 0, 2), ("native", 0, 1), ("library", 1e6, 0)])
def test_long_job_logs_estimate_once(clustered, monkeypatch, engine, limit, expected):
    messages = []
    monkeypatch.setattr(experiment, "LONG_JOB_SECONDS", limit)
    monkeypatch.setattr(experiment, "ESTIMATE_DELAY_SECONDS", 0)
    monkeypatch.setattr(experiment.logger, "warning", messages.append)
    ca.tl.subsample_stability(clustered, n_runs=4, n_jobs=1, engine=engine)
    text = " ".join(messages)
    assert text.count("4 runs will take about") + text.count('engine="native"') == expected


def test_standard_leiden_is_verified_without_replay(clustered, monkeypatch):
    ca.tl.standard_leiden(clustered, key_added="standard")
    monkeypatch.setattr(IgraphLeiden, "fit_predict", lambda *_: pytest.fail("igraph was called"))
    assert run_native(clustered, "standard")["replay"]["modularity_difference"] == pytest.approx(0, abs=0.005)


def test_refitted_pca_gives_the_runs_of_fixed_coordinates_on_all_cells(clustered):
    run_native(clustered, n_runs=1, fraction=1)
    fixed_labels = clustered.obsm["leiden_stability_labels"][:, 0]
    assert run_native(clustered, n_runs=1, fraction=1, refit="pca")["params"]["refit"] == "pca"
    assert adjusted_rand_score(fixed_labels, clustered.obsm["leiden_stability_labels"][:, 0]) > 0.9
