"""The cells of each run."""

import numpy as np
import pytest

from cellaccord._stability.sampling import sample_cells


def test_two_subsets_share_640_of_1000_cells():
    is_sampled = [sample_cells(np.zeros(1000, int), 0.8, 0, run) for run in range(400)]
    assert {len(cells) for cells in is_sampled} == {800}
    assert np.mean(
        [len(np.intersect1d(*pair)) for pair in zip(is_sampled[::2], is_sampled[1::2], strict=True)]
    ) == pytest.approx(640, abs=1.5)


def test_subsets_are_independent_of_data_shuffled_with_same_seed():
    groups = np.random.default_rng(0).permutation(1000) // 200
    assert np.bincount(groups[sample_cells(np.zeros(1000, int), 0.5, 0, 0)], minlength=5).min() > 70
    assert (
        len(
            np.intersect1d(
                sample_cells(np.zeros(1000, int), 0.5, 0, 0), np.random.default_rng(0).permutation(1000)[:500]
            )
        )
        < 300
    )
