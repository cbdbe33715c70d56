"""Write the elements that an analysis changed to the copy of IN, and leave all other elements as they are."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anndata as ad
import pandas as pd
import scipy.sparse as sp
from anndata.acc import A

from ._copying import copy_element, select_write_features
from ._stores import get_compression_options, has_indexed_keys, list_children, open_store

FRAME_SLOTS = ("obs", "var")
MAPPING_SLOTS = ("obsm", "varm", "obsp", "layers", "uns")


@contextmanager
def write_changes(adata: ad.AnnData, root: Any, streamed_layers: set[str]) -> Iterator[None]:
    """Write to `root` the elements that the block adds, replaces or removes in `adata`, except `streamed_layers`."""
    initial_slots = {slot: getattr(adata, slot).copy() for slot in FRAME_SLOTS}
    initial_slots |= {slot: dict(getattr(adata, slot)) for slot in MAPPING_SLOTS}
    options = get_compression_options(root)
    yield
    for slot, initial in initial_slots.items():
        current = getattr(adata, slot)
        excluded_keys = {None, *streamed_layers} if slot == "layers" else set()  # layers[None] is X.
        changed_keys = [
            key
            for key in current
            if key not in excluded_keys and (key not in initial or _is_replaced(initial[key], current[key], slot))
        ]
        removed_keys = set(initial) - set(current) - excluded_keys
        if slot in FRAME_SLOTS and current.index.name in changed_keys:  # The column would replace the index on disk.
            raise ValueError(f"{current.index.name!r} is the name of the index of {slot}. Pass another key.")
        slot_accessor = getattr(A, slot)
        if removed_keys and has_indexed_keys(root[slot]):
            # anndata cannot remove a key from an index, so the whole slot is rewritten.
            _write_element(root, adata, slot_accessor, options, ad.WriteCompat.V0_14.features)
            continue
        for key in removed_keys:
            del root[slot][key]
        if removed_keys and slot in FRAME_SLOTS:
            root[slot].attrs["column-order"] = [key for key in initial if key not in removed_keys]
        for key in changed_keys:
            _write_element(root, adata, slot_accessor[key], options, select_write_features(current[key]))


def _is_replaced(initial: Any, current: Any, slot: str) -> bool:
    return not pd.Series.equals(initial, current) if slot in FRAME_SLOTS else initial is not current


def _write_element(
    root: Any, adata: ad.AnnData, accessor: Any, options: dict[str, Any], features: ad.WriteFeatures
) -> None:
    # `root` is a copy of the store that `adata` was read from, so their names need no comparison.
    ad.io.update(root, adata, accessor, dataset_kwargs=options, compat=features, validate_toplevel=False)


@contextmanager
def open_layer_group(root: Any, key: str, staging_path: Path) -> Iterator[Any]:
    """Yield a group for `write_layer_to`. When the block ends, its child `key` is a layer of `root`.

    If the layer needs compression or an entry in a key index, it is streamed to `staging_path` and then copied.
    """
    if "layers" not in root:
        ad.io.write_elem(root, "layers", {})
    options = get_compression_options(root)
    if not options and not has_indexed_keys(root["layers"]):
        yield root["layers"]
        return
    with open_store(staging_path, writable=True) as staging_root:
        yield staging_root
        # Writing a placeholder makes anndata register the key and choose the name of the child.
        placeholder = ad.AnnData(shape=(1, 1), layers={key: sp.csr_matrix((1, 1))})
        _write_element(root, placeholder, A.layers[key], {}, ad.WriteFeatures(0))
        child_name = list_children(root["layers"])[key].name.rpartition("/")[2]
        del root["layers"][child_name]
        copy_element(staging_root[key], root["layers"], child_name, options)
