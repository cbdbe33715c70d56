"""Copy IN to a store that shares no element with IN or with any other file."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import zarr
from anndata import AnnData, WriteFeatures
from anndata.io import read_elem, write_elem

from ._links import has_shared_elements
from ._paths import ZARR_METADATA_FILES, is_zarr_node
from ._reading import InputFormat, detect_format
from ._stores import SPARSE_ENCODINGS, get_compression_options, get_encoding, is_group, open_store

COPY_BLOCK_BYTES = 2**27
ANNDATA_SLOTS = ("obs", "var", "obsm", "varm", "obsp", "varp", "layers", "uns")


def copy_input(input_path: Path, adata: AnnData, destination: Path) -> None:
    """Copy `input_path`, byte for byte if possible. Legacy and 10x inputs are written from `adata`, their content."""
    if detect_format(input_path) is not InputFormat.ANNDATA:
        write_anndata(adata, destination, template_path=input_path)
        if is_zarr_node(input_path) and destination.is_dir():
            for path in input_path.iterdir():
                if not is_zarr_node(path) and path.name not in ZARR_METADATA_FILES:
                    _copy_path(path, destination / path.name)
        return
    with open_store(input_path.resolve()) as source_root:
        if input_path.is_dir() == destination.is_dir() and (
            input_path.is_dir() or not has_shared_elements(source_root)
        ):
            _copy_path(input_path, destination)
        else:
            with open_store(destination, writable=True) as destination_root:
                _copy_group(source_root, destination_root, {})


def write_anndata(adata: AnnData, path: Path, *, template_path: Path | None = None) -> dict[str, Any]:
    """Write all of `adata`, with the compression and zarr version of `template_path` if that is the same format.

    Return the compression options.
    """
    options: dict[str, Any] = {}
    zarr_config = {}
    if template_path is not None and (is_zarr_node(template_path) if path.is_dir() else template_path.is_file()):
        with open_store(template_path) as template:
            options = get_compression_options(template)
            zarr_config = {"default_zarr_format": template.metadata.zarr_format} if path.is_dir() else {}
    with zarr.config.set(zarr_config), open_store(path, writable=True) as root:
        write_elem(root, "/", adata, dataset_kwargs=options, compat=select_write_features(adata))
    return options


def select_write_features(value: Any) -> WriteFeatures:
    """Return the features that writing `value` needs. ACCESSOR affects only values that are accessors."""
    return WriteFeatures.ACCESSOR | (WriteFeatures.INDEXED_KEYS if _has_reserved_key(value) else WriteFeatures(0))


def _has_reserved_key(value: Any) -> bool:
    """Return whether `value` has a key that cannot be the name of a child in a group."""
    if isinstance(value, AnnData):
        raw_slots = () if value.raw is None else (value.raw.var, value.raw.varm)
        return any(map(_has_reserved_key, [*(getattr(value, slot) for slot in ANNDATA_SLOTS), *raw_slots]))
    if isinstance(value, pd.DataFrame):
        return "_index" in value or _has_reserved_key(dict.fromkeys([*value.columns, value.index.name]))
    if isinstance(value, Mapping):
        return any(key in ("", ".", "..") or "/" in str(key) or _has_reserved_key(item) for key, item in value.items())
    return False


def _copy_path(source: Path, destination: Path) -> None:
    """Copy the content behind symbolic links. shutil.copytree would also copy modes, which clears a setgid bit."""
    if source.is_dir():
        destination.mkdir(exist_ok=True)
        for child in source.iterdir():
            _copy_path(child, destination / child.name)
    else:
        shutil.copyfile(source, destination)


def copy_element(element: Any, parent: Any, name: str, compression_options: Mapping[str, Any]) -> None:
    """Copy `element` to `parent[name]`, with its links resolved and its numeric arrays read in blocks."""
    encoding = get_encoding(element)
    is_within_hdf5 = isinstance(element, h5py.HLObject) and isinstance(parent, h5py.Group)
    if is_group(element) and (is_within_hdf5 or encoding in (None, "dict", "raw", *SPARSE_ENCODINGS)):
        _copy_group(element, parent.create_group(name), compression_options)
    elif is_within_hdf5 and not compression_options and not getattr(element, "is_virtual", False):
        parent.copy(element, name)
    elif encoding in (None, "array") and element.ndim and element.dtype.kind in "fiub":
        _copy_attributes(element, copy_array(element, parent, name, compression_options))
    else:
        value = read_elem(element)
        write_elem(parent, name, value, dataset_kwargs=compression_options, compat=select_write_features(value))


def _copy_group(source: Any, destination: Any, compression_options: Mapping[str, Any]) -> None:
    _copy_attributes(source, destination)
    for name in source:
        copy_element(source[name], destination, name, compression_options)


def copy_array(source: Any, parent: Any, name: str, compression_options: Mapping[str, Any], dtype: Any = None) -> Any:
    """Copy a numeric array in memory or on disk to `parent[name]` in blocks of rows, and return the copy."""
    create_array = parent.create_dataset if isinstance(parent, h5py.Group) else parent.create_array
    destination = create_array(name, shape=source.shape, dtype=dtype or source.dtype, **compression_options)
    if source.size:
        block_rows = max(COPY_BLOCK_BYTES * source.shape[0] // source.nbytes, 1)
        for start in range(0, source.shape[0], block_rows):
            destination[start : start + block_rows] = source[start : start + block_rows].astype(destination.dtype)
    return destination


def _copy_attributes(source: Any, destination: Any) -> None:
    attributes = dict(source.attrs)
    if not isinstance(destination, h5py.HLObject):
        attributes = json.loads(json.dumps(attributes, default=_convert_to_json_type))
    elif not isinstance(source, h5py.HLObject):
        # HDF5 has no type for nested or null attributes, such as those of SpatialData.
        attributes = {
            name: json.dumps(value) if np.asarray(value).dtype == object else value
            for name, value in attributes.items()
        }
    destination.attrs.update(attributes)


def _convert_to_json_type(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else value.tolist()
