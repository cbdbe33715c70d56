"""What users would do in scanpy and its usual companions in place of each cellaccord call.

Each function takes an analyzed AnnData and the number of runs. Loops only cluster; they score nothing.
"""

import anndata as ad
import numpy as np
import scanpy as sc
from common import create_embedded_adata, render_plot
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

RESOLUTIONS, CLUSTER_COUNT = (0.3, 1), 12


def run_leiden(adata, resolutions=(1,), **options):
    for resolution in resolutions:
        sc.tl.leiden(adata, resolution, flavor="igraph", n_iterations=2, **options)


def compute_pca(adata, _):
    """Scanpy has no imputation of its own. Its first steps on the same counts are a reference cost."""
    adata = ad.AnnData(adata.X.copy())
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000)
    sc.pp.pca(adata)
    return adata


def run_pipeline(adata, _):
    sc.pp.neighbors(adata := compute_pca(adata, _))
    run_leiden(adata)


def cluster_subsets(adata, run_count, resolutions=(1,)):
    rng = np.random.default_rng(0)
    for _ in range(run_count):
        subset = create_embedded_adata(
            adata.obsm["X_pca"][np.sort(rng.permutation(adata.n_obs)[: adata.n_obs * 4 // 5])]
        )
        sc.pp.neighbors(subset, use_rep="X_pca")
        run_leiden(subset, resolutions)


def cluster_with_seeds(adata, run_count):
    for seed in range(run_count):
        run_leiden(adata, obsp="leiden_connectivities", random_state=seed, key_added="rerun")


def create_plot_baseline(function, *args, **options):
    return lambda adata, _: render_plot(function, adata, *args, show=False, **options)


BASELINES = {
    "pp.ccimpute": ("normalize, log, PCA", compute_pca),
    "tl.standard_leiden": ("normalize, log, PCA, graph, Leiden", run_pipeline),
    "tl.kmeans": (
        "scikit-learn",
        lambda adata, _: KMeans(CLUSTER_COUNT, n_init=10, random_state=0).fit(adata.obsm["X_pca"]),
    ),
    "tl.subsample_stability": ("loop over subsets", cluster_subsets),
    "tl.seed_stability": ("loop over seeds", cluster_with_seeds),
    "tl.stability_sweep": (
        "loop, sharing graphs",
        lambda adata, run_count: cluster_subsets(adata, run_count, RESOLUTIONS),
    ),
    "metrics.balanced_score": (
        "scikit-learn's ARI",
        lambda adata, _: adjusted_rand_score(adata.obs["leiden"], adata.obs["kmeans"]),
    ),
    "get.for_cellxgene": ("`adata.copy()`", lambda adata, _: adata.copy()),
    "pl.stability": (
        "`sc.pl.violin`",
        create_plot_baseline(sc.pl.violin, "leiden_stability", "leiden", stripplot=False),
    ),
    "pl.stability_embedding": ("`sc.pl.pca`", create_plot_baseline(sc.pl.pca, color="leiden_stability")),
}
