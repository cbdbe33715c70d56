"""The location of the coordinates that a clustering uses."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from anndata import AnnData

from .._validation import format_names
from . import matrices

# The default of `scanpy.settings.N_PCS`.
MAX_GENES_WITHOUT_PCA = 50


@dataclass(frozen=True)
class Representation:
    """The first `n_pcs` columns of an obsm entry, or else X or a layer."""

    obsm: str | None
    layer: str | None = None
    n_pcs: int | None = None

    @classmethod
    def select(cls, adata: AnnData, use_rep: str | None, n_pcs: int | None, layer: str | None = None) -> Self:
        """Select as `scanpy.pp.neighbors` does, without computing a missing PCA."""
        uses_genes = use_rep is None and (n_pcs == 0 or 0 < adata.n_vars <= MAX_GENES_WITHOUT_PCA)
        if layer is not None or use_rep == "X" or uses_genes:
            return cls(None, layer)
        if use_rep is None:
            use_rep = "pca" if "pca" in adata.obsm and "X_pca" not in adata.obsm else "X_pca"
        if use_rep not in adata.obsm:
            raise KeyError(
                f"The coordinates obsm[{use_rep!r}] are missing. Run sc.pp.pca, or pass one of "
                f"{format_names(adata.obsm)} as use_rep= of ca.tl.LeidenRecipe, ca.tl.KMeansRecipe or ca.tl.kmeans."
            )
        column_count = cls(use_rep).get_element(adata).shape[1]
        if n_pcs is not None and not 0 < n_pcs <= column_count:
            raise ValueError(
                f"n_pcs={n_pcs!r}, but obsm[{use_rep!r}] has {column_count} columns. Pass 1 to {column_count}."
            )
        return cls(use_rep, None, n_pcs)

    @property
    def name(self) -> str:
        """The name in messages and records."""
        return matrices.describe_matrix(self.layer) if self.obsm is None else f"obsm[{self.obsm!r}]"

    def get_element(self, adata: AnnData) -> Any:
        """Return the entire obsm entry or matrix, without loading it."""
        return matrices.select_matrix(adata, self.layer) if self.obsm is None else adata.obsm[self.obsm]

    def read(self, adata: AnnData) -> Any:
        """Return the coordinates in memory, as CSR or as a C-contiguous array."""
        points = matrices.load_matrix(self.get_element(adata))
        if sp.issparse(points):
            points = points.tocsr()[:, : self.n_pcs]
            # This constructor converts the indices to 32 bits, which scikit-learn requires.
            points = sp.csr_matrix((points.data, points.indices, points.indptr), points.shape)
        else:
            points = np.ascontiguousarray(points[:, : self.n_pcs])
        if not np.isfinite(points.data if sp.issparse(points) else points).all():
            raise ValueError(f"{self.name} holds NaN or infinite values. Recompute it, or remove those cells.")
        return points
