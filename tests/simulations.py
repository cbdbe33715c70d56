"""Coordinates with and without gaps."""

import numpy as np
import scipy.sparse as sp
from anndata import AnnData
from helpers import run_leiden

from cellaccord._neighbors.config import NeighborsConfig
from cellaccord._neighbors.table import build_graph


def simulate_gradient(seed=0, cell_count=1000, *, curved):
    rng = np.random.default_rng(seed)
    points, times = rng.normal(size=(cell_count, 20)), rng.uniform(size=cell_count)
    if curved:
        points[:, :2] += 8 * np.column_stack([np.cos(5 * times), np.sin(5 * times)])
    else:
        points[:, 0] += 25 * times
    return points


def create_graph(points):
    return sp.csr_array(build_graph(points.astype(np.float32), NeighborsConfig()).to_csr())


def cluster_points(points, resolution=1.0):
    """Return an AnnData with `points` in obsm["X_pca"], their graph, and obs["leiden"]."""
    import scanpy as sc

    adata = AnnData(np.zeros((len(points), 60), np.float32), obsm={"X_pca": np.asarray(points, np.float32)})
    sc.pp.neighbors(adata)
    run_leiden(adata, resolution=resolution)
    return adata
