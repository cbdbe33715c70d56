"""Read the separation of clusters."""

import pandas as pd
from anndata import AnnData

from .._adata.references import ColumnKey
from .._adata.separation import read_separation


def cluster_separation(adata: AnnData, key: ColumnKey = "leiden") -> pd.DataFrame:
    """Return one row per adjacent pair of clusters, as :func:`cellaccord.tl.score_separation` tested them.

    Parameters
    ----------
    adata
        An AnnData with a separation result.
    key
        The clustering's column, or the result's ``key_added``.

    Returns
    -------
    ``cluster_a``, ``cluster_b``
        The pair. An isolated cluster is paired with its nearest one.
    ``connectivity``
        The fraction of the smaller cluster's edge weight that leads to the other.
    ``distance``
        The distance of their means along the axis between them, in standard deviations.
    ``gap``
        The effect size: 1 minus the density between them as a fraction of the lower peak. 1 is an empty gap.
    ``pvalue``, ``pvalue_adj``, ``separated``
        The p-value, that value adjusted for the number of pairs, and whether it is at most ``alpha``.
    ``verdict``
        ``"separated"``, ``"no gap"``, or ``"too few cells to tell"``.
    """
    return read_separation(adata, key).get_pairs()
