"""Runs from another program."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_raises_without_mutation,
    create_labeled_adata,
)

import cellaccord as ca


def test_external_runs_are_matched_by_name():
    adata = create_labeled_adata(leiden=list("aabbb"))
    ca.tl.score_runs(adata, runs=pd.DataFrame({"run": [-1, 5, -1, 5]}, ["cell3", "cell0", "cell2", "cell1"]))
    np.testing.assert_array_equal(adata.obs["leiden_stability"], [1, 1, 1, 1, np.nan])
    with assert_raises_without_mutation(adata, "'stranger'", KeyError):
        ca.tl.score_runs(adata, runs=[pd.Series([1, 2], ["cell0", "stranger"])])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.where(np.arange(60) % 5, np.arange(60) // 20, -1), "label -1 in several clusters"),
        ([f"AAAC{index}" for index in range(60)], "identifiers"),
        (np.arange(60) // 3 / 7, "fractional"),
    ],
)
def test_columns_that_are_not_labels_are_refused(column, message):
    adata = create_labeled_adata(leiden=np.arange(60) // 20)
    with assert_raises_without_mutation(adata, message):
        ca.tl.score_runs(adata, runs=pd.DataFrame({"run": column}, adata.obs_names))


def test_result_of_another_tool_is_not_replaced(analyzed):
    with assert_raises_without_mutation(analyzed, "result of ca.tl.subsample_stability.*key_added"):
        ca.tl.score_runs(analyzed, runs=[analyzed.obs["leiden"]])
