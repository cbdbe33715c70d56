"""The stored results of `tl.merge_clusters` and `tl.find_consensus_clusters`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, override

import numpy as np
import pandas as pd
from anndata import AnnData

from .._stability.merging import Hierarchy
from .checksums import compute_cluster_checksums, match_cluster_names
from .references import ColumnKey
from .results import Result, StaleResultError


@dataclass(frozen=True, kw_only=True, eq=False)
class HierarchyResult(Result):
    """A clustering whose clusters are unions of `leaves`. Row i of `hierarchy` creates the node `len(leaves) + i`."""

    SCORES_CLUSTERING = True
    DEFAULT_SUFFIX: ClassVar[str]

    params: Mapping[str, Any]
    summary: Mapping[str, Any]
    leaves: pd.DataFrame
    hierarchy: pd.DataFrame

    @override
    @classmethod
    def get_slots(cls, key: str) -> dict[str, list[str]]:
        return {"obs": [key]}

    @classmethod
    def read_current(cls, adata: AnnData, key: ColumnKey) -> CurrentHierarchy:
        """Return the result that `key` names, or raise StaleResultError if its clusters or cells have changed."""
        prefix = cls.resolve_prefix(adata, key, cls.DEFAULT_SUFFIX)
        result = cls.read(adata, prefix)
        groups = result.leaves["group"].to_numpy()
        checksums = np.zeros(groups.max() + 1, np.int64)
        np.add.at(checksums, groups, result.leaves["checksum"].to_numpy())
        group_names = _require_names(adata, prefix, prefix, checksums)
        return CurrentHierarchy(prefix, result, result.get_leaf_names(adata, prefix), group_names)

    def get_leaf_names(self, adata: AnnData, prefix: str) -> pd.Index:
        """Return the current names of the leaves."""
        return self.leaves.index


@dataclass(frozen=True, kw_only=True, eq=False)
class MergeResult(HierarchyResult):
    """The record of `tl.merge_clusters`. The leaves are the clusters of obs[params["key"]]."""

    KIND = "merged clusters"
    PRODUCER = "ca.tl.merge_clusters"
    DEFAULT_SUFFIX = "_merged"

    @override
    def get_leaf_names(self, adata: AnnData, prefix: str) -> pd.Index:
        return _require_names(adata, prefix, self.params["key"], self.leaves["checksum"].to_numpy())


@dataclass(frozen=True, kw_only=True, eq=False)
class ConsensusResult(HierarchyResult):
    """The record of `tl.find_consensus_clusters`. The leaves derive from the clusters that `recipe` gives."""

    KIND = "consensus clusters"
    PRODUCER = "ca.tl.find_consensus_clusters"
    DEFAULT_SUFFIX = "_consensus"

    recipe: Mapping[str, Any]
    replay: Mapping[str, Any]
    steps: pd.DataFrame

    @override
    @classmethod
    def get_slots(cls, key: str) -> dict[str, list[str]]:
        return {"obs": [key, f"{key}_confidence"]}

    @override
    def get_recipe_record(self) -> Mapping[str, Any]:
        return self.recipe


@dataclass(frozen=True, eq=False)
class CurrentHierarchy:
    """A result that is not stale, with the current names of its leaves and of its clusters."""

    prefix: str
    result: HierarchyResult
    leaf_names: pd.Index
    group_names: pd.Index


def create_hierarchy_fields(
    adata: AnnData, codes: np.ndarray, names: Sequence[str], hierarchy: Hierarchy
) -> dict[str, Any]:
    """Return the fields `summary`, `leaves` and `hierarchy` of a result whose leaves are the clusters in `codes`."""
    leaves = {
        "n_cells": np.bincount(codes + 1)[1:],
        "group": hierarchy.groups,
        "checksum": compute_cluster_checksums(adata, codes),
    }
    merges = hierarchy.merges.drop(columns=["distance", "strength"])
    return {
        "summary": {"n_cells": adata.n_obs, "n_leaves": len(names), "n_clusters": int(hierarchy.groups.max()) + 1},
        "leaves": pd.DataFrame(leaves, pd.Index(names, dtype=object)),
        "hierarchy": merges.set_axis(merges.index.astype(str).astype(object)),
    }


def _require_names(adata: AnnData, prefix: str, column: str, checksums: np.ndarray) -> pd.Index:
    if (names := match_cluster_names(adata, column, checksums)) is None:
        raise StaleResultError(
            f"The result {prefix!r} is stale: obs[{column!r}] was removed, or has other clusters or cells. "
            "Compute it again."
        )
    return names
