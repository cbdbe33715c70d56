"""Functions that the user passes as `recipe` or `preprocess`, and the AnnData subsets that they receive."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, override

import numpy as np
import pandas as pd
from anndata import AnnData

from .._adata import matrices
from .._cluster.protocol import Clusterer
from .._execution.threads import limit_all_threads


@dataclass(frozen=True)
class UserFunction:
    """A function, and the scanpy preset of the calling process, which worker processes do not inherit."""

    function: Callable[..., Any]
    preset: str

    @classmethod
    def capture(cls, function: Callable[..., Any]) -> Self:
        """Bind `function` to the current preset."""
        import scanpy as sc

        return cls(function, sc.settings.preset.name)

    @property
    def name(self) -> str:
        """The qualified name, for the record."""
        function = getattr(self.function, "func", self.function)
        return f"{getattr(function, '__module__', '')}.{getattr(function, '__qualname__', type(function).__name__)}"

    def __call__(self, adata: AnnData, **options: Any) -> Any:
        """Call the function under its preset."""
        import scanpy as sc

        with sc.settings.override(preset=sc.Preset[self.preset]):
            return self.function(adata, **options)


@dataclass(frozen=True, eq=False)
class AnnDataSubsets:
    """An AnnData in memory, from which each run gets an independent copy of its cells."""

    adata: AnnData

    @classmethod
    def from_adata(cls, adata: AnnData, *, keep_graphs: bool) -> Self:
        """Share the arrays of `adata`. A graph in a subset only lacks rows, so `preprocess` does not receive any."""
        if adata.isbacked or not isinstance(adata.obs, pd.DataFrame):
            adata = adata.to_memory()
        slots: dict[str, Any] = {slot: dict(getattr(adata, slot)) for slot in ("uns", "obsm", "varm")}
        slots["layers"] = {name: adata.layers[name] for name in matrices.list_layers(adata)}
        slots["obsp"] = dict(adata.obsp) if keep_graphs else {}
        raw = None if adata.raw is None else {"X": adata.raw.X, "var": adata.raw.var}
        return cls(AnnData(adata.X, adata.obs.copy(), adata.var.copy(), raw=raw, **slots))

    def __getitem__(self, cell_indices: np.ndarray) -> AnnData:
        return self.adata[cell_indices].copy()


@dataclass(frozen=True, kw_only=True)
class FunctionClusterer(Clusterer):
    """A user's function from an AnnData to labels. With `seed=None`, it is called without that argument."""

    name = "function"
    input_type = "adata"

    function: UserFunction
    seed: int | None = None

    @property
    @override
    def accepts_seed(self) -> bool:
        return "seed" in inspect.signature(self.function.function).parameters

    @override
    def describe(self) -> str:
        return self.function.name

    @override
    def fit_predict(self, prepared_input: AnnData) -> np.ndarray:
        names = prepared_input.obs_names.copy()
        with limit_all_threads():
            labels = self.function(prepared_input, **{} if self.seed is None else {"seed": self.seed})
        if labels is None or np.shape(labels) != (len(names),):
            returned = "None" if labels is None else f"shape {np.shape(labels)}"
            raise ValueError(f"The recipe returned {returned} for {len(names):,} cells. Return one label per cell.")
        if isinstance(labels, pd.Series) and names.is_unique and labels.index.isin(names).all():
            labels = labels.reindex(names)
        # -1 is reserved for cells that are not sampled, so the cells without a label form one cluster.
        return pd.factorize(np.asarray(labels), use_na_sentinel=False)[0]
