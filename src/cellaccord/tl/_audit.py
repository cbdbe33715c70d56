"""Check an imputation on the user's own data."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _validation
from .._adata import imputation, imputation_probe, matrices, objects
from .._adata.imputation import AuditResult, ImputationResult
from .._adata.imputation_replay import StoredImputer
from .._adata.imputed_zeros import summarize_imputed_zeros
from .._adata.references import ColumnKey, resolve_key
from .._adata.results import StaleResultError
from .._adata.scanpy_records import convert_scalar
from .._arrays.sampling import permute_indices
from .._execution.progress import logger
from .._impute.audit_sample import AuditSample
from .._impute.marker_audit import Measure


def imputation_audit(
    adata: AnnData,
    *,
    key: str = "ccimpute",
    groupby: ColumnKey | None = None,
    hide: float = 0.05,
    tsne: bool = True,
    max_cells: int = 10_000,
    rng: _validation.Seed = 0,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Measure what an imputation invents and what it recovers, by repeating it on altered copies of the data.

    Parameters
    ----------
    adata
        An imputed AnnData that still has the matrix that was imputed.
    key
        The imputation's ``key_added``.
    groupby
        Known labels in obs. They add the paper's measures. Without them, the groups come from the consensus, which
        flatters the measures of markers.
    hide
        Fraction of the observed values to hide and try to recover.
    tsne
        Include the ARI after t-SNE, which takes most of the time.
    max_cells
        The repeated imputations use a random sample of at most this many cells.
    rng, n_jobs, copy
        As in :func:`cellaccord.pp.ccimpute`.

    Returns
    -------
    None, or the copy.

    ``uns[key + "_audit"]["table"]``
        One row per measure, for the ``observed`` and the ``imputed`` values, with the count ``n`` behind it.
        ``marker_auc`` is the probability that a marker is higher in a cell of a group that expresses it than in
        another cell. ``off_target_fills`` is the fraction of a marker's zeros that are imputed in the other groups.
        ``false_dots`` counts, per 1,000 small dots of a dot plot, those that grow by 0.3 of the largest dot.
        ``false_correlations`` counts, per 1,000 pairs of genes with a correlation under 0.1 within a group, those
        that then exceed 0.3. A measure is NaN if no gene or group qualifies.
    ``uns[key + "_audit"]["groups"]``, ``var[key + "_zeros_filled"]``
        The fraction of zeros filled in each group and in each gene.

    Examples
    --------
    >>> import cellaccord as ca
    >>> adata = ca.datasets.pbmc()
    >>> ca.pp.ccimpute(adata)
    >>> ca.tl.imputation_audit(adata)
    >>> ca.get.imputation_audit(adata).index[4:].tolist()
    ['marker_auc', 'off_target_fills', 'false_dots', 'false_correlations']
    """
    result = ImputationResult.read(adata, key)
    AuditResult.check_writable(adata, AuditResult.get_key(key), copy=copy)
    hide, seed = _validation.validate_positive("hide", hide, maximum=0.5), _validation.resolve_seed(rng)
    max_cells = _validation.validate_integer("max_cells", max_cells, minimum=10)
    thread_count, groupby = _validation.resolve_worker_count(n_jobs), resolve_key("groupby", groupby, "obs")
    if adata.shape != result.shape:
        raise StaleResultError("Cells or genes were removed after imputing. Run ca.pp.ccimpute again, then audit.")
    observed, imputed = (
        imputation_probe.read_observed_matrix(adata, key),
        imputation_probe.read_imputed_matrix(adata, key),
    )
    if any(imputation_probe.is_rescaled(adata, key, matrix) for matrix in (observed, imputed)):
        raise StaleResultError("The values were normalized or logged after imputing. Audit before that step.")
    imputer, groups = (
        replace(StoredImputer.from_adata(adata, key), scale="log"),
        imputation.read_groups(adata, key, groupby),
    )
    start_time = logger.info("computing the imputation audit")

    cell_indices, target_sum = np.sort(permute_indices(adata.n_obs, seed)[:max_cells]), result.summary["target_sum"]
    observed_rows, imputed_rows = (matrices.load_matrix(matrix[cell_indices]) for matrix in (observed, imputed))
    codes = groups.codes[cell_indices]
    sample = AuditSample.from_matrices(observed_rows, imputed_rows, codes, imputer.feature_mask, target_sum)
    generator = np.random.default_rng(seed)
    impute = partial(imputer.impute, cell_indices=cell_indices, thread_count=thread_count)
    measures = sample.measure_reimputation(impute, hide, generator, thread_count)
    zero_count = result.summary["n_zeros"]
    measures["zeros_filled"] = Measure(0, result.summary["n_imputed"] / max(zero_count, 1), zero_count)
    log_base = 2 if target_sum else convert_scalar(adata.uns.get("log1p", {}).get("base")) or np.e
    measures |= sample.measure_groups(log_base)
    if groupby is not None:
        measures |= sample.measure_separation(generator, thread_count, tsne=tsne)

    per_group, per_gene = summarize_imputed_zeros(adata, key, matrices.create_rows(observed, thread_count), groups)
    table = pd.DataFrame(list(measures.values()), pd.Index(list(measures), dtype=object), list(Measure._fields))
    params = {"key": key, "groupby": groupby, "hide": hide, "tsne": tsne, "max_cells": max_cells, "rng": seed}
    adata = objects.get_output_adata(adata, copy)
    AuditResult(params=params, table=table, groups=per_group).write(
        adata, AuditResult.get_key(key), {"var": {f"{key}_zeros_filled": per_gene}}, start_time
    )
    return adata if copy else None
