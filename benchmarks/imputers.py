"""Compare imputation methods by quality, false signal, time and memory.

The peers are optional: `magic-impute` and `halra` from PyPI, and ccImpute in the R that `Rscript` starts.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import read_labeled_cells, run_in_new_process
from results import record_result

METHODS = ["none", "pooled", "pooled, no k", "paper", "bioconductor", "MAGIC", "ALRA", "R ccImpute"]
R_CALL = """
a <- commandArgs(TRUE); n <- as.integer(a[2:5])
x <- matrix(readBin(a[1], "numeric", n[1] * n[2], size = 4), n[2], n[1])
s <- SingleCellExperiment::SingleCellExperiment(list(logcounts = x)); set.seed(n[4]); library(ccImpute)
cores <- BiocParallel::MulticoreParam(parallel::detectCores())
t <- system.time(s <- ccImpute(s, k = n[3], verbose = FALSE, BPPARAM = cores))
writeBin(as.vector(as.matrix(SummarizedExperiment::assay(s, "imputed"))), a[1], size = 4); cat(t[["elapsed"]])
"""
MEASURE_TITLES = {
    "ari": "ARI",
    "marker_auc": "Marker AUC",
    "off_target_fills": "Off-target fills",
    "false_dots": "False dots",
    "false_markers": "False markers",
    "false_correlations": "False correlations",
    "nnz_ratio": "Non-zeros, out / in",
}


def run_method(method, x, cluster_count, seed=0):
    """Return the imputed matrix, and the seconds that the method itself took."""
    if method == "R ccImpute":
        with tempfile.NamedTemporaryFile() as file:
            x.toarray().tofile(file.name)
            arguments = [R_CALL.strip().replace("\n", "; "), file.name, *map(str, (*x.shape, cluster_count, seed))]
            seconds = float(
                subprocess.check_output(["Rscript", "-e", *arguments], stderr=subprocess.DEVNULL).split()[-1]
            )
            return np.fromfile(file.name, np.float32).reshape(x.shape), seconds
    impute = create_python_imputer(method, cluster_count, seed)
    start_time = time.perf_counter()
    return impute(x), time.perf_counter() - start_time


def create_python_imputer(method, cluster_count, seed):
    if method == "MAGIC":
        from magic import MAGIC

        create_model = partial(MAGIC, random_state=seed, n_jobs=-1, verbose=0)
        return lambda x: np.asarray(create_model(n_pca=min(100, x.shape[0] - 1)).fit_transform(x, genes="all_genes"))
    if method == "ALRA":
        from halra import halra

        def run_alra(x):
            rank = cluster_count if x.shape[0] < 110 else None  # its own choice of rank needs over 100 cells
            return halra(ad.AnnData(x.copy()), matrix_rank=rank, seed=seed, verbose=False).X

        return run_alra
    from cellaccord.pp import ccimpute

    def run_ccimpute(x):
        adata = ad.AnnData(x)
        ccimpute(
            adata, None if "no k" in method else cluster_count, flavor=method.split(",")[0], rng=seed, progress=False
        )
        return adata.layers["ccimpute"]

    return (lambda x: x) if method == "none" else run_ccimpute


def compute_logarithms(adata, target_sum):
    """Return log2 of one plus the values per `target_sum`, as the paper does, without undetected genes."""
    x = sp.csr_matrix(adata.X[:, adata.X.getnnz(axis=0) > 0], dtype=np.float64)
    x = sp.csr_matrix((sp.diags(target_sum / np.ravel(x.sum(axis=1))) @ x).log1p() / np.log(2), dtype=np.float32)
    x.sort_indices()
    return x


def compute_kmeans_ari(values, labels):
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA
    from sklearn.metrics import adjusted_rand_score

    values = values.toarray() if sp.issparse(values) else values
    components = PCA(min(50, len(values) - 1), svd_solver="randomized", random_state=0).fit_transform(values)
    return adjusted_rand_score(labels, KMeans(labels.max() + 1, n_init=50, random_state=0).fit_predict(components))


def measure_quality(method, x, labels, seed):
    from cellaccord._impute.audit import measure_false_markers
    from cellaccord._impute.marker_audit import measure_false_correlations, measure_markers

    def impute(values):
        return sp.csr_matrix(run_method(method, values, int(labels.max()) + 1, seed)[0])

    imputed = impute(x)
    first, second = (np.flatnonzero(labels == label) for label in pd.Series(labels).value_counts().index[:2])
    measures = measure_markers(x, imputed, labels, 2) | {
        "false_correlations": measure_false_correlations(x, imputed, labels)
    }
    return {name: measure.imputed for name, measure in measures.items()} | {
        "ari": compute_kmeans_ari(imputed, labels),
        "false_markers": measure_false_markers(impute, x, first, second, np.random.default_rng(0))["imputed"],
        "nnz_ratio": imputed.nnz / x.nnz,
    }


def iterate_data_sets(paths):
    for path in paths:
        adata = read_labeled_cells(path)
        target_sum = 1e4 if "UMI" in adata.uns["source"]["units"] else 1e6
        labels = np.unique(adata.obs["label"].astype(str), return_inverse=True)[1]
        yield path.stem.split("_")[0], compute_logarithms(adata, target_sum), labels


def measure_real_data(args):
    for method in args.methods:
        rows = [
            {"data": name} | measure_quality(method, x, labels, seed)
            for name, x, labels in iterate_data_sets(args.data)
            for seed in range(args.seeds)
        ]
        table = pd.DataFrame(rows).groupby("data").mean()
        values = {title: table[name].mean() for name, title in MEASURE_TITLES.items()}
        record_result("imputers, real", {"Method": method}, values | {"Seeds": args.seeds})
        record_result("imputers, ARI by data set", {"Method": method}, table["ari"].round(2).to_dict())


def time_method(method, directory):
    result, seconds = run_method(method, sp.load_npz(directory / "x.npz"), 4)
    np.save(directory / "first.npy", result[:1000].toarray() if sp.issparse(result) else result[:1000])
    return seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9


def measure_paper_design(args):
    import cellaccord as ca

    for cell_count in args.cells:
        adata = ca.datasets.simulate(cell_count, 20_000, de_strength=0.2)
        labels = adata.obs["group"].cat.codes.to_numpy()
        with tempfile.TemporaryDirectory() as directory_name:
            directory = Path(directory_name)
            sp.save_npz(directory / "x.npz", compute_logarithms(adata, 1e6), compressed=False)
            for method in args.methods:
                (seconds, child_peak_gb), peak_gb = run_in_new_process(time_method, method, directory)
                values = {"ARI": compute_kmeans_ari(np.load(directory / "first.npy"), labels[:1000])}
                values |= {"Time (s)": seconds, "Memory (GB)": child_peak_gb if method == "R ccImpute" else peak_gb}
                record_result("imputers, simulated", {"Cells": cell_count, "Method": method}, values)


def measure_fills(args):
    """Score filled entries against the counts that the simulation dropped."""
    import cellaccord as ca

    designs = {
        "Four groups": {},
        "With a 1% group": {"shares": (60, 39, 1)},
        "Continuum": {"continuous": True},
        "Droplet depth": {"depth": 1500},
    }
    for name, design in designs.items():
        adata = ca.datasets.simulate(2500, 4000, de_strength=1, **design)
        dropouts, factors = adata.layers["dropouts"].toarray(), 1e4 / np.asarray(adata.X.sum(axis=1))
        for flavor in ("pooled", "paper"):
            ca.pp.ccimpute(adata, adata.obs["group"].nunique(), flavor=flavor, scale="linear", progress=False)
            is_filled = ca.get.imputed_mask(adata).toarray()
            is_correct = is_filled & (dropouts > 0)
            errors = np.log2(1 + adata.layers["ccimpute"].toarray() * factors) - np.log2(1 + dropouts * factors)
            values = {
                "Precision": is_correct.sum() / is_filled.sum(),
                "Recall": is_correct.sum() / np.count_nonzero(dropouts),
                "RMS error": float(np.sqrt(np.mean(errors[is_correct] ** 2))),
            }
            record_result("imputers, fills", {"Data": name, "Flavor": flavor}, values)


def measure_approximations(args):
    """Compare the exact path with the approximate one, and with the sampling of large data forced onto it."""
    import cellaccord as ca
    from cellaccord._impute import embedder, hierarchy

    default_sizes = embedder.EMBEDDING_SAMPLE_SIZE, hierarchy.SAMPLE_CELLS_PER_GROUP
    data_sets = [(x, labels) for _, x, labels in iterate_data_sets(args.data) if len(labels) > 500]
    for path_name in ("Exact", "Default", "Sampled"):
        aris = []
        for x, labels in data_sets:
            sizes = (len(labels) // 2, 12) if path_name == "Sampled" else default_sizes
            embedder.EMBEDDING_SAMPLE_SIZE, hierarchy.SAMPLE_CELLS_PER_GROUP = sizes
            for seed in range(args.seeds):
                adata = ca.pp.ccimpute(ad.AnnData(x), exact=path_name == "Exact", rng=seed, progress=False, copy=True)
                aris.append(compute_kmeans_ari(adata.layers["ccimpute"], labels))
        values = {"ARI": np.mean(aris), "Data sets": len(data_sets), "Seeds": args.seeds}
        record_result("imputers, approximations", {"Path": path_name}, values)


def main():
    cases = {
        "real": measure_real_data,
        "simulated": measure_paper_design,
        "fills": measure_fills,
        "approximations": measure_approximations,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--data", type=Path, nargs="+", help="h5ad files with obs['label'] and uns['source']['units']")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--cells", type=int, nargs="+", default=[2000, 10_000])
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    cases[args.case](args)


if __name__ == "__main__":
    main()
