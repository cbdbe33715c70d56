"""Checksums that detect a changed clustering, graph or embedding, whatever the order of the cells."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from . import columns, matrices


def compute_input_sums(adata: AnnData, slot: str, key: str) -> dict[str, Any]:
    """Return a checksum of an obsp or obsm entry."""
    matrix = matrices.load_matrix(getattr(adata, slot)[key])
    values = np.abs(matrix.data if sp.issparse(matrix) else matrix, dtype=np.float64)
    return {"slot": slot, "key": key, "sums": np.array([np.count_nonzero(values), values.sum(), np.sum(values**2)])}


def describe_input_change(adata: AnnData, stored: Mapping[str, Any] | None) -> str | None:
    """Return a reason if the entry that `compute_input_sums` summarized exists and has other values."""
    if stored is None or stored["key"] not in getattr(adata, stored["slot"]):
        return None
    is_same = np.allclose(compute_input_sums(adata, stored["slot"], stored["key"])["sums"], stored["sums"], rtol=1e-7)
    return None if is_same else f"{stored['slot']}[{stored['key']!r}] has changed"


def compute_cluster_checksums(adata: AnnData, codes: np.ndarray) -> np.ndarray:
    """Return the sum of the hashed cell names of each cluster, modulo 2**64."""
    checksums = np.zeros(codes.max() + 2, np.int64)  # the last entry collects the code -1
    np.add.at(checksums, codes, pd.util.hash_array(adata.obs_names.to_numpy(object)).view(np.int64))
    return checksums[:-1]


def match_cluster_names(adata: AnnData, column: str, checksums: np.ndarray) -> pd.Index | None:
    """Return the current name of each cluster in `checksums`, or None if obs[column] has other clusters."""
    if column not in adata.obs:
        return None
    clustering = columns.read_labels(adata, column)
    current = compute_cluster_checksums(adata, clustering.codes.astype(np.int64))
    if not np.array_equal(np.sort(current), np.sort(checksums)):
        return None
    return clustering.categories[np.argsort(current, kind="stable")[np.argsort(np.argsort(checksums, kind="stable"))]]
