"""A standard clustering, for data that has none."""

from dataclasses import asdict

import numpy as np
from anndata import AnnData

from .. import _validation
from .._adata import columns, objects
from .._adata.clusterings import StandardLeidenResult
from .._adata.references import LayerKey, resolve_key
from .._adata.standard_embedding import create_neighbors_entries, select_standard_embedding
from .._execution.progress import logger
from .._neighbors.config import NeighborsConfig, select_search_mode
from .._neighbors.table import NeighborTable
from .._replay.recipes import LeidenRecipe


def standard_leiden(
    adata: AnnData,
    resolution: float = 1.0,
    *,
    layer: LayerKey = None,
    n_neighbors: int = 15,
    key_added: str = "leiden",
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Cluster as scanpy's tutorial does, changing nothing that is already there, and record every step.

    It uses ``obsm["X_pca"]`` or ``obsm["pca"]`` if there is one and no `layer` is named. Otherwise counts are
    normalized and logged in a working copy, and 50 components are fitted on the 2,000 genes that vary most among
    up to 30,000 cells.

    Parameters
    ----------
    adata
        Counts or log-normalized values, or a PCA.
    resolution, n_neighbors
        As in scanpy. Leiden is igraph's, with 2 iterations and seed 0.
    layer
        Fit the PCA on this layer.
    key_added
        The obs column K to write.
    n_jobs
        Threads; None for all cores. The result does not depend on it.
    copy
        Return a copy instead of writing to `adata`.

    Returns
    -------
    None, or the copy, with ``obs[K]``, ``obsp[K + "_connectivities"]``, ``obsp[K + "_distances"]``, and the steps in
    ``uns[K]`` and ``uns[K + "_neighbors"]``. A new PCA of X goes under scanpy's keys, and of a layer
    under ``"X_pca_" + K``.

    Examples
    --------
    >>> import cellaccord as ca
    >>> adata = ca.datasets.pbmc()
    >>> ca.tl.standard_leiden(adata)
    >>> adata.uns["leiden"]["recipe"]["flavor"]
    'igraph'
    """
    objects.validate_adata(adata)
    key = _validation.validate_output_key("key_added", key_added)
    StandardLeidenResult.check_writable(adata, key, copy=copy)
    recipe = LeidenRecipe(resolution, graph_key=f"{key}_connectivities")
    n_neighbors = _validation.validate_integer("n_neighbors", n_neighbors, minimum=2, maximum=adata.n_obs)
    config = NeighborsConfig(n_neighbors, search=select_search_mode(adata.n_obs))
    thread_count, start_time = _validation.resolve_worker_count(n_jobs), logger.info("running standard Leiden")

    embedding = select_standard_embedding(adata, key, resolve_key("layer", layer, "layers"), thread_count)
    table = NeighborTable.from_points(embedding.points, config, 1, thread_count)
    graph = table[np.arange(adata.n_obs)]
    clusterer = recipe.create_clusterer()
    [labels] = clusterer.compute_labels(graph)

    entries = create_neighbors_entries(key, embedding, table, graph)
    result = StandardLeidenResult(
        params={"resolution": float(resolution), "n_iterations": recipe.n_iterations, "random_state": recipe.seed},
        recipe={**asdict(recipe), "neighbors": asdict(config), "embedding": embedding.steps},
        modularity=clusterer.compute_recorded_modularity(graph, labels),
    )
    adata = objects.get_output_adata(adata, copy)
    result.write(adata, key, entries | {"obs": {key: columns.create_cluster_column(labels)}}, start_time)
    return adata if copy else None
