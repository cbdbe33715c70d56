"""Write the cellxgene export in blocks, so that its memory does not depend on the size of the matrices."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from anndata import AnnData
from anndata.abc import CSCDataset, CSRDataset
from anndata.io import sparse_dataset, write_elem

from ._copying import copy_array, copy_element, write_anndata
from ._stores import open_store

MAX_BLOCK_ENTRIES = 2**24
MATRIX_SLOTS = ("layers", "obsp", "varp")


def write_export(exported: AnnData, path: Path, *, template_path: Path) -> None:
    """Write `exported`, whose matrices can be on disk, with X as float32 and, if it is sparse, as CSC."""
    matrices = {
        f"{slot}/{key}": matrix for slot in MATRIX_SLOTS for key, matrix in getattr(exported, slot).items() if key
    }
    annotations = AnnData(**{slot: getattr(exported, slot) for slot in ("obs", "var", "obsm", "varm", "uns")})
    if (raw := exported.raw) is not None:
        matrices["raw/X"] = raw.X
        annotations.raw = AnnData(sp.csr_matrix(raw.shape), var=raw.var, varm=dict(raw.varm))
    options = write_anndata(annotations, path, template_path=template_path)
    with open_store(path, writable=True) as root:
        for element_path, matrix in matrices.items():
            slot, key = element_path.split("/")
            if key in root[slot]:
                del root[slot][key]
            if isinstance(matrix, np.ndarray) or sp.issparse(matrix):
                write_elem(root[slot], key, matrix, dataset_kwargs=options)
            else:
                copy_element(getattr(matrix, "group", matrix), root[slot], key, options)
        if "X" in root:
            del root["X"]
        if sp.issparse(exported.X) or isinstance(exported.X, CSRDataset | CSCDataset):
            _write_csc(exported.X, root, options, staging_path=path.with_name("blocks.h5"))
        else:
            array = copy_array(exported.X, root, "X", options, dtype=np.float32)
            array.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})


def _write_csc(matrix: Any, root: Any, options: dict[str, Any], *, staging_path: Path) -> None:
    options = options | {"indptr_dtype": np.int64, "chunks": (2**18,)}
    write_elem(root, "X", sp.csc_matrix((matrix.shape[0], 0), dtype=np.float32), dataset_kwargs=options)
    destination = sparse_dataset(root["X"])
    for block in _iterate_column_blocks(matrix, staging_path):
        block = sp.csc_matrix(block, dtype=np.float32, copy=True)
        block.sum_duplicates()
        destination.append(block)


def _iterate_column_blocks(matrix: Any, staging_path: Path) -> Iterator[Any]:
    """Yield consecutive CSC blocks. A CSR matrix is first transposed into `staging_path`, in blocks of rows."""
    if matrix.format == "csc":
        yield from (matrix[:, columns] for columns in _split_index_pointer(_read_index_pointer(matrix)))
        return
    with open_store(staging_path, writable=True) as staging_root:
        row_blocks = []
        column_pointer = np.zeros(matrix.shape[1] + 1, np.int64)
        for rows in _split_index_pointer(_read_index_pointer(matrix)):
            block = sp.csc_matrix(matrix[rows], dtype=np.float32)
            column_pointer += block.indptr
            write_elem(staging_root, str(rows.start), block)
            row_blocks.append(sparse_dataset(staging_root[str(rows.start)]))
        for columns in _split_index_pointer(column_pointer):
            yield sp.vstack([block[:, columns] for block in row_blocks], format="csc")
    staging_path.unlink()


def _read_index_pointer(matrix: Any) -> np.ndarray:
    return matrix.indptr if sp.issparse(matrix) else matrix.group["indptr"][:]


def _split_index_pointer(index_pointer: np.ndarray) -> list[slice]:
    """Split the major axis of a compressed matrix into slices of about MAX_BLOCK_ENTRIES entries."""
    boundaries = np.searchsorted(index_pointer, np.arange(MAX_BLOCK_ENTRIES, index_pointer[-1], MAX_BLOCK_ENTRIES))
    return [slice(*pair) for pair in pairwise(np.unique([0, *boundaries, len(index_pointer) - 1]).tolist())]
