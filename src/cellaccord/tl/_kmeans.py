"""A k-means clustering that records its whole recipe."""

from dataclasses import asdict, replace
from typing import Literal

from anndata import AnnData

from .. import _validation
from .._adata import columns, objects
from .._adata.clusterings import KMeansResult
from .._adata.references import ObsmKey
from .._adata.representations import Representation
from .._execution.progress import logger
from .._replay.recipes import KMeansRecipe


def kmeans(
    adata: AnnData,
    n_clusters: int,
    *,
    use_rep: ObsmKey | None = None,
    n_pcs: int | None = None,
    n_init: int | Literal["auto"] = 10,
    max_iter: int = 300,
    key_added: str = "kmeans",
    rng: _validation.Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Cluster cells with scikit-learn's k-means, so that :func:`subsample_stability` can rerun it.

    Parameters
    ----------
    adata
        An AnnData with coordinates.
    n_clusters, n_init, max_iter
        As in `sklearn.cluster.KMeans`.
    use_rep, n_pcs
        The obsm entry, or ``"X"``, and how many of its columns. By default X for up to 50 genes, else the PCA.
    key_added
        The obs column and uns entry to write.
    rng
        Seed or generator.
    copy
        Return a copy instead of writing to `adata`.

    Returns
    -------
    None, or the copy, with the labels in ``obs[key_added]`` and the recipe in ``uns[key_added]["params"]``.

    Examples
    --------
    >>> import cellaccord as ca
    >>> adata = ca.datasets.pbmc()
    >>> ca.tl.kmeans(adata, 3, use_rep="X")
    >>> adata.obs["kmeans"].cat.categories.tolist()
    ['0', '1', '2']
    """
    objects.validate_adata(adata)
    key = _validation.validate_output_key("key_added", key_added)
    KMeansResult.check_writable(adata, key, copy=copy)
    n_clusters = _validation.validate_integer("n_clusters", n_clusters, minimum=1, maximum=adata.n_obs)
    recipe = KMeansRecipe(n_clusters, n_init, max_iter, _validation.resolve_seed(rng), use_rep)  # type: ignore[arg-type]
    representation = Representation.select(adata, recipe.use_rep, n_pcs)
    recipe = replace(recipe, use_rep=representation.obsm or "X", n_pcs=representation.n_pcs)
    start_time = logger.info("running k-means")
    [labels] = recipe.create_clusterer().compute_labels(representation.read(adata))

    adata = objects.get_output_adata(adata, copy)
    entries = {"obs": {key: columns.create_cluster_column(labels)}}
    KMeansResult(params=asdict(recipe)).write(adata, key, entries, start_time)
    return adata if copy else None
