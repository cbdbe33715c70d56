"""False and true discoveries of the consensus clustering, the separation test and the sweep, on simulations.

python benchmarks/consensus_calibration.py [REPETITIONS]
"""

import sys
import warnings
from functools import partial

import numpy as np
import scanpy as sc
from common import create_embedded_adata
from results import record_rows
from sklearn.metrics import adjusted_rand_score

import cellaccord as ca

OPTIONS = {"n_jobs": 1, "progress": False}


def simulate_depth(seed):
    """Return the PCA of one population whose cells differ only in depth. The spread and the scaling alternate."""
    adata = ca.datasets.simulate(1000, 1000, shares=[1], depth=1500, depth_spread=(0.3, 0.6, 0.9)[seed % 3], rng=seed)
    sc.pp.filter_genes(adata, min_cells=3)
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    values = adata.X.toarray()
    return sc.pp.pca(sc.pp.scale(values, max_value=10) if seed % 2 else values, n_comps=30)


def simulate_gradient(seed, *, curved):
    """Return cells with a uniform pseudotime on a line or on a curve in 3 dimensions, with unit noise in 20."""
    rng, frequencies = np.random.default_rng(seed), np.arange(1, 4)
    points, times = rng.normal(size=(1000, 20)), rng.uniform(size=(1000, 1))
    points[:, :3] += 12 * np.cos(np.pi * frequencies * times) / frequencies if curved else 15 * times
    return points


def cluster_points(points):
    adata = create_embedded_adata(points.astype(np.float32))
    sc.pp.neighbors(adata, use_rep="X_pca", transformer="sklearn")
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2)
    return adata


def find_separated(adata, key):
    ca.tl.score_separation(adata, key, **OPTIONS)
    return ca.get.cluster_separation(adata, key)["separated"]


def measure_null_model(name, simulate, repetitions):
    outcomes, recommendations = [], []
    for seed in range(repetitions):
        adata = cluster_points(simulate(seed))
        ca.tl.find_consensus_clusters(adata, **OPTIONS)
        is_one_cluster = adata.obs["leiden_consensus"].nunique() == 1
        outcomes.append([is_one_cluster, *(find_separated(adata, key).any() for key in ("leiden", "leiden_consensus"))])
        if seed < repetitions / 10:
            recommendations.append(ca.tl.stability_sweep(adata, engine="native", **OPTIONS)["recommended"].any())
    columns = "One consensus cluster", "Any pair separated, resolution 1", "Any pair separated, consensus"
    row = {column: f"{count} of {repetitions}" for column, count in zip(columns, np.sum(outcomes, 0), strict=True)}
    return {"Simulation": name, **row, "Sweep recommends": f"{sum(recommendations)} of {len(recommendations)}"}


def measure_planted_groups(name, sizes):
    """Plant normal groups with unit variance in 30 dimensions, whose centers are 10 apart on average."""
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    centers = rng.normal(size=(len(sizes), 30)) * 10 / np.sqrt(60)
    adata = cluster_points(centers[groups] + rng.normal(size=(len(groups), 30)))
    ca.tl.find_consensus_clusters(adata, **OPTIONS)
    is_separated = find_separated(adata, "leiden_consensus")
    return {
        "Simulation": name,
        "Clusters": adata.obs["leiden_consensus"].nunique(),
        "ARI": adjusted_rand_score(groups, adata.obs["leiden_consensus"]),
        "Pairs separated": f"{is_separated.sum()} of {len(is_separated)}",
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    planted = {"5 groups, one of 0.5%": [4000, 3000, 2000, 950, 50], "60 groups": [100] * 60}
    record_rows("consensus, planted groups", [measure_planted_groups(*item) for item in planted.items()])
    null_models = {
        "One population, depth varies": simulate_depth,
        "Straight gradient": partial(simulate_gradient, curved=False),
        "Curved gradient": partial(simulate_gradient, curved=True),
    }
    for item in null_models.items():
        record_rows("consensus, null models", [measure_null_model(*item, int(sys.argv[1]) if sys.argv[1:] else 100)])
