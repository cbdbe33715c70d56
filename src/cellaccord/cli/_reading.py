"""Detect the format of IN, and read it into memory or with its matrices on disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from math import prod
from pathlib import Path
from typing import Any

import anndata as ad
import pandas as pd
from anndata.io import read_elem, sparse_dataset

import cellaccord as ca

from ._paths import is_zarr_node
from ._stores import SPARSE_ENCODINGS, get_encoding, is_group, iterate_arrays, list_children, open_store

DASK_CHUNK_ROWS = 2000
# Coordinates and float64 values, plus the CSR matrix that they are converted to.
MTX_BYTES_PER_ENTRY = 28
EXPECTED_FORMATS = "an h5ad file, an AnnData zarr store, a 10x HDF5 file or a 10x matrix directory"


class InputFormat(Enum):
    """The formats of IN. LEGACY_ANNDATA is the layout before anndata 0.8."""

    ANNDATA = auto()
    LEGACY_ANNDATA = auto()
    TENX_HDF5 = auto()
    TENX_MTX = auto()


def detect_format(path: Path) -> InputFormat:
    """Return the format of `path`, judged by its content. Raise an error that names the cause if it is unsupported."""
    if not path.exists():
        raise FileNotFoundError(f"IN={path} does not exist. Expected {EXPECTED_FORMATS}.")
    if path.is_dir() and not is_zarr_node(path):
        _find_mtx_file(path)
        return InputFormat.TENX_MTX
    try:
        with open_store(path) as root:
            if get_encoding(root) == "MuData" or "mod" in root:
                cause = _describe_mudata(path, list(root.get("mod", ())))
            elif "obs" in root and "var" in root:
                return InputFormat.ANNDATA if get_encoding(root) == "anndata" else InputFormat.LEGACY_ANNDATA
            elif path.is_file() and any(
                is_group(child) and {"barcodes", "indptr"} <= {*child} for child in root.values()
            ):
                return InputFormat.TENX_HDF5
            else:
                cause = f"has no obs and var. Expected {EXPECTED_FORMATS}."
    except BlockingIOError as error:
        raise OSError(f"IN={path} is open for writing in another process. Close it there first.") from error
    except (OSError, ValueError) as error:
        raise ValueError(f"IN={path} cannot be opened ({error}). Expected {EXPECTED_FORMATS}.") from error
    raise ValueError(f"IN={path} {cause}")


def _describe_mudata(path: Path, modalities: list[str]) -> str:
    modality = next((name for name in modalities if name.lower() in ("rna", "gex")), next(iter(modalities), "rna"))
    remedy = (
        f"Pass {path / 'mod' / modality} as IN."
        if path.is_dir()
        else f"Extract it in Python with mudata.read_h5ad({str(path)!r}, {modality!r}).write_h5ad('{modality}.h5ad'), "
        f"and pass {modality}.h5ad as IN."
    )
    return f"is a MuData with the modalities {modalities}; expected one modality. {remedy}"


def _find_mtx_file(directory: Path) -> Path:
    paths = sorted([*directory.glob("*matrix.mtx"), *directory.glob("*matrix.mtx.gz")])
    if not paths:
        raise ValueError(f"IN={directory} has neither zarr metadata nor a matrix.mtx. Expected {EXPECTED_FORMATS}.")
    if len({path.name.removesuffix(".gz") for path in paths}) > 1:
        names = [path.name for path in paths]
        raise ValueError(f"IN={directory} has the matrices {names}; expected one. Use one directory per sample.")
    return paths[-1]


def load_anndata(path: Path) -> ad.AnnData:
    """Read all of `path` into memory. 10x inputs keep all feature types, and get unique gene names."""
    input_format = detect_format(path)
    if input_format is InputFormat.TENX_MTX:
        return _load_10x_directory(path)
    with open_store(path) as root:
        byte_count = sum(prod(array.shape or ()) * array.dtype.itemsize for array in iterate_arrays(root))
        _check_load_size(path, byte_count)
        if input_format is InputFormat.TENX_HDF5:
            return _load_10x_hdf5(path)
        adata = ad.read_zarr(root) if path.is_dir() else ad.read_h5ad(path)
    if adata.raw is not None and "_index" in adata.raw.var:
        adata.raw = ad.AnnData(adata.raw.X, var=_restore_index(adata.raw.var), varm=dict(adata.raw.varm))
    return adata


def _check_load_size(path: Path, byte_count: int) -> None:
    if byte_count > (available_bytes := ca.get_available_memory()):
        raise MemoryError(
            f"Loading IN={path} needs about {byte_count / 1e9:.1f} GB, and {available_bytes / 1e9:.1f} GB are "
            "available. Pass a file with fewer cells or layers."
        )


def _load_10x_hdf5(path: Path) -> ad.AnnData:
    import scanpy as sc

    with ad.settings.override(check_uniqueness=False):
        adata = sc.read_10x_h5(path, gex_only=False)
    adata.var_names_make_unique()
    return adata


def _load_10x_directory(directory: Path) -> ad.AnnData:
    import scanpy as sc
    from scipy.io import mminfo

    matrix_path = _find_mtx_file(directory)
    _check_load_size(directory, mminfo(matrix_path)[2] * MTX_BYTES_PER_ENTRY)
    prefix = matrix_path.name.rpartition("matrix.mtx")[0]
    return sc.read_10x_mtx(directory, gex_only=False, prefix=prefix, compressed=matrix_path.suffix == ".gz")


def _restore_index(columns: Any) -> pd.DataFrame:
    """SeuratDisk writes raw/var without encoding metadata, so anndata reads the gene names as a column `_index`."""
    frame = pd.DataFrame(columns)
    return frame.set_index("_index").rename_axis(None) if "_index" in frame else frame


@contextmanager
def open_anndata(path: Path, *, use_dask: bool = False) -> Iterator[ad.AnnData]:
    """Yield the AnnData with its expression matrices and graphs on disk. Legacy and 10x inputs are loaded."""
    if detect_format(path) is not InputFormat.ANNDATA:
        yield load_anndata(path)
        return
    with open_store(path.resolve()) as root:
        slots: dict[str, Any] = {
            name: read_elem(root[name]) for name in ("obs", "var", "obsm", "varm", "uns") if name in root
        }
        for name, is_lazy in (("layers", use_dask), ("obsp", False), ("varp", False)):
            children = list_children(root[name]) if name in root else {}
            slots[name] = {key: _open_matrix(element, use_dask=is_lazy) for key, element in children.items()}
        if _has_element(root, "raw") and _has_element(raw := root["raw"], "X"):
            slots["raw"] = {
                "X": _open_matrix(raw["X"], use_dask=use_dask),
                "var": _restore_index(read_elem(raw["var"])),
                "varm": read_elem(raw["varm"]) if _has_element(raw, "varm") else {},
            }
        yield ad.AnnData(_open_matrix(root["X"], use_dask=use_dask) if _has_element(root, "X") else None, **slots)


def _open_matrix(element: Any, *, use_dask: bool) -> Any:
    encoding = get_encoding(element)
    if use_dask:
        return ad.experimental.read_elem_lazy(element, None if encoding == "csc_matrix" else (DASK_CHUNK_ROWS, -1))
    if encoding in SPARSE_ENCODINGS:
        return sparse_dataset(element)
    return read_elem(element) if is_group(element) else element


def _has_element(group: Any, name: str) -> bool:
    return name in group and get_encoding(group[name]) != "null"
