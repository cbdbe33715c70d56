"""Open HDF5 files and zarr stores, and inspect the encoding of their elements. A zarr store is a directory."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import zarr
from anndata.experimental import read_dispatched
from anndata.io import write_elem
from zarr.errors import ZarrUserWarning

SPARSE_ENCODINGS = ("csr_matrix", "csc_matrix")
# With compat="0.14", these encodings store their keys in an index and name their children by position.
INDEXED_ENCODINGS = (("dict", "0.2.0"), ("dataframe", "0.3.0"))


@contextmanager
def open_store(path: Path, *, writable: bool = False) -> Iterator[Any]:
    """Yield the root group. A writable store is created if it is missing, and its consolidated metadata is updated."""
    if not path.is_dir():
        with _open_writable_hdf5(path) if writable else h5py.File(path) as file:
            yield file
    elif writable:
        needs_consolidation = not any(path.iterdir()) or is_consolidated(path)
        yield zarr.open_group(path, mode="a", use_consolidated=False)
        if needs_consolidation:
            consolidate_metadata(path)
    else:
        yield zarr.open_group(path, mode="r", use_consolidated=False)


def _open_writable_hdf5(path: Path) -> h5py.File:
    """Open without write buffers. They are flushed in finalizers, where h5py cannot raise a write error."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_cache(0, 0, 0, 0)
    access.set_sieve_buf_size(0)
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)
    if path.exists():
        return h5py.File(h5py.h5f.open(bytes(path), h5py.h5f.ACC_RDWR, fapl=access))
    return h5py.File(h5py.h5f.create(bytes(path), fapl=access))


def is_consolidated(path: Path) -> bool:
    """Return whether the zarr group at `path` has consolidated metadata."""
    return zarr.open_group(path, mode="r").metadata.consolidated_metadata is not None


def consolidate_metadata(path: Path) -> None:
    """Write the consolidated metadata of the zarr group at `path`."""
    # zarr warns that consolidated metadata is not in its specification, and about each file that is not a node.
    with warnings.catch_warnings(action="ignore", category=ZarrUserWarning):
        zarr.consolidate_metadata(path)


def is_group(element: Any) -> bool:
    """Return whether `element` is an HDF5 or zarr group."""
    return isinstance(element, h5py.Group | zarr.Group)


def get_encoding(element: Any) -> str | None:
    """Return the anndata encoding type of `element`."""
    return element.attrs.get("encoding-type")


def has_indexed_keys(group: Any) -> bool:
    """Return whether readers of `group` ignore children that are not in its key index."""
    return (get_encoding(group), group.attrs.get("encoding-version")) in INDEXED_ENCODINGS


def list_children(group: Any) -> dict[str, Any]:
    """Map the keys of an encoded mapping to their elements, without reading the elements."""

    def read_keys_only(read_func: Any, elem_name: str, elem: Any, iospec: Any) -> Any:
        return read_func(elem) if elem is group else elem

    children: Any = read_dispatched(group, read_keys_only)
    return children


def iterate_arrays(element: Any) -> Iterator[Any]:
    """Yield all arrays in `element`, recursively."""
    if is_group(element):
        for name in sorted(element):
            yield from iterate_arrays(element[name])
    elif hasattr(element, "shape"):
        yield element


def get_compression_options(root: Any) -> dict[str, Any]:
    """Return the `dataset_kwargs` that reproduce the compression of the expression matrix; empty for the default."""
    elements = (root[name] for name in ("X", "layers", "matrix", "obsm", "obs") if name in root)
    arrays = (array for element in elements for array in iterate_arrays(element))
    array = next((array for array in arrays if array.shape and array.dtype.kind in "fiub"), None)
    if isinstance(array, zarr.Array):
        reference: Any = zarr.create_group({}, zarr_format=array.metadata.zarr_format)
        write_elem(reference, "default", np.zeros(1, array.dtype))
        return (
            {} if array.compressors == reference["default"].compressors else {"compressors": array.compressors or None}
        )
    if array is None or array.compression is None:
        return {}
    if array.compression not in ("gzip", "lzf"):  # Other filters do not support all data types.
        return {"compression": "gzip"}
    # The shuffle filter is omitted: anndata would also pass it for scalars, which HDF5 rejects.
    return {"compression": array.compression, "compression_opts": array.compression_opts}
