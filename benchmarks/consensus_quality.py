"""Agreement of the sweep, the merged clusters and the consensus with the labels in obs["label"] of h5ad files.

python benchmarks/consensus_quality.py FILE ...
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scanpy as sc
from common import read_labeled_cells
from results import record_result
from sklearn.metrics import adjusted_rand_score

import cellaccord as ca

MIN_CELLS, MIN_TYPE_CELLS = 400, 10
COLUMNS = {
    "Resolution 1": "leiden",
    "Sweep": "leiden_sweep",
    "Merged": "leiden_merged",
    "Consensus": "leiden_consensus",
}


def run_tools(adata):
    adata.X = adata.X.astype(np.float32)
    sc.pp.normalize_total(adata, target_sum=1e4 if "UMI" in adata.uns["source"]["units"] else 1e6)
    sc.pp.log1p(adata)
    sc.pp.filter_genes(adata, min_cells=3)
    sc.pp.highly_variable_genes(adata, n_top_genes=min(2000, adata.n_vars), subset=True)
    adata.X = sc.pp.scale(adata.X.toarray(), max_value=10)
    sc.pp.pca(adata, n_comps=30)
    sc.pp.neighbors(adata, transformer="sklearn")
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2)
    for tool in (ca.tl.stability_sweep, ca.tl.subsample_stability, ca.tl.find_consensus_clusters):
        tool(adata, progress=False)
    ca.tl.merge_clusters(adata)


def score_clustering(labels, clusters):
    """Return the ARI, the mean over types of the best Jaccard index with a cluster, and the cluster count."""
    counts = pd.crosstab(labels.to_numpy(), np.asarray(clusters)).to_numpy()
    type_sizes = counts.sum(axis=1)
    jaccards = counts / (np.add.outer(type_sizes, counts.sum(axis=0)) - counts)
    return (
        adjusted_rand_score(labels, clusters),
        jaccards.max(axis=1)[type_sizes >= MIN_TYPE_CELLS].mean(),
        counts.shape[1],
    )


if __name__ == "__main__":
    scores = []
    for path in map(Path, sys.argv[1:]):
        if (adata := read_labeled_cells(path)).n_obs >= MIN_CELLS:
            run_tools(adata)
            # A sweep without a recommendation counts as one cluster.
            clusterings = [adata.obs.get(column, np.zeros(adata.n_obs)) for column in COLUMNS.values()]
            scores.append([score_clustering(adata.obs["label"], clusters) for clusters in clusterings])
    for name, means in zip(COLUMNS, np.mean(scores, axis=0), strict=True):
        values = dict(zip(["ARI", "Type recovery", "Clusters"], means.tolist(), strict=True))
        record_result("consensus quality", {"Clustering": name}, values | {"Data sets": len(scores)})
