"""`cellaccord.pp.ccimpute`."""

from dataclasses import dataclass, replace
from typing import Any, override

import numpy as np
from anndata import AnnData

from ..._adata import imputation_probe
from ..._adata.imputation import ImputationResult
from ..._adata.imputation_replay import StoredImputer
from ..detection import Unverified
from ..expression import Expression
from ..pipeline import Step


@dataclass(frozen=True, eq=False)
class ImputationStep(Step):
    """A stored imputation, repeated on the run's cells."""

    name = "imputation"

    key: str
    flavor: str
    imputer: StoredImputer

    @override
    def apply(self, value: Expression, cell_indices: np.ndarray) -> Expression:
        return replace(value, matrix=self.imputer.impute(value.matrix, cell_indices))

    @override
    def describe(self) -> str:
        return f"ca.pp.ccimpute, flavor={self.flavor!r}, with the parameters in uns[{self.key!r}]"


def propose_imputation(adata: AnnData, key: str) -> ImputationStep | Unverified:
    """Return the step of the imputation `key`, if `adata` has the cells and genes that were imputed."""
    if key not in ImputationResult.list_keys(adata):
        return Unverified(f"its record uns[{key!r}] is missing, as after anndata.concat")
    result = ImputationResult.read(adata, key)
    if result.params["ensemble"] is not None:
        return Unverified("its ensemble was passed as an argument")
    if result.shape[0] != adata.n_obs:
        return Unverified("cells were removed or added after imputing")
    if result.shape[1] != adata.n_vars:
        return Unverified("genes were removed after imputing")
    return ImputationStep(key, result.params["flavor"], StoredImputer.from_adata(adata, key))


def is_imputation_input(adata: AnnData, key: str, matrix: Any) -> bool:
    """Return whether `matrix` has the values that the imputation `key` received."""
    values, _, observed_values = imputation_probe.sample_probe_entries(adata, key, matrix)
    return bool(values.size and np.allclose(values, observed_values, rtol=1e-5))
