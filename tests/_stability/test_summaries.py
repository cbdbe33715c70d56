"""Summaries and verdicts of planted runs."""

import literal
import numpy as np
import pandas as pd
import pytest
from helpers import (
    create_labeled_adata,
)
from sklearn.metrics import adjusted_rand_score

import cellaccord as ca


def score_planted_runs(reference, *runs):
    adata = create_labeled_adata(leiden=reference)
    ca.tl.score_runs(adata, runs=[pd.Series(list(run), adata.obs_names) for run in runs])
    return adata


def test_cell_statistics_of_worked_example():
    adata = score_planted_runs(list("aabbbbbb"), "xxyyyyyy", "xxxxyyyy", "xyyyyyyy")
    cell = adata.obs.iloc[0]
    assert cell["leiden_stability"] == pytest.approx(7 / 9)
    assert cell["leiden_stability_std"] == pytest.approx(np.std([1, 5 / 6, 1 / 2], ddof=1))
    assert cell["leiden_stability_se"] == pytest.approx(cell["leiden_stability_std"] / np.sqrt(3))
    assert cell["leiden_stability_element_centric"] == pytest.approx(np.mean([1, 2 / 4, 1 / 2]))


def test_summaries_match_counts_of_pairs():
    rng = np.random.default_rng(0)
    reference = np.r_[rng.integers(0, 3, 37), 3, 3, 4]
    runs = np.where(rng.random((8, 40)) < 0.7, rng.integers(0, 4, (8, 40)), np.nan)
    adata = score_planted_runs(reference, *runs)
    components, jaccards = np.full((8, 2, 40), np.nan), np.full((8, 5), np.nan)
    preserved, sampled_pairs = np.zeros((2, 5, 5))
    per_run = ca.get.stability_runs(adata)
    for index, run in enumerate(runs):
        is_sampled = ~np.isnan(run)
        old, new = reference[is_sampled], run[is_sampled]
        components[index][:, is_sampled] = literal.compute_score_components(old, new)
        for cluster in set(old):
            jaccards[index, cluster] = max(
                np.sum((old == cluster) & (new == c)) / np.sum((old == cluster) | (new == c)) for c in new
            )
        for first, second in np.argwhere(~np.eye(len(old), dtype=bool)):
            sampled_pairs[old[first], old[second]] += 1
            preserved[old[first], old[second]] += (old[first] == old[second]) == (new[first] == new[second])
        sizes = np.bincount(old, minlength=5)
        expected = [
            is_sampled.sum(),
            np.sum(~np.isnan(components[index, 0])),
            len(set(new)),
            np.sum(sizes == 0),
            np.sum(sizes == 1),
        ]
        assert per_run.iloc[index].tolist() == pytest.approx(
            [*expected, adjusted_rand_score(old, new), np.nanmean(components[index])]
        )

    for suffix, values in (
        ("", components.mean(axis=1)),
        ("_together", components[:, 0]),
        ("_apart", components[:, 1]),
    ):
        np.testing.assert_allclose(adata.obs["leiden_stability" + suffix], pd.DataFrame(values).mean(), rtol=1e-6)
    np.testing.assert_array_equal(adata.obs["leiden_stability_n_runs"], np.sum(~np.isnan(components[:, 0]), axis=0))
    clusters = ca.get.stability_clusters(adata)
    np.testing.assert_allclose(clusters["jaccard"], np.nanmean(jaccards, axis=0))
    np.testing.assert_allclose(clusters["jaccard_q25"], np.nanquantile(jaccards, 0.25, axis=0))
    np.testing.assert_allclose(clusters["jaccard_se"], pd.DataFrame(jaccards).sem())
    np.testing.assert_allclose(clusters["dissolved"], np.sum(jaccards <= 0.5, axis=0) / np.sum(jaccards > 0, axis=0))
    np.testing.assert_allclose(
        ca.get.stability_pairs(adata), preserved / np.where(sampled_pairs, sampled_pairs, np.nan)
    )
    summary = adata.uns["leiden_stability"]["summary"]
    n_never = np.isnan(components[:, 0]).all(axis=0).sum()
    assert n_never > 0
    assert (summary["n_cells_scored"], summary["n_cells_never_eligible"]) == (40 - n_never, n_never)
    assert summary["median"] == pytest.approx(adata.obs["leiden_stability"].median())


def test_each_verdict():
    sizes = {"rest": 7045, "host": 500, "T/NK": 50, "halved": 400, "tiny": 5}
    reference = np.repeat(list(sizes), list(sizes.values()))
    run = np.where(reference == "T/NK", "host", reference)
    run[np.flatnonzero(reference == "halved")[::2]] = "other"
    adata = score_planted_runs(reference, run, run)
    clusters = ca.get.stability_clusters(adata)
    verdicts = ["holds", "holds", "merges with host", "splits", "too few cells to tell"]
    assert clusters["verdict"][list(sizes)].tolist() == verdicts
    assert clusters.loc["T/NK", ["score", "jaccard", "dissolved"]].tolist() == pytest.approx(
        [0.969, 0.091, 1], abs=1e-3
    )
    np.testing.assert_array_equal(
        adata.obs["leiden_stability_lands_in"], np.where(reference == "T/NK", "host", "(stays)")
    )
    adata.obs["leiden"] = adata.obs["leiden"].replace("host", "zebra")
    assert ca.get.stability_clusters(adata).loc["T/NK", "verdict"] == "merges with zebra"


@pytest.mark.parametrize("reference", [[0] * 6, list(range(6))], ids=["one cluster", "all singletons"])
def test_no_eligible_cell(reference):
    adata = score_planted_runs(reference, "aabbcc")
    assert adata.obs["leiden_stability"].isna().all()
    assert adata.uns["leiden_stability"]["summary"]["n_ineligible"] == 6


@pytest.mark.parametrize(
    "reference",
    [
        pd.Categorical([*"aabbb", None], list("zab")),
        pd.array([7, 7, 9, 9, 9, None], "Int64"),
        [0.0, 0.0, 1.0, 1.0, 1.0, np.nan],
    ],
)
def test_label_types_and_missing_labels(reference):
    np.testing.assert_allclose(
        score_planted_runs(reference, "xxxyyy").obs["leiden_stability"], [5 / 6, 5 / 6, 0, 0.75, 0.75, np.nan]
    )


def test_jaccard_within_two_standard_errors_of_the_limit_is_borderline():
    reference = np.repeat(["noisy", "steady"], 100)

    def split_clusters(noisy_size, steady_size):
        return np.r_[np.arange(100) < noisy_size, 2 + (np.arange(100) < steady_size)]

    adata = score_planted_runs(reference, split_clusters(70, 77), split_clusters(90, 78), split_clusters(80, 77))
    clusters = ca.get.stability_clusters(adata)
    assert clusters["jaccard"].tolist() == pytest.approx([0.8, 0.7733], abs=1e-4)
    assert clusters["verdict"].tolist() == ["borderline", "holds"]


def test_cell_jaccard_exposes_a_merge_that_the_score_hides():
    reference = np.repeat(["rest", "large", "small"], [7450, 500, 50])
    cell = score_planted_runs(reference, np.where(reference == "small", "large", reference)).obs.iloc[-1]
    assert (cell["leiden_stability"], cell["leiden_stability_jaccard"]) == pytest.approx((0.969, 50 / 550), abs=1e-3)
