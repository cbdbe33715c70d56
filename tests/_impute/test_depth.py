"""Estimates of depth and of the depth-neutral fill."""

import numpy as np
import pytest

from cellaccord._impute import depth


def test_log_depths_match_poisson_sampling():
    means, depths = np.random.default_rng(0).gamma(0.5, 1, 3000), np.array([0.2, 1, 3])
    detected_gene_counts = np.sum(1 - np.exp(-np.outer(depths, means)), axis=1)
    estimates = depth.estimate_log_depths(detected_gene_counts, 1 - np.exp(-means))
    np.testing.assert_allclose(estimates, np.log(depths), atol=0.02)


def estimate_fraction(values):
    is_detected = values > 0
    groups = np.zeros(len(values), int)
    return depth.estimate_fill_fraction(is_detected.sum(1), values.sum(1), groups, is_detected.mean(0), values.mean(0))


def test_fill_fraction_removes_the_depth_trend_of_normalized_counts():
    rng = np.random.default_rng(0)
    depths = rng.lognormal(0, 0.4, 2000)
    counts = rng.poisson(np.outer(depths, rng.gamma(0.5, 0.6, 2000)))
    values = np.log1p(counts * 1e4 / counts.sum(axis=1, keepdims=True))
    values = values[:, values.any(axis=0)]
    nonzero_means = values.sum(axis=0) / np.count_nonzero(values, axis=0)

    def compute_trend(fraction):
        return np.polyfit(np.log(depths), np.where(values > 0, values, fraction * nonzero_means).sum(axis=1), 1)[0]

    assert compute_trend(1) < 0 < compute_trend(0)
    assert abs(compute_trend(estimate_fraction(values))) < 0.1 * compute_trend(0)


def test_fill_fraction_is_maximal_if_dropout_leaves_other_values_unchanged():
    rng = np.random.default_rng(0)
    values = 5.0 * (rng.random((500, 300)) < rng.uniform(0.3, 0.9, (500, 1)))
    assert estimate_fraction(values) == pytest.approx(depth.MAX_FILL_FRACTION)
