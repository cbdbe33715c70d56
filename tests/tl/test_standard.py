"""The standard clustering."""

import numpy as np
import pytest
from anndata import AnnData
from sklearn.metrics import adjusted_rand_score

import cellaccord as ca


def test_standard_leiden_preserves_input_and_is_identified(counts):
    before = counts.X.copy()
    ca.tl.standard_leiden(counts, 0.5)
    assert (before != counts.X).nnz == 0
    assert counts.uns["leiden"]["recipe"]["embedding"]["target_sum"] == np.median(np.ravel(before.sum(axis=1)))
    assert adjusted_rand_score(counts.obs["group"], counts.obs["leiden"]) > 0.9
    ca.tl.subsample_stability(counts, n_runs=2)
    assert counts.uns["leiden_stability"]["replay"]["exact"]
    with pytest.raises(KeyError, match=r"sc\.pp\.pca"):
        ca.tl.kmeans(AnnData(counts.X), 3)


def test_standard_leiden_on_layer_is_replayed_under_own_keys(counts):
    ca.pp.ccimpute(counts, 3)
    ca.tl.standard_leiden(counts, 0.5, layer="ccimpute")
    ca.tl.standard_leiden(counts, 0.5, key_added="observed")
    for key, refit, expected in (("leiden", "auto", "impute"), ("observed", "auto", None), ("observed", "pca", "pca")):
        ca.tl.subsample_stability(counts, key, refit=refit, n_runs=2)
        assert counts.uns[f"{key}_stability"]["params"]["refit"] == expected
        assert counts.obs[f"{key}_stability"].median() > 0.9
