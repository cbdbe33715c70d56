"""The stored result of `tl.score_separation`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._stability.separation import NO_GAP, assign_pair_verdicts
from .checksums import describe_input_change, match_cluster_names
from .references import ColumnKey
from .results import Result, StaleResultError


@dataclass(frozen=True, kw_only=True, eq=False)
class SeparationResult(Result):
    """The tests of adjacent clusters. In `pairs`, `first` and `second` are indices of `checksums`."""

    KIND = "separation"
    PRODUCER = "ca.tl.score_separation"
    SCORES_CLUSTERING = True

    params: Mapping[str, Any]
    summary: Mapping[str, Any]
    pairs: pd.DataFrame
    profiles: np.ndarray
    checksums: np.ndarray
    input_sums: Mapping[str, Any] | None


@dataclass(frozen=True, eq=False)
class CurrentSeparation:
    """A result that is not stale, with the current names of its clusters."""

    result: SeparationResult
    names: pd.Index

    def get_pairs(self) -> pd.DataFrame:
        """Return the table of pairs, with the names of the clusters and the verdicts."""
        pairs, alpha = self.result.pairs.reset_index(drop=True), self.result.params["alpha"]
        table = pairs.drop(columns=["gap_start", "gap_end"]).rename(
            columns={"first": "cluster_a", "second": "cluster_b"}
        )
        return table.assign(
            cluster_a=pd.array(self.names[pairs["first"]], "str"),
            cluster_b=pd.array(self.names[pairs["second"]], "str"),
            separated=pairs["pvalue_adj"] <= alpha,
            verdict=pd.array(assign_pair_verdicts(pairs, alpha), "str"),
        )

    def list_continuous_neighbors(self) -> pd.Series:
        """Return, by cluster, the names of the adjacent clusters to which it has no gap; missing if there is none."""
        pairs = self.get_pairs()
        ends = pairs.loc[pairs["verdict"] == NO_GAP, ["cluster_a", "cluster_b"]].to_numpy()
        neighbors = pd.Series(ends.T.ravel(), ends.T[::-1].ravel(), dtype=object)
        return neighbors.groupby(level=0).agg(", ".join).reindex(self.names).astype("str")


def read_separation(adata: AnnData, key: ColumnKey) -> CurrentSeparation:
    """Return the result that `key` names, or raise StaleResultError if the clusters or coordinates have changed."""
    prefix = SeparationResult.resolve_prefix(adata, key, "_separation")
    result = SeparationResult.read(adata, prefix)
    names = match_cluster_names(adata, result.params["key"], result.checksums)
    reason = describe_input_change(adata, result.input_sums)
    if names is None or reason is not None:
        reason = reason or f"obs[{result.params['key']!r}] was removed, or has other clusters or cells"
        raise StaleResultError(f"The result {prefix!r} is stale: {reason}. Compute it again.")
    return CurrentSeparation(result, names)


def find_separation(adata: AnnData, column: str) -> CurrentSeparation | None:
    """Return the separation of obs[column], if exactly one is stored and not stale."""
    with suppress(KeyError, StaleResultError):
        return read_separation(adata, column)
    return None
