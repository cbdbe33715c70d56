"""The number of eigenvalues of the correlation matrix that exceed the noise."""

import numpy as np

from .principal_axes import PrincipalComponents

# Cells differ in how noisy they are, which raises the largest noise eigenvalue above its prediction.
NOISE_MARGIN = 1.25


def compute_noise_edge(gene_variances: np.ndarray, cell_count: int) -> float:
    """Return the largest variance of a principal component if genes with `gene_variances` are independent.

    This is the upper edge of the Marchenko-Pastur law for unequal variances, times NOISE_MARGIN.
    """
    candidates = gene_variances.max() * (1 + np.geomspace(1e-3, 1e3, 100))
    edges = [value * (1 + np.sum(gene_variances / (value - gene_variances)) / cell_count) for value in candidates]
    return NOISE_MARGIN * float(min(edges))


def count_signal_components(components: PrincipalComponents, noise_edge: float, log_depths: np.ndarray) -> int:
    """Count the principal components above `noise_edge` after regressing out a cubic in `log_depths`."""
    trends = np.vander(log_depths - log_depths.mean(), 4)
    products = (trends.T.astype(np.float32) @ components.coordinates).astype(np.float64)
    explained = products.T @ np.linalg.pinv(trends.T @ trends, rtol=1e-10, hermitian=True) @ products / len(trends)
    return int(np.sum(np.linalg.eigvalsh(np.diag(components.variances) - explained) > noise_edge))


def count_tracy_widom_eigenvalues(eigenvalues: np.ndarray, cell_count: int, gene_count: int) -> int:
    """Count eigenvalues of the cells' Pearson correlation above the Tracy-Widom bound at p = 0.001."""
    root_genes, root_cells = np.sqrt(gene_count - 1), np.sqrt(cell_count)
    deviation = (root_genes + root_cells) * (1 / root_genes + 1 / root_cells) ** (1 / 3)
    return int(np.sum(eigenvalues * (gene_count - 1) > (root_genes + root_cells) ** 2 + 3.273 * deviation))
