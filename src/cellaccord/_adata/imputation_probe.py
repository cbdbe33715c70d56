"""The probe: a stored sample of entries that identifies an imputation's input and output, even after scaling."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arrays.sampling import permute_indices
from .._impute.imputer import Imputation
from . import matrices
from .imputation import ImputationResult, read_output
from .results import StaleResultError

MAX_PROBE_CELLS, MAX_IMPUTED_PROBE_GENES, MAX_OTHER_PROBE_GENES = 200, 240, 60
# The values of probe["state"].
ZERO, OBSERVED, IMPUTED = range(3)


class ProbeSample(NamedTuple):
    """The values of a matrix at the probe's entries, and the state and the input value that were recorded there."""

    values: np.ndarray
    states: np.ndarray
    observed_values: np.ndarray


def create_probe(adata: AnnData, matrix: Any, fit: Imputation) -> dict[str, np.ndarray]:
    """Record the value and state (zero, observed, imputed) of up to 200 cells x 300 genes."""
    cell_indices = np.sort(permute_indices(adata.n_obs, 0)[:MAX_PROBE_CELLS])
    gene_order = permute_indices(adata.n_vars, 0)
    is_imputed = fit.imputed_counts[gene_order] > 0
    gene_indices = np.sort(
        np.concatenate(
            [gene_order[is_imputed][:MAX_IMPUTED_PROBE_GENES], gene_order[~is_imputed][:MAX_OTHER_PROBE_GENES]]
        )
    )
    imputed_values = fit.impute_block.values[fit.impute_block.group_indices[cell_indices]][:, gene_indices].toarray()
    values = matrices.take_rows(matrix, cell_indices, gene_indices)
    return {
        "cells": np.array(adata.obs_names[cell_indices], dtype=object),
        "genes": np.array(adata.var_names[gene_indices], dtype=object),
        "cell_positions": cell_indices,
        "gene_positions": gene_indices,
        "label_rows": fit.consensus.groups.labels,
        "observed": values.astype(np.float32),
        "state": np.where(values != 0, OBSERVED, np.where(imputed_values > 0, IMPUTED, ZERO)).astype(np.int8),
    }


def sample_probe_entries(adata: AnnData, key: str, matrix: Any) -> ProbeSample:
    """Read `matrix` at the probe's cells and genes that `adata` still has."""
    result = ImputationResult.read(adata, key)
    probe, (cell_count, gene_count) = result.probe, result.shape
    cell_indices, probe_rows = _match_indices(adata.obs_names, probe["cells"], probe["cell_positions"], cell_count)
    gene_indices, probe_columns = _match_indices(adata.var_names, probe["genes"], probe["gene_positions"], gene_count)
    index = np.ix_(probe_rows, probe_columns)
    return ProbeSample(
        matrices.take_rows(matrix, cell_indices, gene_indices), probe["state"][index], probe["observed"][index]
    )


def _match_indices(
    names: pd.Index, stored_names: np.ndarray, stored_indices: np.ndarray, stored_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices in `names` and in `stored_names` of the names that are unique in both.

    If none matches and the axis has its stored size, the names were replaced, and `stored_indices` are used.
    """
    candidates = pd.Series(np.arange(len(stored_names)), stored_names)[~pd.Index(stored_names).duplicated(keep=False)]
    indices = np.flatnonzero(names.isin(candidates.index) & ~names.duplicated(keep=False))
    if not len(indices) and len(names) == stored_size:
        return stored_indices, np.arange(len(stored_indices))
    return indices, candidates[names[indices]].to_numpy()


def classify_matrix(adata: AnnData, key: str, matrix: Any) -> Literal["observed", "imputed", "unknown"]:
    """Return whether `matrix` derives from the input or from the output of the imputation `key`.

    After normalization, log transformation and scaling, a zero is still the smallest possible value of its gene.
    """
    sample = sample_probe_entries(adata, key, matrix)
    states = sample.states
    if not np.any(states == IMPUTED):
        return "unknown"
    exceeds_zero = sample.values > _estimate_zero_values(sample)
    if np.any(states == ZERO) and exceeds_zero[states == ZERO].mean() > 0.1:
        return "unknown"
    return "imputed" if exceeds_zero[states == IMPUTED].mean() > 0.5 else "observed"


def _estimate_zero_values(sample: ProbeSample) -> np.ndarray:
    """Return the value that a zero has in each gene. The minimum can be an imputed value, if all zeros were imputed."""
    values, states, observed_values = sample
    minima = values.min(axis=0).astype(np.float64)
    if minima.min() >= 0 and not values[states == ZERO].any():
        return np.zeros_like(minima)
    for gene in np.flatnonzero(~np.any(states == ZERO, axis=0)):
        is_observed = states[:, gene] == OBSERVED
        inputs, outputs = (table[is_observed, gene].astype(np.float64) for table in (observed_values, values))
        if len(np.unique(inputs)) > 2:  # scaling is linear, and maps a zero to the intercept
            slope, intercept = np.polyfit(inputs, outputs, 1)
            tolerance = 1e-3 * np.ptp(outputs)
            if np.abs(slope * inputs + intercept - outputs).max() < tolerance:
                minima[gene] = min(minima[gene], intercept + tolerance)
    return minima


def is_rescaled(adata: AnnData, key: str, matrix: Any) -> bool:
    """Return whether the observed entries of `matrix` differ from the input of the imputation `key`."""
    values, states, observed_values = sample_probe_entries(adata, key, matrix)
    return not np.allclose(values[states == OBSERVED], observed_values[states == OBSERVED], rtol=1e-5)


def read_observed_matrix(adata: AnnData, key: str) -> Any:
    """Return the input matrix of the imputation `key`, if its zeros are unchanged."""
    params = ImputationResult.read(adata, key).params
    matrix = matrices.select_matrix(adata, params["layer"], params["use_raw"])
    values, states, _ = sample_probe_entries(adata, key, matrix)
    if not np.array_equal(values != 0, states == OBSERVED):
        raise StaleResultError(
            f"{matrices.describe_matrix(params['layer'], params['use_raw'])} no longer holds the imputation's input. "
            "Keep the observed values in a layer, and run ca.pp.ccimpute again with layer=."
        )
    return matrix


def read_imputed_matrix(adata: AnnData, key: str) -> Any:
    """Return the layer of the imputation `key`, if its zeros are unchanged."""
    matrix = read_output(adata, key, "layers")
    values, states, _ = sample_probe_entries(adata, key, matrix)
    if not np.array_equal(values != 0, states != ZERO):
        raise StaleResultError(f"layers[{key!r}] was scaled or replaced after imputing. Run ca.pp.ccimpute again.")
    return matrix
