"""`scanpy.pp.bbknn`, which also replays the graphs of the bbknn package and of rapids-singlecell."""

from dataclasses import dataclass
from typing import Any, override

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.acc import A

from ..._adata import columns
from ..._adata.scanpy_records import convert_scalar
from ..._neighbors.graph import Graph
from ..context import ReplayContext
from ..detection import Unverified
from ..recipes import LeidenRecipe
from .neighbors import GraphStep, read_neighbors_config


@dataclass(frozen=True, eq=False)
class BbknnStep(GraphStep):
    """A graph with the same number of neighbors from each batch."""

    name = "bbknn"

    batch_key: str
    batch_codes: np.ndarray
    neighbors_within_batch: int
    trim: int | None

    @override
    def apply(self, value: Any, cell_indices: np.ndarray) -> Graph:
        import scanpy as sc

        batch_codes = self.batch_codes[cell_indices]
        batch_sizes = np.bincount(batch_codes)
        # scanpy refuses a batch that sampling has reduced below neighbors_within_batch. It joins the largest one.
        batch_codes[batch_sizes[batch_codes] < self.neighbors_within_batch] = batch_sizes.argmax()
        obs = pd.DataFrame({"batch": batch_codes}, index=np.arange(len(cell_indices)).astype(str))
        result: Any = sc.pp.bbknn(
            AnnData(obs=obs, obsm={"points": value}),
            self.neighbors_within_batch,
            batch=A.obs["batch"],
            use=A.obsm["points"],
            metric=self.config.metric,  # type: ignore[arg-type]
            metric_kwds=self.config.metric_kwds or {},
            trim=self.trim,
            rng=0,
            out=True,
        )
        return Graph.from_matrix(result.connectivities)

    @override
    def to_record(self) -> dict[str, Any]:
        params = {"batch": self.batch_key, "neighbors_within_batch": self.neighbors_within_batch, "trim": self.trim}
        return super().to_record() | params

    @override
    def describe(self) -> str:
        return f"batch={self.batch_key!r}, neighbors_within_batch={self.neighbors_within_batch}, trim={self.trim}"


def propose_bbknn(context: ReplayContext, recipe: LeidenRecipe) -> BbknnStep | Unverified | None:
    """Return the step that the record describes. rapids-singlecell records only `trim`, so it needs `batch_key`."""
    params = {} if recipe.use_rep is not None else context.get_graph_params(recipe.graph_key)
    if not {"bbknn", "neighbors_within_batch", "trim"} & params.keys():
        return None
    params = params | {name: convert_scalar(value) for name, value in params.get("bbknn", {}).items()}
    batch_key = next(iter(context.batch_keys), params.get("batch", params.get("batch_key")))
    if not isinstance(batch_key, str) or batch_key not in context.adata.obs:
        return Unverified("it is batch-balanced (bbknn), and its batch column is unknown unless you pass batch_key=")
    config = read_neighbors_config(context, recipe)
    batch_codes = columns.read_complete_codes(context.adata, batch_key, "batch_key")
    count = params.get("neighbors_within_batch", max(config.n_neighbors // int(batch_codes.max() + 1), 1))
    return BbknnStep(config, batch_key, batch_codes, count, params.get("trim"))
