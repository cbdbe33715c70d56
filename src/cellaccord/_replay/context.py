"""The AnnData that detectors examine, with caches of what several of them read."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _validation
from .._adata import columns, matrices, scanpy_records
from .._adata.clusterings import MAX_CLUSTERS
from .._adata.references import ColumnKey, resolve_key
from .._adata.registry import list_score_outputs
from .._neighbors.graph import Graph
from .engines import ENGINES, Engine

type BatchKey = ColumnKey | Sequence[ColumnKey] | None


@dataclass(frozen=True, eq=False)
class ReplayContext:
    """`batch_keys` are the obs columns that the user named for steps that do not record their batch column."""

    adata: AnnData
    thread_count: int = 1
    batch_keys: tuple[str, ...] = ()
    engine: Engine = "library"
    _graphs: dict[str, Graph] = field(default_factory=dict)

    @classmethod
    def from_arguments(
        cls, adata: AnnData, n_jobs: int | None, batch_key: BatchKey = None, engine: Engine = "library"
    ) -> Self:
        """Validate the arguments of a tool."""
        keys: Any = batch_key if isinstance(batch_key, list | tuple) else [] if batch_key is None else [batch_key]
        for key in keys:
            columns.read_complete_codes(adata, key, "batch_key")
        names = tuple(resolve_key("batch_key", key, "obs") for key in keys)
        _validation.validate_choice("engine", engine, ENGINES)
        return cls(adata, _validation.resolve_worker_count(n_jobs), names, engine)

    @cached_property
    def all_cells(self) -> np.ndarray:
        """The indices of all cells."""
        return np.arange(self.adata.n_obs)

    @cached_property
    def obs(self) -> pd.DataFrame:
        """The obs columns that a pipeline could have read, in memory."""
        obs = self.adata.obs if isinstance(self.adata.obs, pd.DataFrame) else self.adata.obs.to_memory()
        # A score column that has a record of its own, such as the sweep's recommendation, is a clustering.
        scores = list_score_outputs(self.adata, "obs") - set(self.adata.uns)
        return obs[[name for name in obs if name not in scores]]

    @cached_property
    def label_columns(self) -> dict[str, pd.Categorical]:
        """The obs columns that divide all cells into at least 2 groups."""
        found = {}
        for name, values in self.obs.items():
            with suppress(TypeError):  # the values are not hashable
                if isinstance(name, str) and 2 <= values.nunique() <= MAX_CLUSTERS and not values.hasnans:
                    found[name] = columns.read_labels(self.adata, name)
        return found

    def list_batch_candidates(self) -> dict[str, np.ndarray]:
        """Return the codes of the columns that could be batches: groups of 10 cells on average, that no tool made."""
        if self.batch_keys:
            return {name: columns.read_labels(self.adata, name).codes for name in self.batch_keys}
        return {
            name: labels.codes
            for name, labels in self.label_columns.items()
            if len(labels.categories) <= self.adata.n_obs / 10 and not scanpy_records.read_params(self.adata, name)
        }

    @cached_property
    def graph_records(self) -> dict[str, scanpy_records.GraphRecord]:
        """The records of the stored neighbor graphs, by obsp key."""
        return scanpy_records.find_graph_records(self.adata)

    def get_graph_params(self, graph_key: str) -> dict[str, Any]:
        """Return the recorded parameters of a graph, or an empty dictionary."""
        return self.graph_records[graph_key].params if graph_key in self.graph_records else {}

    def read_graph(self, graph_key: str) -> Graph:
        """Return the graph in obsp[graph_key]."""
        if graph_key not in self._graphs:
            if graph_key not in self.adata.obsp:
                raise KeyError(
                    f"The graph obsp[{graph_key!r}] is missing. Run sc.pp.neighbors, or give the recipe "
                    f"graph_key= one of {_validation.format_names(self.adata.obsp)}, "
                    f"or use_rep= one of {_validation.format_names(self.adata.obsm)}."
                )
            self._graphs[graph_key] = Graph.from_matrix(matrices.load_matrix(self.adata.obsp[graph_key]))
        return self._graphs[graph_key]

    def read_distances(self, graph_key: str) -> sp.csr_array | None:
        """Return the stored distances that belong to a graph."""
        record = self.graph_records.get(graph_key)
        if record is None or record.distances_key is None:
            return None
        return sp.csr_array(matrices.load_matrix(self.adata.obsp[record.distances_key]))

    def has_lost_cells(self, graph_key: str) -> bool:
        """Return whether cells were removed after the graph was built, which shortens some rows of its distances."""
        distances, n_neighbors = self.read_distances(graph_key), self.get_graph_params(graph_key).get("n_neighbors")
        if distances is None or n_neighbors is None:
            return False
        row_lengths = np.diff(distances.indptr)
        return bool(row_lengths.min() < min(n_neighbors - 1, row_lengths.max()))
