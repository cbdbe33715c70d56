import literal
import numpy as np
import pytest

import cellaccord as ca


def test_worked_values():
    assert ca.metrics.balanced_score(list("aabbbbbb"), list("xxxxyyyy"))[0] == pytest.approx(5 / 6)
    assert ca.metrics.balanced_score(list("aaabbbb"), list("xxyxyyy"))[0] == pytest.approx(5 / 8)


@pytest.mark.parametrize("seed", range(10))
def test_matches_a_count_of_pairs_and_ignores_names(seed):
    rng = np.random.default_rng(seed)
    reference, labels = rng.integers(0, rng.integers(2, 40, (2, 1)), (2, 50))
    scores = ca.metrics.balanced_score(reference, labels)
    np.testing.assert_allclose(scores, literal.compute_score_components(reference, labels).mean(axis=0))
    assert not np.any((scores < 0) | (scores > 1))
    renamed = ca.metrics.balanced_score(rng.permutation(40)[reference] - 7, rng.permutation(40)[labels].astype(str))
    np.testing.assert_array_equal(renamed, scores)


def test_undefined_scores_are_nan():
    np.testing.assert_array_equal(
        ca.metrics.balanced_score(["a", "a", "b", None], [1, 1, 2, 1]), [1, 1, np.nan, np.nan]
    )
    assert np.isnan(ca.metrics.balanced_score([0, 0, 0], [0, 1, 2])).all()
    with pytest.raises(ValueError, match="one label per shared cell"):
        ca.metrics.balanced_score([0, 1], [0])


def test_scores_lie_within_0_and_1_and_ignore_the_names_of_labels():
    rng = np.random.default_rng(0)
    for n_cells, n_reference, n_new in rng.integers(2, [200, 12, 12], (200, 3)):
        reference, labels = rng.integers(n_reference, size=n_cells), rng.integers(n_new, size=n_cells)
        scores = ca.metrics.balanced_score(reference, labels)
        assert not np.any((scores < 0) | (scores > 1))
        renamed = rng.permutation(n_reference).astype(str)[reference], -rng.permutation(n_new)[labels]
        np.testing.assert_array_equal(ca.metrics.balanced_score(*renamed), scores)
