"""Read imputation results."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _validation
from .._adata import imputation, imputation_probe, matrices
from .._arrays.blocks import Block
from .._execution import memory
from .._execution.threads import map_in_threads
from .._impute.consensus import LabelGroups, compute_agreement, compute_min_votes


def consensus(
    adata: AnnData, cells: Any = None, *, key: str = "ccimpute", threshold: float | None = None
) -> pd.DataFrame:
    """Return an exact block of the consensus, even where obsp holds only the strongest links.

    Parameters
    ----------
    adata
        An imputed AnnData.
    cells
        Names, indices, a boolean mask or a slice. None for all.
    key
        The imputation's ``key_added``.
    threshold
        Values below it are 0. By default the imputation's own; pass 0 for every value.

    Returns
    -------
    Cells x cells: the fraction of clusterings that put two cells together, with 0 on the diagonal.

    Examples
    --------
    >>> import cellaccord as ca
    >>> adata = ca.datasets.pbmc()
    >>> ca.pp.ccimpute(adata)
    >>> ca.get.consensus(adata, [0, 5, 7]).shape
    (3, 3)
    """
    labels = np.asarray(imputation.read_output(adata, key, "obsm"))
    threshold = (
        imputation.ImputationResult.read(adata, key).params["threshold"]
        if threshold is None
        else _validation.validate_fraction("threshold", threshold)
    )
    cell_indices = _resolve_cells(adata.obs_names, cells)
    memory.check_available_memory(
        16 * len(cell_indices) ** 2, f"The consensus of {len(cell_indices):,} cells", "Pass fewer cells."
    )
    groups = LabelGroups.from_labels(labels[cell_indices])
    counts = compute_agreement(groups.labels, compute_min_votes(threshold, labels.shape[1])).toarray()
    block = (counts.astype(np.float32) / np.float32(labels.shape[1]))[
        np.ix_(groups.group_indices, groups.group_indices)
    ]
    block[cell_indices[:, None] == cell_indices] = 0
    return pd.DataFrame(block, adata.obs_names[cell_indices], adata.obs_names[cell_indices])


def _resolve_cells(names: pd.Index, cells: Any) -> np.ndarray:
    if cells is None or isinstance(cells, slice):
        cell_indices = np.arange(len(names))[cells or slice(None)]
    elif (cells := np.ravel(cells)).dtype.kind in "biu":
        cell_indices = np.arange(len(names))[cells]
    elif not names.is_unique:
        raise ValueError("obs_names repeat, so names are ambiguous. Pass indices or a boolean mask.")
    elif np.any((cell_indices := names.get_indexer(cells)) < 0):
        raise KeyError(
            f"Cells not in obs_names: {_validation.format_names(cells[cell_indices < 0].tolist(), 3)}. "
            "Pass names or indices."
        )
    if not len(cell_indices):
        raise ValueError("cells selects nothing. Pass one cell or more.")
    return cell_indices


def imputed_mask(adata: AnnData, key: str = "ccimpute") -> sp.csr_matrix:
    """Return a sparse boolean matrix, cells x genes, that is True where a zero was filled.

    Parameters
    ----------
    adata
        An imputed AnnData that still has the matrix that was imputed.
    key
        The imputation's ``key_added``.
    """
    observed = matrices.convert_to_row_major(imputation_probe.read_observed_matrix(adata, key))
    thread_count = _validation.resolve_worker_count(None)
    rows = matrices.create_rows(imputation_probe.read_imputed_matrix(adata, key), thread_count)

    # This runs outside rows.map, which would send `observed` to the workers of a Dask cluster.
    def compute_block_mask(block: Block) -> sp.csr_matrix:
        is_observed = sp.csr_matrix(matrices.load_matrix(observed[block.rows]) != 0)
        return block.to_csr(adata.n_vars).astype(bool) > is_observed

    # A bytearray grows in place, where a concatenation of the blocks would double the memory.
    gene_bytes, row_lengths = bytearray(), []
    for mask in map_in_threads(compute_block_mask, rows.map(lambda block: block), thread_count):
        gene_bytes += mask.indices.astype(np.int32, copy=False).data
        row_lengths.append(np.diff(mask.indptr))
    genes, indptr = np.frombuffer(gene_bytes, np.int32), np.r_[0, np.cumsum(np.concatenate(row_lengths))]
    return sp.csr_matrix((np.ones(len(genes), bool), genes, indptr), shape=adata.shape)


def imputation_audit(adata: AnnData, key: str = "ccimpute") -> pd.DataFrame:
    """Return the table of measures that :func:`cellaccord.tl.imputation_audit` stored.

    Parameters
    ----------
    adata
        An audited AnnData.
    key
        The imputation's ``key_added``.
    """
    return imputation.read_audit(adata, key).table.copy()
