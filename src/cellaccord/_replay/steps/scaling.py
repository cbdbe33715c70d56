"""`scanpy.pp.scale`."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self, override

import numpy as np
import scipy.sparse as sp

from ..._adata import matrices
from ..context import ReplayContext
from ..expression import Expression, wrap_matrix
from ..pipeline import Step

COMMON_MAX_VALUES = 10.0, None
SAMPLE_SIZE = 200


@dataclass(frozen=True, eq=False)
class ScalingStep(Step):
    """Scaling of each selected gene to unit variance."""

    name = "scaling"

    zero_center: bool
    max_value: float | None
    # scanpy compiles its kernels for seconds in each process. scikit-learn gives the same values up to rounding.
    uses_scanpy: bool = True

    @override
    def apply(self, value: Expression, cell_indices: np.ndarray) -> Expression:
        if not self.uses_scanpy:
            return Expression(self._scale_with_sklearn(value.get_selected_matrix()))
        import scanpy as sc

        adata = wrap_matrix(value.get_selected_matrix())
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*densifies")
            sc.pp.scale(adata, zero_center=self.zero_center, max_value=self.max_value)
        return Expression(adata.X)

    def _scale_with_sklearn(self, matrix: Any) -> Any:
        from sklearn.preprocessing import StandardScaler

        matrix = wrap_matrix(matrix).X
        matrix = matrix.toarray() if self.zero_center and sp.issparse(matrix) else matrix
        matrix = StandardScaler(copy=False, with_mean=self.zero_center).fit_transform(matrix)
        values = matrix.data if sp.issparse(matrix) else matrix
        values *= np.sqrt(1 - 1 / matrix.shape[0])  # scanpy's variance has Bessel's correction
        if self.max_value is not None:
            np.clip(values, -self.max_value if self.zero_center else None, self.max_value, out=values)
        return matrix

    @override
    def get_fastest_variant(self) -> Self:
        return replace(self, uses_scanpy=False)

    @override
    def describe(self) -> str:
        return f"zero_center={self.zero_center}, max_value={self.max_value}"


def propose_scalings(context: ReplayContext, coordinates: Any) -> list[Step | None]:
    """Return the candidates. scanpy records neither parameter, but a clipped matrix repeats its maximum."""
    max_values = list(COMMON_MAX_VALUES)
    for matrix in context.adata.layers.values():
        values = matrices.take_rows(matrix, context.all_cells[:SAMPLE_SIZE])
        maximum = float(values.max(initial=0))
        if np.sum(values == maximum) > 2 and np.any(values != np.rint(values)) and maximum not in max_values:
            max_values.append(maximum)
    return [None, *(ScalingStep(zero_center, limit) for zero_center in (True, False) for limit in max_values)]
