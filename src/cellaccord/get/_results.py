"""An index of the stored results."""

import pandas as pd
from anndata import AnnData

from .._adata.registry import RESULT_READERS, iterate_results
from .._adata.results import StaleResultError


def stored_results(adata: AnnData) -> pd.DataFrame:
    """Return one row per result that cellaccord has stored, indexed by its key in uns.

    Parameters
    ----------
    adata
        Any AnnData.

    Returns
    -------
    ``kind``, such as ``"imputation"`` or ``"stability"``; ``column``, the clustering that the result describes;
    ``design``, which is ``"subsample"``, ``"leave_out"``, ``"seeds"`` or ``"external"`` for a stability result; and
    ``stale``, the reason why the result no longer describes `adata`. Values that do not apply are missing.

    Examples
    --------
    >>> import cellaccord as ca
    >>> adata = ca.datasets.pbmc()
    >>> ca.tl.kmeans(adata, 3, use_rep="X")
    >>> ca.tl.seed_stability(adata, "kmeans", n_runs=2)
    >>> ca.get.stored_results(adata)["kind"].to_dict()
    {'kmeans': 'k-means', 'kmeans_seed_stability': 'stability'}
    """
    rows = {}
    for key, result_type in iterate_results(adata):
        stale_reason, params = None, adata.uns[key]["params"]
        try:
            RESULT_READERS[result_type](adata, key)
        except StaleResultError as error:
            stale_reason = str(error)
        column = params.get("key") if result_type.SCORES_CLUSTERING else None
        rows[key] = result_type.KIND, column, params.get("design"), stale_reason
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="key"), ["kind", "column", "design", "stale"], "str")
