"""Measures that repeat an imputation on modified data, and those of the paper. Matrices are CSR logarithms."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse as sp

from .._arrays.pca import compute_pca
from .._execution.threads import map_in_threads

type Imputer = Callable[[sp.csr_matrix], sp.csr_matrix]

ENTRIES_PER_BLOCK = 1_000_000
# The paper counts a zero as changed from 0.5 on the linear scale.
MIN_CHANGED_VALUE = np.log2(1.5)


def measure_false_markers(
    impute: Imputer,
    values: sp.csr_matrix,
    first: np.ndarray,
    second: np.ndarray,
    rng: np.random.Generator,
    thread_count: int = 1,
) -> dict[str, float]:
    """Shuffle genes that do not differ across two groups, impute, and count those that then differ.

    After Andrews and Hemberg 2018. `first` and `second` are cell indices.
    """
    cell_indices = np.concatenate([first, second])
    is_detected = values[cell_indices].getnnz(axis=0) > 0.05 * len(cell_indices)
    genes = np.flatnonzero(is_detected)[_compute_p_values(values[:, is_detected], first, second, thread_count) > 0.2]
    shuffled = values.tocsc()
    ranks = np.full(values.shape[0], -1)
    ranks[cell_indices] = np.arange(len(cell_indices))
    for gene in genes:
        cells = shuffled.indices[shuffled.indptr[gene] : shuffled.indptr[gene + 1]]
        is_permuted = ranks[cells] >= 0
        cells[is_permuted] = rng.permutation(cell_indices)[ranks[cells[is_permuted]]]
    shuffled.has_sorted_indices = False
    shuffled = shuffled.tocsr()

    def compute_significant_fraction(matrix: sp.csr_matrix) -> float:
        return (
            float(np.mean(_compute_p_values(matrix[:, genes], first, second, thread_count) < 0.05 / values.shape[1]))
            if len(genes)
            else np.nan
        )

    return {
        "observed": compute_significant_fraction(shuffled),
        "imputed": compute_significant_fraction(impute(shuffled)),
        "n": len(genes),
    }


def _compute_p_values(values: sp.csr_matrix, first: np.ndarray, second: np.ndarray, thread_count: int) -> np.ndarray:
    from scipy.stats import mannwhitneyu

    def test_genes(gene_block: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore", divide="ignore"):  # a constant gene has no p-value
            return mannwhitneyu(gene_block[: len(first)], gene_block[len(first) :]).pvalue

    return np.concatenate(
        [[], *map_in_threads(test_genes, _iterate_gene_blocks(values[np.concatenate([first, second])]), thread_count)]
    )


def _iterate_gene_blocks(values: sp.csr_matrix) -> Iterator[np.ndarray]:
    by_gene, step = values.tocsc(), max(ENTRIES_PER_BLOCK // values.shape[0], 1)
    for start in range(0, values.shape[1], step):
        yield by_gene[:, start : start + step].toarray()


def measure_recovery(
    impute: Imputer, values: sp.csr_matrix, hidden_fraction: float, rng: np.random.Generator
) -> dict[str, float]:
    """Hide observed values, impute, and measure how many are recovered and how accurately.

    The baseline fills the same entries with the gene's mean over the cells that detect it.
    """
    hidden = values.copy()
    hidden.data[rng.random(values.nnz, np.float32) >= hidden_fraction] = 0
    hidden.eliminate_zeros()
    thinned = values - hidden
    recovered = impute(thinned).multiply(hidden > 0)
    expected = hidden.multiply(recovered > 0)
    gene_means = np.ravel(thinned.sum(axis=0)) / np.maximum(thinned.getnnz(axis=0), 1)

    def compute_rms(errors: np.ndarray) -> float:
        return float(np.sqrt(np.sum(errors**2) / expected.nnz)) if expected.nnz else np.nan

    return {
        "n_hidden": hidden.nnz,
        "n_recovered": expected.nnz,
        "error": compute_rms((recovered - expected).data),
        "baseline_error": compute_rms(gene_means[expected.indices] - expected.data),
    }


def measure_separation(values: sp.csr_matrix, labels: np.ndarray, seed: int, *, tsne: bool) -> dict[str, float]:
    """Return the paper's measures of how well k-means finds the labels, and how far apart they are."""
    from sklearn.cluster import KMeans
    from sklearn.manifold import TSNE
    from sklearn.metrics import adjusted_rand_score, silhouette_score

    def compute_ari(points: np.ndarray) -> float:
        model = KMeans(len(np.unique(labels)), n_init=50, random_state=seed)
        return adjusted_rand_score(labels, model.fit_predict(points))

    products = sum((gene_block @ gene_block.T).astype(np.float64) for gene_block in _iterate_gene_blocks(values))
    squares = np.diag(products)
    distances = np.sqrt(np.maximum(squares[:, None] + squares - 2 * products, 0))
    np.fill_diagonal(distances, 0)
    components = compute_pca(values, 50)[0]
    measures = {
        "ari_pca": compute_ari(components),
        "silhouette": float(silhouette_score(distances, labels, metric="precomputed")),
    }
    if tsne:
        layout = TSNE(perplexity=min(30, (len(labels) - 1) / 3), random_state=seed)
        measures["ari_tsne"] = compute_ari(layout.fit_transform(components))
    return measures
