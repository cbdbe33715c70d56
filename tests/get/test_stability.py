"""The getters of a stability result."""

import numpy as np
import pandas as pd
import pytest
from anndata import concat
from helpers import run_leiden

import cellaccord as ca


def test_results_follow_reordered_cells_and_renamed_clusters(analyzed):
    scores, clusters, pairs = (
        get(analyzed) for get in (ca.get.stability_scores, ca.get.stability_clusters, ca.get.stability_pairs)
    )
    np.testing.assert_allclose(scores.mean(axis=1), analyzed.obs["leiden_stability"], rtol=1e-5)
    changed = analyzed[::-1].copy()
    renamed = changed.obs["leiden"].cat.rename_categories(lambda name: f"T/NK {name}")
    changed.obs["leiden"] = renamed.cat.reorder_categories(renamed.cat.categories[::-1])
    pd.testing.assert_frame_equal(ca.get.stability_scores(changed), scores.iloc[::-1])
    now = ca.get.stability_clusters(changed)
    assert list(now.index) == [f"T/NK {name}" for name in clusters.index[::-1]]
    np.testing.assert_array_equal(now[["jaccard", "seed_jaccard"]], clusters[["jaccard", "seed_jaccard"]][::-1])
    np.testing.assert_array_equal(ca.get.stability_pairs(changed), pairs.iloc[::-1, ::-1])


@pytest.mark.parametrize(
    "reader", [ca.get.stability_scores, ca.get.stability_clusters, ca.pl.stability, ca.pl.stability_runs]
)
def test_stale_results_raise_stale_error(analyzed, reader):
    doubled = concat([analyzed, analyzed], uns_merge="first", index_unique="-")
    for changed in (analyzed[:500], doubled):
        with pytest.raises(ca.get.StaleResultError, match="700 cells"):
            reader(changed)
    run_leiden(analyzed, resolution=0.2)
    with pytest.raises(ca.get.StaleResultError, match="another clustering"):
        reader(analyzed)


def test_missing_and_newer_results(analyzed):
    with pytest.raises(KeyError, match=r"'leiden_stability'.*ca\.tl\.subsample_stability"):
        ca.get.stability_runs(analyzed, "cell_type")
    analyzed.uns["ccimpute"]["format_version"] = 99
    with pytest.raises(ValueError, match="Upgrade"):
        ca.get.consensus(analyzed)
