"""A copy of an AnnData that cellxgene can serve."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from anndata.acc import AdRef, RefAcc
from anndata.utils import make_index_unique

from .._adata import imputation, matrices, objects, stability
from .._adata.references import LayerKey, resolve_key
from .._adata.results import StaleResultError
from .._arrays.pca import compute_pca
from .._arrays.sampling import permute_indices
from .._execution import memory

MISSING_LABEL, MISSING_COLOR = "(missing)", "#d3d3d3"
ORIGINAL_X_LAYER = "X_before_export"
# The fallback PCA is fitted to a sample of cells, and applied to blocks of cells, of this many dense entries.
MAX_PCA_BLOCK_ENTRIES = 2**25


def for_cellxgene(
    adata: AnnData, layer: LayerKey = "ccimpute", *, bookkeeping: bool = True, copy_matrices: bool = True
) -> AnnData:
    """Return a copy that cellxgene can serve, with a layer in ``X``, the only matrix that it shows.

    Each stability result gains the column ``<prefix>_verdict``, the verdict of the cell's cluster. Every embedding
    gets a key with the prefix ``X_``, and a PCA is added if there is none. Duplicate names get suffixes, slashes in
    keys become underscores, and missing labels become ``"(missing)"``. Nullable and 64-bit columns are cast to types
    that cellxgene supports. Colors are converted to six-digit hex, or dropped if they belong to no categorical.
    Data frames in obsm and varm become arrays of their numeric columns.

    Parameters
    ----------
    adata
        Any AnnData. It is not modified.
    layer
        The layer to show. The original ``X`` moves to ``layers["X_before_export"]``. None keeps ``X``.
    bookkeeping
        If False, keep of each stability result only the per-cell score, Jaccard index and verdict, and drop the seed
        controls. The getters and plots can then no longer read these results from the copy.
    copy_matrices
        If False, the result shares the expression matrices and graphs of `adata`, which can be on disk.
        ``X`` is then not converted to float32 CSC.

    Examples
    --------
    >>> import cellaccord as ca
    >>> adata = ca.datasets.pbmc()
    >>> ca.pp.ccimpute(adata)
    >>> ca.get.for_cellxgene(adata).X.nnz == adata.layers["ccimpute"].nnz
    True
    """
    objects.validate_adata(adata)
    layer = resolve_key("layer", layer, "layers")
    matrix = matrices.select_matrix(adata, layer)
    exported = _create_shallow_copy(adata, matrix)
    if layer is not None and adata.X is not None and ORIGINAL_X_LAYER not in adata.layers:
        exported.layers[ORIGINAL_X_LAYER] = adata.X
        imputation.redirect_input_layer(exported, ORIGINAL_X_LAYER)
    _add_embeddings(exported, matrix)
    _add_verdicts(exported, adata, bookkeeping=bookkeeping)
    _convert_colors(exported)
    for frame in (exported.obs, exported.var):
        for name in frame.columns:
            frame[name] = _convert_column(frame[name])
    if copy_matrices:
        _load_matrices(exported)
    return exported


def _create_shallow_copy(adata: AnnData, matrix: Any) -> AnnData:
    """Copy the annotations of `adata`, with unique names and keys that anndata 0.12 can read. X is `matrix`."""
    slots: dict[str, Any] = {"uns": _convert_keys(deepcopy(dict(adata.uns)))}
    for axis in ("obs", "var"):
        frame = getattr(adata, axis)
        frame = _convert_keys(frame if isinstance(frame, pd.DataFrame) else frame.to_memory())
        slots[axis] = frame.set_axis(make_index_unique(frame.index))
        slots[f"{axis}m"] = dict(_convert_to_arrays(_convert_keys(getattr(adata, f"{axis}m"))))
        slots[f"{axis}p"] = _convert_keys(getattr(adata, f"{axis}p"))
    slots["layers"] = _convert_keys({name: adata.layers[name] for name in matrices.list_layers(adata)})
    if adata.raw is not None:
        slots["raw"] = {"X": adata.raw.X, "var": _convert_keys(adata.raw.var), "varm": _convert_keys(adata.raw.varm)}
    return AnnData(matrix, **slots)


def _convert_to_arrays(mapping: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield copies, with data frames as arrays of their numeric columns. cellxgene fails to load a data frame."""
    for key, value in mapping.items():
        if not isinstance(value, pd.DataFrame):
            yield key, value.copy()
        elif not (numeric_frame := value.select_dtypes("number")).empty:
            yield key, numeric_frame.to_numpy(float, na_value=np.nan, copy=True)


def _convert_keys(value: Any) -> Any:
    """Replace, recursively, the keys and accessors that only the file layout of anndata 0.14 can store."""
    if isinstance(value, pd.DataFrame):
        index_name = None if value.index.name in value else value.index.name and _convert_names([value.index.name])[0]
        return value.set_axis(_convert_names(value.columns), axis="columns").rename_axis(index_name)
    if isinstance(value, Mapping):
        return dict(zip(_convert_names(value), map(_convert_keys, value.values()), strict=True))
    return str(value) if isinstance(value, AdRef | RefAcc) else value


def _convert_names(names: Iterable[Any]) -> list[str]:
    """Replace slashes and reserved names. A name that is valid is never changed."""
    converted = [str(name) for name in names]
    for index, name in enumerate(converted):
        if "/" in name or name in ("", ".", "..", "_index"):
            converted[index] = _make_unique(name.replace("/", "_"), [*converted, "_index"])
    return converted


def _make_unique(name: str, existing_names: Iterable[str]) -> str:
    existing, candidate, number = set(existing_names), name, 1
    while candidate in existing:
        candidate = f"{name}_{(number := number + 1)}"
    return candidate


def _load_matrices(exported: AnnData) -> None:
    """Replace each shared matrix by a copy in memory."""
    shared = [(getattr(exported, slot), key) for slot in ("layers", "obsp", "varp") for key in getattr(exported, slot)]
    all_matrices = [mapping[key] for mapping, key in shared] + ([] if exported.raw is None else [exported.raw.X])
    memory.check_available_memory(
        sum(matrices.estimate_byte_count(matrix) for matrix in all_matrices if not matrices.is_dask(matrix)),
        "The copy for cellxgene",
        "Use `cellaccord export-cellxgene`, which streams from file to file.",
    )

    def copy_matrix(matrix: Any) -> Any:
        return matrix.copy() if hasattr(matrix, "copy") else matrices.load_matrix(matrix)

    for mapping, key in shared:
        if key is not None:  # layers[None] is X.
            mapping[key] = copy_matrix(mapping[key])
    if exported.raw is not None:
        exported.raw = AnnData(copy_matrix(exported.raw.X), var=exported.raw.var, varm=dict(exported.raw.varm))
    matrix, exported.X = matrices.load_matrix(exported.X), None
    # cellxgene reads one gene at a time, for which CSC is efficient.
    exported.X = (
        sp.csc_matrix(matrix, dtype=np.float32, copy=matrix.format == "csc")
        if sp.issparse(matrix)
        else matrix.astype(np.float32)
    )


def _add_verdicts(exported: AnnData, adata: AnnData, *, bookkeeping: bool) -> None:
    for prefix in stability.StabilityResult.list_keys(adata):
        is_seed_control = adata.uns[prefix]["params"]["design"] == "seeds"
        if not is_seed_control and f"{prefix}_verdict" not in exported.obs:
            with suppress(StaleResultError):
                stored = stability.read_stability(adata, prefix)
                verdicts = np.array([*stored.get_clusters()["verdict"], None], dtype=object)
                exported.obs[f"{prefix}_verdict"] = pd.Categorical(verdicts[stored.clustering.codes])
        if not bookkeeping:
            retained_columns = () if is_seed_control else (prefix, f"{prefix}_jaccard")
            slots = stability.StabilityResult.get_slots(prefix)
            obs: pd.DataFrame = exported.obs
            exported.obs = obs.drop(columns=list({*slots["obs"]} - {*retained_columns}), errors="ignore")
            for key in slots["obsm"]:
                exported.obsm.pop(key, None)
            del exported.uns[prefix]


def _convert_column(column: pd.Series) -> Any:
    """Cast `column` to float32, int32, bool or a categorical of strings without missing values."""
    kind = "O" if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype.kind
    if kind in "iu" and column.astype(float).abs().max() >= 2**31:
        kind = "O"  # Such integers are identifiers, which float32 would round.
    if kind == "f" or (kind in "iu" and column.hasnans):
        return column.to_numpy(np.float32, na_value=np.nan)
    if kind in "iub" and not column.hasnans:
        return column.to_numpy(bool if kind == "b" else np.int32)
    labels = pd.Categorical(column)
    names = [str(name) for name in labels.categories] + [MISSING_LABEL] * column.hasnans
    return pd.Categorical(np.array(names, dtype=object)[labels.codes], pd.Index(dict.fromkeys(names), dtype=object))


def _convert_colors(adata: AnnData) -> None:
    from matplotlib.colors import is_color_like, to_hex

    for key in [key for key in adata.uns if key.endswith("_colors")]:
        column: Any = adata.obs.get(key.removesuffix("_colors"))
        colors = adata.uns.pop(key)
        if (
            column is None
            or not isinstance(column.dtype, pd.CategoricalDtype)
            or not isinstance(colors, list | np.ndarray)
        ):
            continue
        category_count = len(column.cat.categories)
        if len(colors) >= category_count and all(is_color_like(color) for color in colors):
            hex_colors = [to_hex(color) for color in colors[:category_count]]
            adata.uns[key] = np.array(hex_colors + [MISSING_COLOR] * column.hasnans, object)


def _add_embeddings(adata: AnnData, matrix: Any) -> None:
    """Store each numeric obsm entry with at least 2 columns as an array under a key with the prefix `X_`."""
    embeddings = {}
    obsm: dict[str, Any] = dict(adata.obsm)
    for key, value in obsm.items():
        is_label_matrix = key.endswith("_labels") and key.removesuffix("_labels") in adata.uns
        if is_label_matrix or sp.issparse(value) or len(value.shape) != 2 or value.shape[1] < 2:
            continue
        if (points := np.asarray(value)).dtype.kind in "fiu":
            embeddings[key] = np.where(np.isinf(points), np.nan, points) if np.isinf(points).any() else points
    for key, points in embeddings.items():
        if key.startswith("X_"):
            adata.obsm[key] = points
        elif f"X_{key}" not in embeddings or not np.array_equal(embeddings[f"X_{key}"], points, equal_nan=True):
            adata.obsm[_make_unique(f"X_{key}", adata.obsm)] = points
    if not embeddings:
        adata.obsm["X_pca_for_cellxgene"] = _compute_fallback_pca(matrix)


def _compute_fallback_pca(matrix: Any) -> np.ndarray:
    cell_count, gene_count = matrix.shape
    block_rows = max(MAX_PCA_BLOCK_ENTRIES // gene_count, 3)
    if getattr(matrix, "format", "csr") != "csr" and not matrices.is_dask(matrix):
        matrix = matrices.load_matrix(matrix).tocsr()
    sample = matrices.take_rows(matrix, np.sort(permute_indices(cell_count, 0)[:block_rows]))
    is_scaled = sample.min() < 0

    def transform(values: Any) -> Any:
        """Apply log1p, so that a few highly expressed genes do not dominate the components."""
        values = values.astype(np.float32)
        return values if is_scaled else values.log1p() if sp.issparse(values) else np.log1p(values)

    components = compute_pca(transform(sample), 2)[1].T
    blocks = (matrices.load_matrix(matrix[start : start + block_rows]) for start in range(0, cell_count, block_rows))
    points = np.vstack([transform(block) @ components for block in blocks])
    return points - np.nanmean(points, axis=0)
