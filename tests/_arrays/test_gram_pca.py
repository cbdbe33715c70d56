import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.decomposition import PCA

from cellaccord._arrays.pca import compute_gram_pca


@pytest.mark.parametrize("shape", [(400, 250), (250, 400), (40, 250)])
@pytest.mark.parametrize("convert", [np.float32, np.int64, sp.csr_matrix])
def test_coordinates_match_full_svd_up_to_sign(shape, convert):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(1, size=(shape[0], 8)) @ rng.gamma(1, size=(8, shape[1])))
    expected = PCA(5, svd_solver="full").fit_transform(counts)
    coordinates = compute_gram_pca(convert(counts), 5)
    np.testing.assert_allclose(np.abs(coordinates), np.abs(expected), atol=0.01)
    assert np.array_equal(coordinates, compute_gram_pca(convert(counts), 5))
