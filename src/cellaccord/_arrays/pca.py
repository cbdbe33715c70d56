"""Principal components, with the solver that suits the matrix."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._execution.threads import limit_library_threads

# Up to these sizes, a full decomposition is faster than an iterative one.
MAX_FULL_SVD_SIZE, MAX_COVARIANCE_GENES = 200, 3000
MAX_DENSIFIED_ENTRIES = 30_000_000


def compute_pca(matrix: Any, component_count: int, *, zero_center: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells' coordinates and the components; fewer than `component_count` if the matrix is small."""
    from sklearn.decomposition import PCA, TruncatedSVD

    cell_count, gene_count = matrix.shape
    check_varies(matrix)
    component_count = min(component_count, max(min(matrix.shape) - 1, 2))
    is_small = min(matrix.shape) <= MAX_FULL_SVD_SIZE
    if sp.issparse(matrix) and (is_small or matrix.nnz > cell_count * gene_count / 4):
        matrix = matrix.toarray()  # hardly larger, and several times faster
    if not zero_center:
        model = TruncatedSVD(min(component_count, min(matrix.shape) - 1), algorithm="arpack", random_state=0)
    elif not sp.issparse(matrix) and gene_count <= min(MAX_COVARIANCE_GENES, cell_count / 2):
        model = PCA(component_count, svd_solver="covariance_eigh")
    else:
        model = PCA(component_count, svd_solver="full" if is_small else "arpack", random_state=0)
    with limit_library_threads():
        return model.fit_transform(matrix), model.components_


def compute_gram_pca(matrix: Any, component_count: int) -> np.ndarray:
    """Return the coordinates of `compute_pca` up to signs and rounding, from the Gram matrix if that is faster.

    Each Lanczos step then reads half of that matrix, instead of the data twice.
    """
    from scipy.linalg import get_blas_funcs
    from scipy.sparse.linalg import LinearOperator, eigsh

    size, entry_count = min(matrix.shape), matrix.shape[0] * matrix.shape[1]
    is_very_sparse = sp.issparse(matrix) and (matrix.nnz < entry_count / 10 or entry_count > MAX_DENSIFIED_ENTRIES)
    if is_very_sparse or not max(MAX_FULL_SVD_SIZE, 2 * component_count) < size <= MAX_COVARIANCE_GENES:
        return compute_pca(matrix, component_count)[0]
    check_varies(matrix)
    matrix = matrix.toarray() if sp.issparse(matrix) else matrix
    dtype = np.result_type(matrix, np.float32)
    centered, is_tall = matrix - matrix.mean(axis=0, dtype=np.float64).astype(dtype), matrix.shape[1] == size
    with limit_library_threads():
        gram = centered.T @ centered if is_tall else centered @ centered.T
        operator = LinearOperator(gram.shape, partial(get_blas_funcs("symv", [gram]), 1, gram.T), dtype=dtype)
        values, vectors = eigsh(operator, component_count, which="LA", rng=0)
        coordinates = centered @ vectors if is_tall else vectors * np.sqrt(np.maximum(values, 0))
    return np.ascontiguousarray(coordinates[:, ::-1])


def check_varies(matrix: Any) -> None:
    """Raise ValueError if all rows are equal."""
    projection = matrix @ np.random.default_rng(0).random(matrix.shape[1], np.float32)
    if np.ptp(projection) <= 1e-6 * np.abs(projection).max():
        raise ValueError("All cells have the same values, so they have no principal components. Pass other data.")
