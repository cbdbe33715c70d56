"""Compare the CPU time and the recall of neighbor searches for all cells, on one thread.

The peers are optional: faiss-cpu, usearch, pipnn and ann-search from PyPI.
"""

import argparse
import os
import time

import numpy as np
from common import add_point_arguments, load_points
from results import record_result
from threadpoolctl import threadpool_limits

from cellaccord._neighbors.config import NeighborsConfig
from cellaccord._neighbors.search import search_approximate, search_exact

# About the depth that subsets of 80% need, with the cell itself.
COUNT, SAMPLE_SIZE, WARMUP_SIZE = 33, 1000, 3000


def search_faiss_ivf(points):
    import faiss

    list_count = len(points) // 192
    index = faiss.index_factory(points.shape[1], f"IVF{list_count},Flat")
    index.cp.niter, index.cp.max_points_per_centroid, index.nprobe = 4, 39, list_count // 11
    index.train(points)
    index.add(points)
    return index.search(points, COUNT)[1]


def search_faiss_hnsw(points):
    import faiss

    index = faiss.IndexHNSWFlat(points.shape[1], 16)
    index.hnsw.efSearch = 80
    index.add(points)
    return index.search(points, COUNT)[1]


def search_usearch(points):
    from usearch.index import Index

    index = Index(ndim=points.shape[1], metric="l2sq", dtype="f32", expansion_add=40, expansion_search=80)
    index.add(np.arange(len(points)), points, threads=1)
    return index.search(points, COUNT, threads=1).keys


def search_pipnn(points):
    import pipnn

    return pipnn.self_knn_graph(points, COUNT)[0]


def search_ann_search(points):
    import ann_search

    return ann_search.HnswIndex(n_neighbors=COUNT).fit(points).kneighbors()[1]


def search_pynndescent(points):
    from pynndescent import NNDescent

    return NNDescent(points, n_neighbors=COUNT, random_state=0, n_jobs=1).neighbor_graph[0]


METHODS = {
    "inverted-file": lambda points: search_approximate(points, COUNT - 1, NeighborsConfig())[0],
    "exact": lambda points: search_exact(points, np.arange(len(points)), COUNT - 1, NeighborsConfig())[0],
    "faiss-ivf": search_faiss_ivf,
    "faiss-hnsw": search_faiss_hnsw,
    "usearch": search_usearch,
    "pipnn": search_pipnn,
    "ann-search": search_ann_search,
    "pynndescent": search_pynndescent,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    add_point_arguments(parser, 100_000)
    args = parser.parse_args()
    os.environ["RAYON_NUM_THREADS"] = "1"
    points = load_points(args)
    sample = np.linspace(0, len(points) - 1, SAMPLE_SIZE).astype(int)
    expected = search_exact(points, sample, COUNT - 1, NeighborsConfig())[0]
    for name in args.methods:
        METHODS[name](points[:WARMUP_SIZE])
        with threadpool_limits(1):
            start_time = time.process_time()
            neighbors = METHODS[name](points)
            seconds = time.process_time() - start_time
        recall = np.any(expected[:, :, None] == neighbors[sample, None, :], axis=2).mean()
        record_result("neighbor search", {"Method": name, "Cells": len(points)}, {"CPU (s)": seconds, "Recall": recall})


if __name__ == "__main__":
    main()
