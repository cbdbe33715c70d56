"""`scanpy.pp.pca`, and the selection of the leading coordinates."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self, override

import numpy as np
from anndata import AnnData

from ..._arrays.pca import compute_gram_pca, compute_pca
from ..expression import Expression
from ..pipeline import Step


@dataclass(frozen=True, eq=False)
class PcaStep(Step):
    """The first `component_count` of the `stored_count` principal components of the selected genes."""

    name = "PCA"

    component_count: int
    stored_count: int
    zero_center: bool
    has_gene_mask: bool
    solver: Literal["scikit-learn", "scanpy", "gram"] = "scikit-learn"

    @override
    def apply(self, value: Expression, cell_indices: np.ndarray) -> np.ndarray:
        if self.solver == "gram" and self.zero_center:
            return compute_gram_pca(value.get_selected_matrix(), self.component_count)
        if self.solver != "scanpy":
            return compute_pca(value.get_selected_matrix(), self.component_count, zero_center=self.zero_center)[0]
        import scanpy as sc

        adata = AnnData(value.get_selected_matrix())
        count = min(self.stored_count, min(adata.shape) - 1)
        # A mask, even of all genes, changes the memory layout that the solver receives, and with it the rounding.
        mask = np.ones(adata.n_vars, bool) if self.has_gene_mask else None
        result: Any = sc.pp.pca(adata, count, zero_center=self.zero_center, mask=mask, out=True)
        return np.ascontiguousarray(result.embedding[:, : self.component_count])

    @override
    def get_scanpy_variant(self) -> Self:
        return replace(self, solver="scanpy")

    @override
    def get_fastest_variant(self) -> Self:
        return replace(self, solver="gram")

    @override
    def describe(self) -> str:
        return f"{self.component_count} components" + ("" if self.zero_center else ", zero_center=False")


@dataclass(frozen=True, eq=False)
class CoordinatesStep(Step):
    """The input of the neighbor search or of k-means: the selected genes, or the leading columns of an embedding."""

    name = "coordinates"

    column_count: int

    @override
    def apply(self, value: Any, cell_indices: np.ndarray) -> Any:
        if isinstance(value, Expression):
            return value.get_selected_matrix()
        return np.ascontiguousarray(value[:, : self.column_count])

    @override
    def describe(self) -> str:
        return f"{self.column_count} dimensions"
