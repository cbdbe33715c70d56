"""Gene weights of the default flavor."""

import numpy as np
import pytest

from cellaccord._arrays.statistics import GeneStatistics
from cellaccord._impute.gene_weights import MIN_WEIGHTED_GENES, compute_excess_variance_weights


def test_weight_is_relative_excess_over_offset_variance():
    means = np.repeat(np.geomspace(0.1, 3, 30), 100)
    variances, detection_counts, gene_mask = means.copy(), np.full(3000, 50), np.ones(3000, bool)
    variances[[1050, 1051, 1052]] *= 3
    detection_counts[1051], gene_mask[1052] = 2, False
    weights = compute_excess_variance_weights(GeneStatistics(means, variances, detection_counts, None), gene_mask)
    offset = 0.1 * np.average(variances, weights=means)
    assert weights[1050] == pytest.approx(2 / (variances[1050] + offset), rel=0.01)
    assert weights[1051] == weights[1052] == 0
    assert np.sum(weights > 1e-6) == MIN_WEIGHTED_GENES


def test_constant_genes_have_no_weight():
    statistics = GeneStatistics(np.ones(4), np.zeros(4), np.full(4, 9), None)
    assert not compute_excess_variance_weights(statistics, np.ones(4, bool)).any()
