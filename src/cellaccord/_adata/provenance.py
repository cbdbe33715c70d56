"""Whether a stored matrix holds observed or imputed values."""

from typing import Any, Literal

import numpy as np
from anndata import AnnData

from .._validation import format_names
from . import imputation_probe, matrices
from .imputation import ImputationResult

type Provenance = Literal["observed", "imputed", "unknown"]

# With fewer cells, the minimum of a gene is often not one of its zeros.
MIN_PROBE_CELLS, SAMPLE_SIZE = 20, 200


def list_imputation_keys(adata: AnnData) -> list[str]:
    """Return the keys of the stored imputations, including layers whose record `anndata.concat` has dropped."""
    orphans = [name for name in matrices.list_layers(adata) if f"{name}_n_imputed" in adata.obs]
    return list(dict.fromkeys([*ImputationResult.list_keys(adata), *orphans]))


def find_provenance(adata: AnnData, matrix: Any) -> tuple[Provenance, str | None]:
    """Return whether `matrix` holds observed or imputed values, and in the second case the imputation's key."""
    keys = sorted(list_imputation_keys(adata), key=lambda key: matrix is not adata.layers.get(key))
    provenances = {key: _classify_provenance(adata, key, matrix) for key in keys}
    if imputed_keys := [key for key in keys if provenances[key] == "imputed"]:
        return "imputed", imputed_keys[0]
    return "unknown" if "unknown" in provenances.values() else "observed", None


def check_not_imputed(adata: AnnData, matrix: Any, name: str) -> None:
    """Raise ValueError if `matrix` is the output of a stored imputation, whose values would count as observed."""
    if (key := find_provenance(adata, matrix)[1]) is None:
        return
    layers = [
        layer for layer in matrices.list_layers(adata) if find_provenance(adata, adata.layers[layer])[0] == "observed"
    ]
    choices = f"layer= one of {format_names(layers)}" if layers else "the observed values"
    raise ValueError(f"{name} already holds the values that the imputation {key!r} imputed. Pass {choices}.")


def _classify_provenance(adata: AnnData, key: str, matrix: Any) -> Provenance:
    """Return whether `matrix` derives from the input or from the output of the imputation `key`."""
    if key in ImputationResult.list_keys(adata):
        values, states, _ = imputation_probe.sample_probe_entries(adata, key, matrix)
        if ImputationResult.read(adata, key).summary["n_imputed"] == 0:
            return "imputed" if matrix is adata.layers.get(key) else "observed"
        if len(values) >= min(MIN_PROBE_CELLS, adata.n_obs):
            if (provenance := imputation_probe.classify_matrix(adata, key, matrix)) != "unknown":
                return provenance
            if key not in adata.layers and np.array_equal(values != 0, states == imputation_probe.OBSERVED):
                return "observed"
    if key not in adata.layers or f"{key}_n_imputed" not in adata.obs:
        return "unknown"
    return "imputed" if matrix is adata.layers[key] else _compare_with_layer(adata, key, matrix)


def _compare_with_layer(adata: AnnData, key: str, matrix: Any) -> Provenance:
    """Compare the zeros of the cells with most imputed entries. After scaling, a zero is the minimum of its gene."""
    imputed_counts = np.nan_to_num(np.asarray(adata.obs[f"{key}_n_imputed"], np.float64))
    order = np.argsort(-imputed_counts, kind="stable")
    cell_indices = np.unique([order[: SAMPLE_SIZE // 2], order[-SAMPLE_SIZE // 2 :]])
    values, layer_values = (matrices.take_rows(each, cell_indices) for each in (matrix, adata.layers[key]))
    # One rule for both matrices, because the minimum is an imputed value in a gene whose zeros were all imputed.
    is_scaled = min(values.min(), layer_values.min()) < 0
    is_zero, is_layer_zero = (each <= (each.min(axis=0) if is_scaled else 0) for each in (values, layer_values))
    if np.sum(is_layer_zero & ~is_zero) > 0.1 * np.sum(is_layer_zero):
        return "unknown"
    # If genes were removed, only some of the imputed entries remain.
    return "observed" if np.sum(is_zero & ~is_layer_zero) >= 0.02 * imputed_counts[cell_indices].sum() else "imputed"
