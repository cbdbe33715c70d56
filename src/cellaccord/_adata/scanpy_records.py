"""The records that scanpy and compatible tools write to uns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData


def read_params(adata: AnnData, key: str) -> dict[str, Any]:
    """Return `uns[key]["params"]`, or an empty dictionary."""
    record = adata.uns.get(key)
    params = record.get("params") if isinstance(record, Mapping) else None
    return {name: convert_scalar(value) for name, value in params.items()} if isinstance(params, Mapping) else {}


def convert_scalar(value: Any) -> Any:
    """Convert a NumPy scalar to Python. Old files store scalars as arrays of size 1."""
    return value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else value


def is_leiden_record(params: Mapping[str, Any]) -> bool:
    """Return whether `params` are Leiden's. Louvain has no `n_iterations`, or in rapids-singlecell a `threshold`."""
    resolution = params.get("resolution")
    return "n_iterations" in params and "threshold" not in params and isinstance(resolution, int | float)


@dataclass(frozen=True)
class GraphRecord:
    """The parameters of a graph in obsp, and the key of its distances."""

    params: dict[str, Any]
    distances_key: str | None


def find_graph_records(adata: AnnData) -> dict[str, GraphRecord]:
    """Return the records of the stored neighbor graphs by obsp key, with the default graph first."""
    records = {key: GraphRecord({}, None) for key in adata.obsp if key.endswith("connectivities")}
    for key, record in adata.uns.items():
        if isinstance(record, Mapping) and (key == "neighbors" or "connectivities_key" in record):
            graph_key = convert_scalar(record.get("connectivities_key", "connectivities"))
            distances_key = convert_scalar(record.get("distances_key", "distances" if key == "neighbors" else None))
            if graph_key in adata.obsp:
                distances_key = distances_key if distances_key in adata.obsp else None
                records[graph_key] = GraphRecord(read_params(adata, key), distances_key)
    return dict(sorted(records.items(), key=lambda item: item[0] != "connectivities"))
