"""The numbers of components of the published flavors."""

import numpy as np

from cellaccord._impute import published_ensemble


def test_published_rules_for_the_components():
    assert published_ensemble.select_counts_by_variance(np.empty(0), 299, (0.002, 0.0008)) == list(range(11, 22))
    assert published_ensemble.select_counts_by_variance(np.empty(0), 12, (0.002, 0.0008)) == [1]
    assert published_ensemble.select_counts_by_variance(
        np.array([0.5, 0.002, 0.001, 0.0007, 0.0001]), 500, (0.002, 0.0008)
    ) == [2, 3, 4]
    assert published_ensemble.select_counts_by_cell_count(10_000) == list(range(80, 151, 10))
