"""The analysis of one input by `cellaccord run`, and its output files."""

import json
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import click
import pandas as pd
from anndata import AnnData
from anndata.io import sparse_dataset

import cellaccord as ca

from . import _clustering, _options, _paths, _summaries
from ._analysis import Analysis, open_analysis
from ._atomic_output import create_output
from ._console import Summary, format_json
from ._errors import format_error
from ._exporting import write_export
from ._formatting import format_names
from ._links import find_dependencies
from ._reading import detect_format
from ._report._results import find_group_columns
from ._signals import raise_if_interrupted
from ._tables import write_table

REPORT_NAME, RECORD_NAME = "report.html", "run.json"
TABLE_NAMES = ("clusters", "cells", "composition", "consensus_clusters", "separation", "imputation_audit")
IMPUTATION_KEY = "ccimpute"
# These options do not affect the results.
EXECUTION_OPTIONS = ("n_jobs", "progress", "overwrite")
SCALE_CHECK_SIZE = 100
MAX_CONSENSUS_RUNS = 20


def run_workflow(input_path: Path, directory: Path, name: str, options: Mapping[str, Any]) -> Summary:
    """Write all outputs of `input_path` to `directory`, or none, unless they are up to date."""
    detect_format(input_path)
    results_name, export_name = f"{name}.h5ad", f"{name}.cellxgene.h5ad"
    request = _describe_request(input_path, options)
    if not options["overwrite"] and (summary := _read_completed_summary(directory, request)):
        click.echo(f"{directory} is up to date.", err=True)
        return summary
    if _paths.find_enclosing_nodes(directory / results_name):
        raise ValueError(f"--out {directory} is inside a zarr store. Pass a directory outside it.")
    directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.callback(_remove_if_empty, directory)
        # The outputs are committed in reverse order, so the record, which marks completion, is the last.
        paths = {
            file_name: stack.enter_context(
                create_output(directory / file_name, input_path, overwrite=options["overwrite"])
            )
            for file_name in (RECORD_NAME, REPORT_NAME, export_name, *(f"{table}.csv" for table in TABLE_NAMES))
        }
        recipe = options["recipe"] and _options.parse_recipe(options["recipe"])
        analysis = stack.enter_context(
            open_analysis(
                input_path,
                directory / results_name,
                overwrite=options["overwrite"],
                in_memory=callable(recipe),
                allow_in_place=False,
            )
        )
        adata = analysis.adata
        # Stability comes first: a stored imputation would require tracing the embedding to observed values.
        key = _score_clustering(analysis, {**options, "recipe": recipe})
        _merge_and_separate_clusters(analysis, key, {**options, "recipe": recipe})
        imputation_key = _impute_and_audit(analysis, options)
        results = ca.get.stored_results(adata)
        group_columns = list(dict.fromkeys(filter(None, [options["batch_key"], *find_group_columns(adata, results)])))
        current_keys = set(results.index[results["stale"].isna()])

        click.echo("Writing the report, the tables and the export.", err=True)
        ca.write_report(adata, paths[REPORT_NAME], title=name, groupby=group_columns)
        for table_name, table in _create_tables(adata, key, group_columns, imputation_key, current_keys):
            write_table(table, paths[f"{table_name}.csv"])
        layer = imputation_key if imputation_key in adata.layers else options["layer"]
        exported = ca.get.for_cellxgene(adata, layer, bookkeeping=False, copy_matrices=False)
        write_export(exported, paths[export_name], template_path=input_path)

        summary = _summarize_results(adata, key, imputation_key, current_keys)
        file_names = [results_name, *(file_name for file_name, path in paths.items() if path.exists())]
        record = {"request": request, "files": file_names, "lines": summary.lines, "fields": summary.fields}
        paths[RECORD_NAME].write_text(format_json(record), encoding="utf-8")
    return _add_location(summary, directory, file_names)


def _describe_request(input_path: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return what determines the results: the version, the options, and the size and age of the input's files."""
    statuses = [path.stat() for root in find_dependencies(input_path) for path in _paths.list_tree(root.resolve())]
    return {
        "version": ca.__version__,
        "input": str(input_path.resolve()),
        "input_bytes": sum(status.st_size for status in statuses),
        "input_modified_ns": max(status.st_mtime_ns for status in statuses),
        "options": {name: repr(value) for name, value in options.items() if name not in EXECUTION_OPTIONS},
    }


def _read_completed_summary(directory: Path, request: Mapping[str, Any]) -> Summary | None:
    """Return the summary of an earlier command, if it had the same request and all of its files exist."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((directory / RECORD_NAME).read_bytes())
        if record["request"] == request and all((directory / name).exists() for name in record["files"]):
            return _add_location(Summary(record["lines"], record["fields"]), directory, record["files"])
    return None


def _add_location(summary: Summary, directory: Path, file_names: list[str]) -> Summary:
    line = f"Open {directory / REPORT_NAME}. The directory contains {', '.join(file_names)}."
    return Summary([*summary.lines, line], {**summary.fields, "folder": str(directory)})


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()


def _score_clustering(analysis: Analysis, options: Mapping[str, Any]) -> str:
    """Compute a missing clustering and UMAP, score the clustering, and return its column."""
    adata = analysis.adata
    key = options["key"] or _clustering.find_stored_clustering(adata) or "leiden"
    cluster_options = {name: options[name] for name in ("resolution", "use_rep")}
    if options["batch_key"] is not None and options["batch_key"] not in adata.obs:
        raise KeyError(f"--batch-key {options['batch_key']!r} is not in obs. Pass one of {format_names(adata.obs)}.")
    if key not in adata.obs or any(value is not None for value in cluster_options.values()):
        has_embedding = options["use_rep"] or {*_clustering.HARMONY_KEYS, *_clustering.PCA_KEYS} & set(adata.obsm)
        cluster_options |= {"layer": None if has_embedding else options["layer"], "batch_key": options["batch_key"]}
        _clustering.ensure_clustering(adata, key, _clustering.ClusteringOptions(**cluster_options), options["n_jobs"])
    else:
        click.echo(f"Using the stored clustering obs[{key!r}].", err=True)
    shared_options = {name: options[name] for name in ("recipe", "engine", "n_runs", "rng", "n_jobs", "progress")}
    pipeline_options = {name: options[name] for name in ("graph", "refit", "batch_key")}
    ca.tl.subsample_stability(
        adata, key, checkpoint=analysis.checkpoint_directory, **shared_options, **pipeline_options
    )
    ca.tl.seed_stability(adata, key, **shared_options)
    _clustering.ensure_umap(adata, ca.get.result_info(adata, f"{key}_stability").recipe.get("graph_key", ""))
    return key


def _merge_and_separate_clusters(analysis: Analysis, key: str, options: Mapping[str, Any]) -> None:
    """Merge the clusters, test their gaps, and find consensus clusters, as far as the clustering permits."""
    adata = analysis.adata
    ca.tl.merge_clusters(adata, f"{key}_stability")
    # A stored graph can lack the coordinates that these steps need, and a k-means clustering has no graph.
    with _skip_on_error("The test of separation", KeyError, ValueError):
        ca.tl.score_separation(adata, key, n_jobs=options["n_jobs"], progress=options["progress"])
    with _skip_on_error("The search for consensus clusters", KeyError, TypeError, ValueError):
        names = ("recipe", "graph", "refit", "batch_key", "rng", "n_jobs", "progress")
        arguments: dict[str, Any] = {name: options[name] for name in names} | {
            "n_runs": min(options["n_runs"], MAX_CONSENSUS_RUNS)
        }
        ca.tl.find_consensus_clusters(adata, key, checkpoint=analysis.checkpoint_directory, **arguments)


@contextmanager
def _skip_on_error(step_name: str, *error_types: type[Exception]) -> Iterator[None]:
    try:
        yield
    except error_types as error:
        raise_if_interrupted()
        warnings.warn(f"{step_name} was skipped. {format_error(error)}", stacklevel=1)


def _impute_and_audit(analysis: Analysis, options: Mapping[str, Any]) -> str | None:
    """Impute unless an imputation is stored, audit it, and return its key. Return None if all matrices are scaled."""
    adata, shared_options = analysis.adata, {name: options[name] for name in ("rng", "n_jobs")}
    results = ca.get.stored_results(adata)
    current_results = results[results["stale"].isna()]
    if stored_keys := list(current_results.index[current_results["kind"] == "imputation"]):
        key = IMPUTATION_KEY if IMPUTATION_KEY in stored_keys else stored_keys[0]
        click.echo(f"Using the stored imputation {key!r}.", err=True)
        if f"{key}_audit" not in current_results.index:
            with _skip_on_error("The audit", ca.get.StaleResultError):
                ca.tl.imputation_audit(adata, key=key, **shared_options)
        return key
    if (matrix_options := _select_unscaled_matrix(adata, options["layer"])) is None:
        warnings.warn("X is scaled or absent, so nothing was imputed. Pass --layer with unscaled values.", stacklevel=1)
        return None
    layer_group = analysis.open_layer_group(IMPUTATION_KEY)
    ca.pp.ccimpute(
        adata,
        batch_key=options["batch_key"],
        write_layer_to=layer_group,
        checkpoint=analysis.checkpoint_directory,
        progress=options["progress"],
        **matrix_options,
        **shared_options,
    )
    adata.layers[IMPUTATION_KEY] = sparse_dataset(layer_group[IMPUTATION_KEY])
    ca.tl.imputation_audit(adata, **shared_options)
    return IMPUTATION_KEY


def _select_unscaled_matrix(adata: AnnData, layer: str | None) -> dict[str, Any] | None:
    """Return the arguments of `ccimpute` for `layer`, or else for the first of X, counts and raw that is not scaled."""
    if layer is not None:
        return {"layer": layer}
    candidates: list[tuple[Any, dict[str, Any]]] = [
        (adata.X, {}),
        (adata.layers.get("counts"), {"layer": "counts"}),
        (None if adata.raw is None else adata.raw.X, {"use_raw": True}),
    ]
    for matrix, arguments in candidates:
        if matrix is not None:
            values = (
                matrix[:, :SCALE_CHECK_SIZE] if getattr(matrix, "format", "") == "csc" else matrix[:SCALE_CHECK_SIZE]
            )
            # Centering makes most values negative. Background correction can leave a few negative counts.
            if (values < 0).sum() <= 0.1 * (values != 0).sum():
                return arguments
    return None


def _create_tables(
    adata: AnnData, key: str, group_columns: list[str], imputation_key: str | None, current_keys: set[str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    prefix = f"{key}_stability"
    clusters = ca.get.stability_clusters(adata, prefix).rename_axis("cluster")
    yield "clusters", clusters[list(dict.fromkeys(["n_cells", "verdict", "jaccard", "score", *clusters]))]
    obs: pd.DataFrame = adata.obs
    cells = obs.filter([key, prefix, f"{prefix}_jaccard", f"{prefix}_lands_in"]).rename_axis("cell")
    cells[f"{prefix}_verdict"] = obs[key].astype(str).map(clusters["verdict"]).array
    for name in obs.filter([f"{key}_merged", f"{key}_consensus", f"{key}_consensus_confidence"]):
        cells[name] = obs[name].array
    yield "cells", cells
    if group_columns:
        counts = {name: ca.get.cluster_composition(adata, key, groupby=name).stack() for name in group_columns}
        table = pd.concat(counts, names=["column", "cluster", "group"]).rename("n_cells").reset_index()
        yield "composition", table[["cluster", "column", "group", "n_cells"]]
    if f"{key}_consensus" in current_keys:
        yield "consensus_clusters", _summaries.create_consensus_table(adata, f"{key}_consensus").rename_axis("cluster")
    if f"{key}_separation" in current_keys:
        yield "separation", ca.get.cluster_separation(adata, f"{key}_separation")
    if imputation_key is not None and f"{imputation_key}_audit" in current_keys:
        yield "imputation_audit", ca.get.imputation_audit(adata, imputation_key).rename_axis("measure")


def _summarize_results(adata: AnnData, key: str, imputation_key: str | None, current_keys: set[str]) -> Summary:
    summaries = {"stability": _summaries.summarize_stability(adata, f"{key}_stability")}
    if f"{key}_consensus" in current_keys:
        summaries["consensus"] = _summaries.summarize_consensus(adata, f"{key}_consensus")
    if imputation_key is not None:
        summaries["imputation"] = _summaries.summarize_imputation(adata, imputation_key)
        if f"{imputation_key}_audit" in current_keys:
            summaries["audit"] = _summaries.summarize_audit(adata, imputation_key)
    fields: dict[str, Any] = {name: summary.fields for name, summary in summaries.items()}
    verdicts = [cluster["verdict"] for cluster in fields["stability"]["clusters"]]
    imputation = fields.get("imputation")
    fields["overview"] = {
        "n_cells": adata.n_obs,
        "n_genes": adata.n_vars,
        "clustering": key,
        "n_clusters": len(verdicts),
        "n_hold": verdicts.count("holds"),
        "n_borderline": verdicts.count("borderline"),
        "n_consensus": fields.get("consensus", {}).get("n_clusters"),
        "median_score": fields["stability"]["summary"]["median"],
        "zeros_imputed": imputation and imputation["n_imputed"] / max(imputation["n_zeros"], 1),
    }
    lines = [*summaries.pop("stability").lines, *(summary.lines[0] for summary in summaries.values())]
    return Summary(lines, fields)
