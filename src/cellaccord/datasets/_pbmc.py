"""The PBMC sample that ships inside scanpy."""

from typing import Any

from anndata import AnnData


def pbmc() -> AnnData:
    """Load 700 blood cells x 765 genes, log-normalized, with no analysis attached.

    The cells are scanpy's sample of the 68k PBMC data of 10x Genomics (Zheng et al. 2017,
    doi:10.1038/ncomms14049).

    Returns
    -------
    Sparse log-normalized values in ``X``, and the study's cell types in ``obs["cell_type"]``.

    Examples
    --------
    >>> import cellaccord as ca
    >>> ca.datasets.pbmc().shape
    (700, 765)
    """
    import scanpy as sc

    # The layout of this data set depends on the preset.
    with sc.settings.override(preset=sc.Preset.ScanpyV1):
        source: Any = sc.datasets.pbmc68k_reduced()
    obs = source.obs[["bulk_labels"]].rename(columns={"bulk_labels": "cell_type"})
    return AnnData(source.raw.X.copy(), obs=obs, var=source.raw.var[[]].copy())
