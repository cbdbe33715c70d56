"""Pooling of groups into expression levels."""

import numpy as np
import pytest

from cellaccord._impute.levels import GroupTable, pool_groups


def pool_detection_counts(detection_counts, sizes, *, log_depths=0.0, gaps=None):
    """Pool one gene whose non-zero values are all 2, and return the detection rate of each group's level."""
    counts = np.array([detection_counts], np.float32)
    sizes = np.full(counts.shape[1], sizes, np.float32)
    table = GroupTable(sizes, counts, 2 * counts, 4 * counts, sizes * np.float32(log_depths))
    levels = pool_groups(table, np.arange(len(sizes) - 1.0) if gaps is None else np.array(gaps))
    np.testing.assert_allclose(levels.means, 2 * levels.detection_rates, rtol=1e-6)
    return levels.detection_rates[0]


def test_equal_groups_share_a_level_across_branches():
    rates = pool_detection_counts([100, 0, 104, 2], 200, gaps=[1, 2, 1])
    np.testing.assert_allclose(rates, [0.51, 0.005, 0.51, 0.005], rtol=1e-6)


@pytest.mark.parametrize(("size", "expected"), [(100, [0.45, 0.45]), (10_000, [0.4, 0.5])])
def test_small_difference_needs_large_groups(size, expected):
    np.testing.assert_allclose(pool_detection_counts([0.4 * size, 0.5 * size], size), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("detection_counts", "log_depths", "expected"),
    [
        pytest.param([300, 600], [-0.7, 0], [0.45, 0.45], id="explained"),
        pytest.param([300, 600], [0, -0.7], [0.3, 0.6], id="lower-group-is-deeper"),
        pytest.param([450, 450], [-0.7, 0], [0.45, 0.45], id="equal-observations"),
        pytest.param([60, 600], [-3, 0], [0.06, 0.6], id="beyond-the-depth-limit"),
    ],
)
def test_depth_only_reduces_a_difference(detection_counts, log_depths, expected):
    np.testing.assert_allclose(pool_detection_counts(detection_counts, 1000, log_depths=log_depths), expected, 1e-6)


def test_one_zero_does_not_form_a_level():
    np.testing.assert_allclose(pool_detection_counts([999, 0], [999, 1]), 0.999, rtol=1e-6)


def test_sampling_noise_in_many_groups_rarely_forms_levels():
    counts = np.random.default_rng(0).binomial(50, 0.4, (2000, 64)).astype(np.float32)
    sizes = np.full(64, 50, np.float32)
    balanced_gaps = np.log2(np.arange(1, 64) & -np.arange(1, 64))
    levels = pool_groups(GroupTable(sizes, counts, counts, counts, 0 * sizes), balanced_gaps)
    assert np.mean(levels.sizes < 0.9 * sizes.sum()) < 0.002
