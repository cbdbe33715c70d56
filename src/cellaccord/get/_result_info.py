"""The parameters and the summary of one stored result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from anndata import AnnData

from .._adata.registry import iterate_results
from .._adata.step_tables import summarize_step_table
from .._validation import format_names


@dataclass(frozen=True)
class ResultInfo:
    """The description of a stored result, in the current format. Entries that its kind lacks are empty."""

    #: The arguments of the call.
    params: Mapping[str, Any]
    #: Counts and overall scores.
    summary: Mapping[str, Any]
    #: The settings of the clustering.
    recipe: Mapping[str, Any]
    #: How closely the recipe reproduces the clustering on all cells.
    replay: Mapping[str, Any]
    #: The version of each library that computed the result.
    versions: Mapping[str, str]
    #: One line that lists the redone and the fixed steps.
    step_summary: str


def result_info(adata: AnnData, key: str = "leiden_stability") -> ResultInfo:
    """Return the parameters, the summary and the library versions of a stored result, even if it is stale.

    Parameters
    ----------
    adata
        An AnnData with the result.
    key
        The result's key in uns, as listed by :func:`stored_results`.

    Examples
    --------
    >>> import cellaccord as ca
    >>> adata = ca.datasets.pbmc()
    >>> ca.pp.ccimpute(adata)
    >>> ca.get.result_info(adata, "ccimpute").summary["n_cells"]
    700
    """
    result_types = dict(iterate_results(adata))
    if key not in result_types:
        raise KeyError(f"key={key!r} is not a stored result. Pass one of {format_names(result_types)}.")
    result = result_types[key].read(adata, key)
    entries = {name: dict(getattr(result, name, {})) for name in ("params", "summary", "recipe", "replay", "versions")}
    steps = getattr(result, "steps", None)
    return ResultInfo(**entries, step_summary="" if steps is None else summarize_step_table(steps))
