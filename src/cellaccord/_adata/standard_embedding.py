"""The embedding and graph of `tl.standard_leiden`, stored in scanpy's format so that its tools can read them."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from anndata import AnnData

from .._neighbors.graph import Graph
from .._neighbors.table import NeighborTable
from .representations import Representation
from .standard_pca import compute_standard_pca


class StandardEmbedding(NamedTuple):
    """The coordinates, their obsm key, a description of their steps, and the entries that store a new PCA."""

    points: np.ndarray
    obsm_key: str
    steps: dict[str, Any]
    entries: dict[str, dict[str, Any]]


def select_standard_embedding(adata: AnnData, key: str, layer: str | None, thread_count: int) -> StandardEmbedding:
    """Return scanpy's stored PCA, or compute one. It goes under scanpy's keys if it is of X and they are free."""
    stored_key = next((name for name in ("X_pca", "pca") if name in adata.obsm), None)
    if layer is None and stored_key is not None:
        steps: dict[str, Any] = {"source": f"obsm[{stored_key!r}], as found"}
        return StandardEmbedding(Representation(stored_key).read(adata), stored_key, steps, {})
    points, loadings, steps, total_variance = compute_standard_pca(adata, layer, thread_count)
    uses_scanpy_keys = layer is None and "pca" not in adata.uns and "PCs" not in adata.varm
    obsm_key, varm_key, uns_key = ("X_pca", "PCs", "pca") if uses_scanpy_keys else (f"X_pca_{key}",) * 3
    params = {"zero_center": True, "target_sum": steps["target_sum"]} | ({} if layer is None else {"layer": layer})
    variance = points.var(axis=0, ddof=1, dtype=np.float64)
    record = {"params": params, "variance": variance, "variance_ratio": variance / total_variance}
    entries: dict[str, dict[str, Any]] = {
        "obsm": {obsm_key: points},
        "varm": {varm_key: loadings},
        "uns": {uns_key: record},
    }
    return StandardEmbedding(points, obsm_key, steps, entries)


def create_neighbors_entries(
    key: str, embedding: StandardEmbedding, table: NeighborTable, graph: Graph
) -> dict[str, dict[str, Any]]:
    """Return the entries of the embedding, and those that `scanpy.pp.neighbors` would write."""
    config, cell_count = table.config, graph.cell_count
    neighbors, distances = (values[:, : config.other_cell_count] for values in (table.neighbors, table.distances))
    row_starts = np.arange(cell_count + 1) * neighbors.shape[1]
    keys = {"connectivities_key": f"{key}_connectivities", "distances_key": f"{key}_distances"}
    params = {
        "n_neighbors": config.n_neighbors,
        "method": config.method,
        "metric": config.metric,
        "use_rep": embedding.obsm_key,
    }
    obsp = {
        keys["connectivities_key"]: graph.to_csr(),
        keys["distances_key"]: sp.csr_matrix(
            (distances.ravel(), neighbors.ravel(), row_starts), (cell_count, cell_count)
        ),
    }
    uns = embedding.entries.get("uns", {}) | {f"{key}_neighbors": keys | {"params": params}}
    return embedding.entries | {"obsp": obsp, "uns": uns}
