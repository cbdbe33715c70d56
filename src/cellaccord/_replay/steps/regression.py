"""`scanpy.pp.regress_out`."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, override

import numpy as np
import pandas as pd
from anndata.acc import A

from ..._validation import format_names
from ..context import ReplayContext
from ..expression import Expression, wrap_matrix
from ..pipeline import Step

MAX_CANDIDATES, MAX_COVARIATES, COMPONENT_COUNT = 6, 4, 10
# Residuals are uncorrelated with their covariates. Clipping in a later scaling step restores a little correlation.
MAX_EXPLAINED_VARIANCE = 0.05


@dataclass(frozen=True, eq=False)
class RegressionStep(Step):
    """The residuals of each selected gene, given numeric covariates or one categorical covariate."""

    name = "regression"

    covariates: pd.DataFrame

    @override
    def apply(self, value: Expression, cell_indices: np.ndarray) -> Expression:
        import scanpy as sc

        covariates = {
            f"covariate{index}": column.array[cell_indices] for index, (_, column) in enumerate(self.covariates.items())
        }
        adata = wrap_matrix(value.get_selected_matrix(), **covariates)
        sc.pp.regress_out(adata, [A.obs[name] for name in covariates], n_jobs=1)
        return Expression(adata.X)

    @override
    def describe(self) -> str:
        return f"regress_out of {format_names(self.covariates)}"


def propose_regressions(context: ReplayContext, coordinates: Any) -> list[Step | None]:
    """Return the combinations of the obs columns that the leading `coordinates` do not predict."""
    if not isinstance(coordinates, np.ndarray):
        return [None]  # residuals are dense
    leading = coordinates[:, :COMPONENT_COUNT].astype(np.float64)
    basis = np.linalg.qr(leading - leading.mean(axis=0))[0]

    def compute_explained_variance(values: Any) -> float:
        centered = np.asarray(values, np.float64) - np.mean(np.asarray(values, np.float64), axis=0)
        return float(np.sum((basis.T @ centered) ** 2) / np.sum(centered**2))

    def select_lowest(variances: dict[Any, float]) -> list[Any]:
        return [
            name for name in sorted(variances, key=variances.__getitem__) if variances[name] < MAX_EXPLAINED_VARIANCE
        ]

    numeric = context.obs.select_dtypes("number")
    numeric = numeric.loc[
        :, np.isfinite(numeric.to_numpy(np.float64, na_value=np.nan)).all(axis=0) & (numeric.nunique() > 1)
    ]
    names = select_lowest({name: compute_explained_variance(values) for name, values in numeric.items()})[
        :MAX_CANDIDATES
    ]
    subsets = [list(subset) for size in range(1, MAX_COVARIATES + 1) for subset in combinations(names, size)]
    categorical = {
        name: compute_explained_variance(pd.get_dummies(codes))
        for name, codes in context.list_batch_candidates().items()
        if isinstance(context.obs[name].dtype, pd.CategoricalDtype) and codes.max() < 100
    }
    subsets += [[name] for name in select_lowest(categorical)[:2]]
    return [
        None,
        *(RegressionStep(context.obs[[name for name in context.obs if name in subset]]) for subset in subsets),
    ]
