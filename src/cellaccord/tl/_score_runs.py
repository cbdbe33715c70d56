"""Score runs that were made elsewhere."""

from collections.abc import Iterable

import pandas as pd
from anndata import AnnData

from .._adata.references import ColumnKey
from .._adata.step_tables import EXTERNAL_STEP, create_step_table
from .._replay.external_runs import read_external_runs
from .._replay.scoring import ScoringRequest


def score_runs(
    adata: AnnData,
    key: ColumnKey = "leiden",
    *,
    runs: pd.DataFrame | Iterable[pd.Series],
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Score reclusterings from another program, such as Seurat, as :func:`subsample_stability` scores its own.

    Parameters
    ----------
    adata, key, key_added, copy
        As in :func:`subsample_stability`.
    runs
        One Series of labels per run, or a DataFrame with one column per run, indexed by cell name in any order.
        A cell that is absent or has a missing value was not sampled. Every other value is a label.
        A -1 that is spread over the clusters is refused, because programs use it both for absent cells and for noise.

    Returns
    -------
    None, or the copy. The fields are those of :func:`subsample_stability`.

    Examples
    --------
    >>> import cellaccord as ca
    >>> adata = ca.datasets.pbmc()
    >>> ca.tl.score_runs(adata, "cell_type", runs=[adata.obs["cell_type"].iloc[::2]])
    >>> adata.uns["cell_type_stability"]["summary"]["median"]
    1.0
    """
    request = ScoringRequest.from_arguments(adata, key, key_added, "external", copy)
    record = {
        "recipe": {"algorithm": "external"},
        "replay": {"recipe_given": True},
        "steps": create_step_table([EXTERNAL_STEP]),
    }
    return request.store_result(read_external_runs(adata, runs, request.reference), {}, record)
