"""Compare the native engine with igraph and leidenalg on h5ad files of counts."""

import argparse
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import scanpy as sc
from common import create_embedded_adata
from results import record_result
from scipy.sparse.csgraph import connected_components

import cellaccord as ca
from cellaccord._neighbors.graph import Graph

MIN_CELLS, SEED_COUNT = 400, 100
N_ITERATIONS = {"igraph": 2, "leidenalg": -1}


def compute_embedding(adata):
    adata.X = adata.X.astype(np.float32)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=min(2000, adata.n_vars), subset=True)
    sc.pp.scale(adata, max_value=10)
    sc.pp.pca(adata, n_comps=30)
    return adata.obsm["X_pca"]


def count_disconnected_clusters(graph, labels):
    """Return how many more connected parts than clusters there are."""
    is_internal = labels[graph.edges[:, 0]] == labels[graph.edges[:, 1]]
    subgraph = Graph(graph.cell_count, graph.edges[is_internal], graph.weights[is_internal])
    return connected_components(subgraph.to_csr())[0] - len(np.unique(labels))


def compare_modularity(graph):
    seeds = [{"seed": seed} for seed in range(SEED_COUNT)]
    native, library = (
        ca.tl.LeidenRecipe(flavor=flavor).create_clusterer().compute_labels(graph, seeds)
        for flavor in ("native", "igraph")
    )
    native_values, library_values = (
        np.array([graph.compute_modularity(labels, 1, weighted=True) for labels in runs]) for runs in (native, library)
    )
    return {
        "igraph's modularity": library_values.mean(),
        "Native minus igraph": native_values.mean() - library_values.mean(),
        "Standard error": np.sqrt((native_values.var(ddof=1) + library_values.var(ddof=1)) / SEED_COUNT),
        "Disconnected clusters": int(sum(count_disconnected_clusters(graph, labels) for labels in native)),
    }


def compare_scores(adata, flavor, run_count, seed_count, checkpoint):
    """Compare calls with different sampling seeds, and calls on the same subsets for the bias."""
    sc.tl.leiden(adata, flavor=flavor, n_iterations=N_ITERATIONS[flavor])
    scores, jaccard = {"library": [], "native": []}, {"library": [], "native": []}
    for engine in scores:
        options = {"engine": engine, "checkpoint": checkpoint if engine == "library" else None}
        for seed in range(seed_count):
            ca.tl.subsample_stability(adata, n_runs=run_count, rng=seed, n_jobs=1, progress=False, **options)
            scores[engine].append(adata.obs["leiden_stability"].to_numpy())
            jaccard[engine].append(ca.get.stability_clusters(adata)["jaccard"].mean())
    library = np.array(scores["library"])
    is_other_seed = ~np.eye(seed_count, dtype=bool)
    between_seeds, between_engines = (
        np.sqrt(np.nanmean((library[:, None] - np.array(scores[engine]))[is_other_seed] ** 2)) for engine in scores
    )
    return {
        "RMS between seeds": float(between_seeds),
        "RMS ratio": float(between_engines / between_seeds),
        "Score bias": float(np.nanmean(scores["native"] - library)),
        "Jaccard bias": np.mean(jaccard["native"]) - np.mean(jaccard["library"]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="a file with obsm['X_pca'] is not embedded again")
    parser.add_argument("--flavors", nargs="+", choices=N_ITERATIONS, default=list(N_ITERATIONS))
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=2, help="sampling seeds, at least 2")
    parser.add_argument("--checkpoint", type=Path, help="a directory that caches the runs of the libraries")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for path in args.paths:
        if (source := ad.read_h5ad(path)).n_obs < MIN_CELLS:
            continue
        adata = create_embedded_adata(source.obsm["X_pca"] if "X_pca" in source.obsm else compute_embedding(source))
        if "connectivities" in source.obsp and "neighbors" in source.uns:
            adata.obsp, adata.uns["neighbors"] = dict(source.obsp), source.uns["neighbors"]
        else:
            sc.pp.neighbors(adata, use_rep="X_pca")
        key = {"Data": path.stem.split("_")[0], "Cells": adata.n_obs}
        if "igraph" in args.flavors:
            record_result("engine modularity", key, compare_modularity(Graph.from_matrix(adata.obsp["connectivities"])))
        for flavor in args.flavors:
            values = compare_scores(adata, flavor, args.runs, args.seeds, args.checkpoint)
            record_result(f"engine scores, {flavor}", key, {"Runs": args.runs} | values)


if __name__ == "__main__":
    main()
