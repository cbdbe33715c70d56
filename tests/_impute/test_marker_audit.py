"""The measures of markers, dots and correlations, on planted imputations."""

import numpy as np
import pytest
import scipy.sparse as sp

from cellaccord._impute.marker_audit import measure_false_correlations, measure_markers

CODES = np.repeat([0, 1], 100)


def test_recovered_and_leaked_markers_are_counted():
    observed = np.zeros((200, 2))
    observed[:40] = 2
    imputed = observed.copy()
    imputed[:100, 0], imputed[100:180, 1] = 2, 1
    measures = measure_markers(sp.csr_matrix(observed), sp.csr_matrix(imputed), CODES, np.e)
    # In the second gene, 40 cells exceed all others, and 60 zeros tie with a fifth of the others.
    assert measures["marker_auc"] == pytest.approx((0.7, (1 + 0.4 + 0.6 * 0.1) / 2, 2))
    assert measures["off_target_fills"] == pytest.approx((0, 0.4, 2))
    assert measures["false_dots"] == (0, 500, 2)


def test_fills_in_half_of_a_group_give_false_correlations():
    observed = (np.random.default_rng(0).random((400, 10)) < 0.5) * 1.0
    codes, imputed = np.zeros(400, int), observed.copy()
    assert measure_false_correlations(sp.csr_matrix(observed), sp.csr_matrix(imputed), codes).imputed == 0
    imputed[:200] += 3 * (imputed[:200] == 0)
    imputed[:200] = np.maximum(imputed[:200], 2)
    assert measure_false_correlations(sp.csr_matrix(observed), sp.csr_matrix(imputed), codes).imputed == 1000


def test_measures_without_markers_are_missing():
    values = sp.csr_matrix(np.ones((200, 3)))
    assert all(np.isnan(measure.imputed) for measure in measure_markers(values, values, CODES, 2).values())
