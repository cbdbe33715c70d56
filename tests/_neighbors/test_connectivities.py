"""Graphs of subsets against scanpy's."""

import numpy as np
import pytest
import scanpy as sc
from helpers import (
    to_dense,
)

from cellaccord._neighbors.config import NeighborsConfig
from cellaccord._neighbors.table import NeighborTable


@pytest.mark.parametrize(
    "options",
    [{}, {"metric": "cosine"}, {"metric": "manhattan"}, {"method": "gauss"}, {"method": "jaccard"}],
    ids=str,
)
@pytest.mark.parametrize("planned_fraction", [0.6, 1], ids=["filtered", "searched again"])
def test_rebuilt_connectivities_equal_scanpy(clustered, options, planned_fraction):
    cells = np.flatnonzero(np.random.default_rng(0).random(clustered.n_obs) < 0.6)
    if options.get("metric") == "cosine":  # in float32, rounding in scanpy's own distances moves weights by 1e-5
        clustered.obsm["X_pca"] = clustered.obsm["X_pca"].astype(np.float64)
    subset = clustered[cells].copy()
    sc.pp.neighbors(subset, 12, **options)
    graph = NeighborTable.from_points(clustered.obsm["X_pca"], NeighborsConfig(12, **options), planned_fraction)[cells]
    np.testing.assert_allclose(to_dense(graph.to_csr()), to_dense(subset.obsp["connectivities"]), atol=1e-5, rtol=0)
