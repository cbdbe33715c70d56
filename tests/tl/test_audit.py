import numpy as np
import pytest
from helpers import to_dense

import cellaccord as ca


def test_audit_detects_the_false_markers_that_pooling_avoids():
    adata = ca.datasets.simulate(1500, 600, shares=(1, 1), de_strength=1)
    rates = {}
    for flavor in ("pooled", "bioconductor"):
        ca.pp.ccimpute(adata, 2, flavor=flavor, n_starts=3, exact=False)
        assert "ccimpute_audit" not in adata.uns
        ca.tl.imputation_audit(adata)
        rates[flavor] = ca.get.imputation_audit(adata).loc["false_markers"]
    assert ca.get.imputation_audit(adata).loc["hidden_error", ["observed", "imputed"]].diff().iloc[1] < 0
    assert rates["pooled"]["observed"] == 0
    assert rates["pooled"]["imputed"] < 0.007
    assert rates["bioconductor"]["imputed"] > 0.02


def test_fractions_of_zeros_and_the_papers_measures(counts):
    ca.pp.ccimpute(counts, 3)
    ca.tl.imputation_audit(counts, groupby="group")
    table = ca.get.imputation_audit(counts)
    zeros, filled = to_dense(counts.X) == 0, to_dense(ca.get.imputed_mask(counts))
    first = (counts.obs["group"] == "group0").to_numpy()
    assert table.loc["zeros_filled", "imputed"] == pytest.approx(filled.sum() / zeros.sum())
    assert counts.uns["ccimpute_audit"]["groups"].loc["group0", "zeros_filled"] == pytest.approx(
        filled[first].sum() / zeros[first].sum()
    )
    has_zeros = zeros.any(axis=0)
    np.testing.assert_allclose(
        counts.var["ccimpute_zeros_filled"][has_zeros],
        filled[:, has_zeros].sum(axis=0) / zeros[:, has_zeros].sum(axis=0),
        rtol=1e-6,
    )
    assert table.loc["silhouette", "imputed"] > table.loc["silhouette", "observed"]
    assert table.loc[["ari_pca", "ari_tsne"], "imputed"].min() > 0.9
    assert 0.4 < table.loc["hidden_recovered", "imputed"] < 1


def test_audit_refuses_values_that_were_logged_afterwards(counts):
    ca.pp.ccimpute(counts, 3)
    counts.X = counts.X.log1p()
    assert ca.get.imputed_mask(counts).nnz > 0
    with pytest.raises(ca.get.StaleResultError, match="logged after imputing"):
        ca.tl.imputation_audit(counts)
