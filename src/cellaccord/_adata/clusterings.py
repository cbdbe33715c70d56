"""The reference clustering, and the stored results of the tools that cluster."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, override

import pandas as pd
from anndata import AnnData

from . import columns
from .results import Result

MAX_CLUSTERS = 2000


def read_clustering(adata: AnnData, key: str) -> pd.Categorical:
    """Return the obs column that is scored."""
    labels = columns.read_labels(adata, key)
    if not 0 < len(labels.categories) <= MAX_CLUSTERS:
        raise ValueError(
            f"obs[{key!r}] has {len(labels.categories):,} distinct labels. "
            f"Pass key= a column of 1 to {MAX_CLUSTERS:,} clusters."
        )
    return labels


@dataclass(frozen=True, kw_only=True, eq=False)
class KMeansResult(Result):
    """The record of `tl.kmeans`. `params` are the fields of its `KMeansRecipe`."""

    KIND = "k-means"
    PRODUCER = "ca.tl.kmeans"

    params: Mapping[str, Any]

    @override
    @classmethod
    def get_slots(cls, key: str) -> dict[str, list[str]]:
        return {"obs": [key]}

    @override
    def get_recipe_record(self) -> Mapping[str, Any]:
        return {"algorithm": "kmeans", **self.params}


@dataclass(frozen=True, kw_only=True, eq=False)
class StandardLeidenResult(Result):
    """The record of `tl.standard_leiden`. `params` and `modularity` have the format of `scanpy.tl.leiden`."""

    KIND = "standard Leiden"
    PRODUCER = "ca.tl.standard_leiden"

    params: Mapping[str, Any]
    recipe: Mapping[str, Any]
    modularity: float | None

    @override
    @classmethod
    def migrate_format_1(cls, record: dict[str, Any]) -> dict[str, Any]:
        return record | {"modularity": None}

    @override
    @classmethod
    def get_slots(cls, key: str) -> dict[str, list[str]]:
        pca_key = f"X_pca_{key}"
        return {
            "obs": [key],
            "obsp": [f"{key}_connectivities", f"{key}_distances"],
            "obsm": [pca_key],
            "varm": [pca_key],
            "uns": [f"{key}_neighbors", pca_key],
        }
