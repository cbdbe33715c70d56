"""Imputation by consensus clustering."""

from typing import Any, Literal

import numpy as np
from anndata import AnnData
from threadpoolctl import threadpool_limits

from .. import _validation
from .._adata import ensembles, imputation, imputation_probe, layers, matrices, objects
from .._adata.expression_input import find_expression_features, read_expression, warn_without_zeros
from .._adata.imputation_replay import read_batches
from .._adata.provenance import check_not_imputed
from .._adata.references import ColumnKey, LayerKey, resolve_key
from .._arrays.statistics import compute_matrix_statistics
from .._execution.cache import DirectoryPath
from .._execution.progress import create_progress_bar, logger
from .._impute.flavors import FLAVORS, create_config
from .._impute.imputer import STEP_COUNT, create_scale, fit_imputation
from .._impute.links import build_consensus_matrix
from .._impute.problem import ImputationProblem


def ccimpute(
    adata: AnnData,
    n_clusters: int | None = None,
    *,
    layer: LayerKey = None,
    use_raw: bool = False,
    mask_var: ColumnKey | np.ndarray | None = None,
    flavor: Literal["pooled", "paper", "bioconductor"] = "pooled",
    metric: Literal["spearman", "pearson"] | None = None,
    threshold: float | None = None,
    solver: Literal["linear", "mean"] | None = None,
    ensemble: ensembles.EnsembleKey | None = None,
    batch_key: ColumnKey | None = None,
    scale: Literal["log", "linear"] | None = None,
    n_starts: int | None = None,
    variance_limits: tuple[float, float] | None = None,
    exact: bool | None = None,
    max_links: int = 32_000_000,
    write_layer_to: Any = None,
    checkpoint: DirectoryPath | None = None,
    key_added: str = "ccimpute",
    rng: _validation.Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    """Fill the zeros that similar cells vote to be dropouts.

    After Malec, Kurban and Dalkilic 2022 (doi:10.1186/s12859-022-04814-8). Imputed values are for clustering
    and display. Test differential expression on the observed ones.

    Parameters
    ----------
    adata
        Counts, CPM, TPM or logged values: dense or sparse, in memory, backed or on Dask. Features that
        ``var["feature_types"]`` marks as antibodies, guides or peaks are ignored, and copied unchanged.
    n_clusters
        Expected number of cell types, at most 500. Estimated if None.
    layer, use_raw
        Impute this layer, or the genes of ``.raw`` that `adata` still has, instead of ``X``.
    mask_var
        Boolean var column or array: the genes that measure similarity. All genes are imputed.
    flavor
        ``"pooled"`` also recovers markers with low detection rates, and gives groups that do not differ in a gene
        the same value, which avoids false markers.
        ``"paper"`` and ``"bioconductor"`` follow the paper and the R package 1.9.
    metric
        The weighted correlation between cells. By flavor ``"pearson"``, ``"spearman"`` or ``"spearman"``.
    threshold
        Smallest fraction of clusterings that must put two cells together. By flavor 0.5, 0.65 or 0.75.
    solver
        ``"linear"`` solves for a gene's dropouts together; ``"mean"`` averages the observed neighbors.
        The pooled flavor has its own value model and ignores it.
    ensemble
        An obsm matrix of labels, or obs columns, to use in place of the k-means runs.
    batch_key
        An obs column. The pooled flavor tests each gene between its batches or conditions, and pools them only
        where they do not differ. The other flavors keep votes and values within each batch.
    scale
        ``"log"``, or ``"linear"`` for counts, CPM and TPM. Detected if None.
    n_starts
        Starts of each k-means, instead of the flavor's.
    variance_limits
        For ``flavor="paper"`` from 500 cells: the fractions of variance that bound the numbers of components.
        The default is (0.002, 0.0008), from the authors' code. The paper's text has (0.01, 0.008).
    exact
        True embeds the full cell x cell matrix and takes no k-means shortcut, in quadratic memory.
        By default only the two published flavors do, up to 2,000 cells.
    max_links
        Largest number of entries in obsp. Above it, each cell keeps its strongest links. Imputation is not affected.
    write_layer_to
        An open h5py or zarr group. The layer is streamed into it under `key_added`, and not kept in `adata`.
    checkpoint
        A directory for the finished ensemble, from which the same call resumes after an interruption.
    key_added
        Prefix of everything written.
    rng
        Seed or generator.
    n_jobs
        Threads; None for all cores. The result does not depend on it.
    progress
        Show a progress bar.
    copy
        Return a copy instead of writing to `adata`.

    Returns
    -------
    None, or the copy. With the default `key_added`:

    ``layers["ccimpute"]``
        The input with its dropouts filled, on its own scale and in its own format.
    ``obsp["ccimpute_consensus"]``
        Consensus at or above the threshold.
    ``obsm["ccimpute_labels"]``
        The ensemble, cells x clusterings.
    ``obs["ccimpute_n_imputed"]``, ``var["ccimpute_n_imputed"]``
        Filled entries per cell and per gene.
    ``uns["ccimpute"]``
        Complete ``params``, a ``summary`` with the ``model_version``, and package versions.

    Examples
    --------
    >>> import cellaccord as ca
    >>> adata = ca.datasets.simulate(300, 1000, de_strength=1)
    >>> ca.pp.ccimpute(adata)
    >>> adata.uns["ccimpute"]["params"]["n_clusters"]
    4
    """
    objects.validate_adata(adata)
    key = _validation.validate_output_key("key_added", key_added)
    layer, mask_var = resolve_key("layer", layer, "layers"), resolve_key("mask_var", mask_var, "var")
    if key == layer:
        raise ValueError(f"key_added={key!r} would overwrite the input layer. Pass another key_added.")
    imputation.ImputationResult.check_writable(adata, key, copy=copy)
    start_time = logger.info("computing ccimpute")
    config = create_config(
        adata.n_obs,
        flavor=flavor,
        n_clusters=n_clusters,
        metric=metric,
        threshold=threshold,
        solver=solver,
        n_starts=n_starts,
        variance_limits=variance_limits,
        exact=exact,
        rng=rng,
    )
    _validation.validate_choice("scale", scale, [None, "log", "linear"])
    max_links = _validation.validate_integer("max_links", max_links, minimum=0)
    thread_count = _validation.resolve_worker_count(n_jobs)
    matrix, matrix_name = matrices.select_matrix(adata, layer, use_raw), matrices.describe_matrix(layer, use_raw)
    gene_mask, batches = matrices.resolve_gene_mask(adata, mask_var), read_batches(adata, batch_key)
    gene_mask &= find_expression_features(adata)
    check_not_imputed(adata, matrix, matrix_name)
    ensemble_key = ensembles.resolve_ensemble_key(ensemble)
    given_labels = None if ensemble_key is None else ensembles.read_ensemble(adata, ensemble_key)
    if given_labels is None:
        FLAVORS[flavor].ensemble_strategy.check_memory(matrix.shape, config)
    if write_layer_to is None:
        layers.check_layer_memory(matrix)

    # The summation order of BLAS depends on its thread count, and its threads would compete with ours.
    with threadpool_limits(1, "blas"), create_progress_bar("ccimpute", STEP_COUNT + 2, "step", enabled=progress) as bar:
        expression = read_expression(adata, matrix, matrix_name, scale, thread_count)
        warn_without_zeros(matrix_name, expression)
        rows, statistics, scale = expression.rows, expression.statistics, expression.scale or "log"
        logger.info("treating %s as %s values", matrix_name, scale)
        working_scale, target_sum = create_scale(flavor, scale, statistics)
        bar.update()

        problem = ImputationProblem(
            expression.gene_rows, statistics, working_scale, config, batches, gene_mask, thread_count, bar.update
        )
        fit = fit_imputation(problem, layers.select_layer_dtype(matrix, statistics), given_labels, checkpoint)
        consensus_matrix, links_per_cell = build_consensus_matrix(fit.consensus, max_links, thread_count)
        # Antibodies and guides are copied to the layer unchanged.
        observed_counts = (
            statistics if rows is expression.gene_rows else compute_matrix_statistics(rows)
        ).observed_counts
        observed_count, imputed_count = int(observed_counts.sum()), int(fit.imputed_counts.sum())
        if write_layer_to is None:
            entry_count = observed_count + imputed_count
            imputed, row_lengths = layers.build_layer(matrix, rows, fit.impute_block, entry_count, thread_count)
        else:
            imputed, row_lengths = None, layers.stream_layer(write_layer_to, key, rows, fit.impute_block)

    params = config.to_params() | {
        "n_clusters": int(fit.ensemble.cluster_count),
        "layer": layer,
        "use_raw": bool(use_raw),
        "mask_var": mask_var if mask_var is None or isinstance(mask_var, str) else gene_mask,
        "ensemble": ensemble_key,
        "batch_key": resolve_key("batch_key", batch_key, "obs"),
        "scale": scale,
        "max_links": max_links,
    }
    summary = {
        "model_version": FLAVORS[flavor].model_version,
        "n_cells": adata.n_obs,
        "n_genes": adata.n_vars,
        "n_zeros": adata.n_obs * adata.n_vars - observed_count,
        "n_imputed": imputed_count,
        "n_clusters_estimated": n_clusters is None and given_labels is None,
        "n_components": np.array(fit.ensemble.component_counts, np.int32),
        "target_sum": target_sum,
        "consensus_complete": links_per_cell is None,
        "links_per_cell": links_per_cell,
    }
    probe = imputation_probe.create_probe(adata, matrix, fit)
    result = imputation.ImputationResult(params=params, summary=summary, probe=probe)
    adata = objects.get_output_adata(adata, copy)
    outputs = {
        "layers": imputed,
        "obsp": consensus_matrix,
        "obsm": fit.ensemble.labels,
        "obs": (row_lengths - observed_counts).astype(np.int32),
        "var": fit.imputed_counts.astype(np.int32),
    }
    entries = imputation.create_audit_deletions(adata, key)
    for slot, [name] in result.get_slots(key).items():
        entries.setdefault(slot, {})[name] = outputs[slot]
    result.write(adata, key, entries, start_time)
    return adata if copy else None
