"""Correlations and loadings against their definitions."""

import literal
import numpy as np
import pytest
from anndata import AnnData
from helpers import to_dense

import cellaccord as ca
from cellaccord._arrays.blocks import LocalRows
from cellaccord._arrays.normalization import Scale
from cellaccord._arrays.statistics import compute_gene_statistics
from cellaccord._impute import embedding
from cellaccord._impute.correlation import Correlation
from cellaccord._impute.ranks import Similarity


def create_correlation(x, ranking, sample_size=10**6):
    rows = LocalRows(x, 2)
    weights = compute_gene_statistics(rows, Scale(), x.shape[0]).variances
    similarity = Similarity(Scale(), weights / weights.sum(), np.ones(len(weights), bool), ranking)
    return Correlation.from_rows(rows, similarity, sample_size, 0, 2)


@pytest.mark.parametrize("ranking", ["weighted", "plain", "none"])
def test_correlation_and_loadings_match_the_definition(logged, ranking):
    expected = literal.compute_correlation(to_dense(logged.X).astype(float), ranking)
    actual = create_correlation(logged.X, ranking).compute_matrix()
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    loadings, ratios = literal.compute_distance_pca(1 - expected)
    actual_embedding = embedding.embed_correlation(actual)
    np.testing.assert_allclose(np.abs(actual_embedding.loadings[:, :8]), np.abs(loadings[:, :8]), atol=1e-5)
    np.testing.assert_allclose(actual_embedding.variance_ratio, ratios, atol=1e-5)


@pytest.mark.parametrize("sample_size", [10**6, 600])
def test_low_rank_factor_finds_the_leading_directions(sample_size):
    x = ca.datasets.simulate(1200, 1000, de_share=0.3, de_strength=1.5, depth_spread=0.5).X.log1p()
    exact = embedding.embed_correlation(create_correlation(x, "weighted").compute_matrix())
    low_rank = embedding.embed_factor(
        create_correlation(x, "weighted", sample_size).compute_factor(48, np.random.default_rng(0))
    )
    cosines = np.linalg.svd(exact.loadings[:, :4].T @ low_rank.loadings[:, :4], compute_uv=False)
    assert cosines.min() > 0.99
    np.testing.assert_allclose(low_rank.variance_ratio[:3], exact.variance_ratio[:3], rtol=0.1)


@pytest.fixture(scope="module")
def r_reference(data_directory):
    return dict(np.load(data_directory / "r_ccimpute.npz"))


def test_distances_and_loadings_match_r(r_reference):
    weighted = create_correlation(r_reference["X"], "weighted").compute_matrix()
    np.testing.assert_allclose(1 - weighted, r_reference["distance_weighted_ranks"], atol=1e-5)
    np.testing.assert_allclose(
        1 - create_correlation(r_reference["X"], "none").compute_matrix(), r_reference["distance_pearson"], atol=1e-5
    )
    np.testing.assert_allclose(
        create_correlation(r_reference["X"], "plain").compute_matrix(),
        r_reference["correlation_plain_ranks"],
        atol=1e-5,
    )
    actual_embedding = embedding.embed_correlation(weighted)
    np.testing.assert_allclose(np.abs(actual_embedding.loadings[:, :20]), np.abs(r_reference["loadings"]), atol=1e-5)
    np.testing.assert_allclose(actual_embedding.variance_ratio, r_reference["variance_ratio"], atol=1e-5)


def test_weights_votes_and_means_match_r(r_reference):
    adata = AnnData(r_reference["X"], obsm={"members": r_reference["labels"]})
    ca.pp.ccimpute(adata, flavor="paper", ensemble="members", solver="mean")
    consensus = to_dense(adata.obsp["ccimpute_consensus"])
    np.testing.assert_allclose(
        consensus / np.maximum(consensus.sum(axis=1, keepdims=True), 1e-9), r_reference["weights"], atol=1e-5
    )
    clear = ~r_reference["tied_votes"]
    np.testing.assert_array_equal(to_dense(ca.get.imputed_mask(adata))[clear], r_reference["dropouts"][clear])
    np.testing.assert_allclose(adata.layers["ccimpute"][clear], r_reference["imputed_mean"][clear], atol=1e-5, rtol=0)
