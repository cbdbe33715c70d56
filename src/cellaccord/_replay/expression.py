"""The value that passes between the steps that work on an expression matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData


@dataclass(frozen=True, eq=False)
class Expression:
    """A matrix, and the genes that are selected for the PCA. Normalization and imputation still use all genes."""

    matrix: Any
    gene_indices: np.ndarray | None = None

    def __getitem__(self, cell_indices: np.ndarray) -> Expression:
        if len(cell_indices) == self.matrix.shape[0]:
            return self
        return Expression(self.matrix[cell_indices], self.gene_indices)

    def get_selected_matrix(self) -> Any:
        """Return the columns of the selected genes."""
        return self.matrix if self.gene_indices is None else self.matrix[:, self.gene_indices]


def is_csr(matrix: Any) -> bool:
    """Return whether `matrix` is CSR. For that format, scanpy compiles kernels for seconds in each worker process.

    The most common steps therefore compute the same values without it.
    """
    return getattr(matrix, "format", None) == "csr"


def wrap_matrix(matrix: Any, **obs_columns: Any) -> AnnData:
    """Return an AnnData on which scanpy can work in place without modifying `matrix`."""
    adata = AnnData(matrix.astype(matrix.dtype if matrix.dtype.kind == "f" else np.float32, copy=True))
    for name, values in obs_columns.items():
        adata.obs[name] = values
    return adata
