"""The commands that add one result to a copy of IN."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import cellaccord as ca

from . import _options, _summaries
from ._analysis import Analysis, open_analysis
from ._console import LoggingCommand, print_summary
from ._formatting import format_names
from ._options import make_list_parser


@click.command(cls=LoggingCommand)
@_options.add_path_arguments
@click.option("--n-clusters", "-k", type=int, help="Expected number of cell types.  [default: estimated]")
@click.option("--layer", help="Impute this layer instead of X.")
@click.option("--use-raw", is_flag=True, help="Impute .raw instead of X.")
@click.option("--mask-var", metavar="COLUMN", help="Boolean var column of the genes used to measure similarity.")
@click.option(
    "--flavor", type=click.Choice(["pooled", "paper", "bioconductor"]), default="pooled", help="Variant of the method."
)
@click.option(
    "--metric", type=click.Choice(["spearman", "pearson"]), help="Correlation between cells.  [default: by flavor]"
)
@click.option("--threshold", type=float, help="Minimum consensus between neighbors.  [default: by flavor]")
@click.option("--solver", type=click.Choice(["linear", "mean"]), help="Solver for the values.  [default: by flavor]")
@click.option(
    "--ensemble", multiple=True, metavar="KEY", help="An obsm matrix, or obs columns, instead of k-means. Repeatable."
)
@click.option("--batch-key", metavar="COLUMN", help="Impute within each batch of this obs column.")
@click.option("--scale", type=click.Choice(["log", "linear"]), help="Scale of the input.  [default: detected]")
@click.option("--n-starts", type=int, help="Initializations of each k-means run.  [default: by flavor]")
@click.option("--variance-limits", type=make_list_parser(float), metavar="A,B", help="For the paper flavor.")
@click.option("--exact/--approximate", default=None, help="Embed the full cell x cell matrix.  [default: by size]")
@click.option("--max-links", type=int, default=32_000_000, help="Maximum number of consensus entries to store.")
@_options.add_execution_options
def impute(input_path: Path, output_path: Path, as_json: bool, ensemble: tuple[str, ...], **options: Any) -> None:
    """Impute dropouts into a layer, streaming from IN to OUT."""
    key = options["key_added"] = options["key_added"] or "ccimpute"
    options["ensemble"] = ensemble[0] if len(ensemble) == 1 else list(ensemble) or None
    file_options = _pop_file_options(options)
    with open_analysis(input_path, output_path, use_dask=bool(file_options["scheduler"]), **file_options) as analysis:
        layer_group = analysis.open_layer_group(key)
        ca.pp.ccimpute(analysis.adata, write_layer_to=layer_group, checkpoint=analysis.checkpoint_directory, **options)
        summary = _summaries.summarize_imputation(analysis.adata, key)
    print_summary(summary, as_json=as_json)


@click.command(cls=LoggingCommand)
@_options.add_path_arguments
@click.option("--key", default="ccimpute", help="The key of the imputation.")
@click.option("--groupby", metavar="COLUMN", help="An obs column of known labels, which adds the paper's measures.")
@click.option("--hide", type=float, default=0.05, help="Fraction of the observed values to hide and recover.")
@click.option("--tsne/--no-tsne", default=True, help="With --groupby, include the ARI after t-SNE.")
@click.option("--max-cells", type=int, default=10_000, help="Maximum number of cells to sample.")
@_options.add_common_options
def audit(input_path: Path, output_path: Path, as_json: bool, overwrite: bool, **options: Any) -> None:
    """Measure what a stored imputation recovers, and what it invents."""
    with open_analysis(input_path, output_path, overwrite=overwrite) as analysis:
        ca.tl.imputation_audit(analysis.adata, **options)
        summary = _summaries.summarize_audit(analysis.adata, options["key"])
    print_summary(summary, as_json=as_json)


@click.command(cls=LoggingCommand)
@_options.add_path_arguments
@_options.add_clustering_options
@_options.add_stratify_option
@_options.add_engine_option
@click.option("--fraction", type=float, default=0.8, help="Fraction of the cells in each run.")
@click.option("--n-runs", type=int, default=50, help="Number of subsets.")
@click.option("--leave-out", metavar="COLUMN", help="Leave out one group of this obs column in each run.")
@click.option("--extend", is_flag=True, help="Keep the stored runs, and add more up to --n-runs.")
@click.option("--seed-runs", type=click.IntRange(0), default=0, help="Number of runs of the seed control.")
@_options.add_execution_options
def stability(input_path: Path, output_path: Path, as_json: bool, seed_runs: int, **options: Any) -> None:
    """Score the stability of each cluster under cell subsampling.

    After an interruption, the same command resumes from the completed runs.
    """
    result_key = options["key_added"] or f"{options['key']}_stability"
    with _open_clustering_analysis(input_path, output_path, options) as (adata, checkpoint, *_):
        ca.tl.subsample_stability(adata, checkpoint=checkpoint, **options)
        if seed_runs:
            shared_options = {name: options[name] for name in ("key", "recipe", "engine", "rng", "n_jobs", "progress")}
            ca.tl.seed_stability(adata, n_runs=seed_runs, **shared_options)
        summary = _summaries.summarize_stability(adata, result_key)
    print_summary(summary, as_json=as_json)


@click.command(cls=LoggingCommand)
@_options.add_path_arguments
@_options.add_clustering_options
@_options.add_stratify_option
@_options.add_engine_option
@click.option(
    "--resolutions", type=make_list_parser(float), metavar="A,B,...", help="For Leiden.  [default: 0.05 to 2]"
)
@click.option("--n-clusters", type=make_list_parser(int), metavar="A,B,...", help="For k-means.  [default: 2 to 2k]")
@click.option(
    "--fractions", type=make_list_parser(float), metavar="A,B,...", default="0.8", help="Fractions of the cells."
)
@click.option("--n-neighbors", type=make_list_parser(int), metavar="A,B,...", help="Of the graph.  [default: stored]")
@click.option("--n-pcs", type=make_list_parser(int), metavar="A,B,...", help="Of the embedding.  [default: stored]")
@click.option("--n-runs", type=int, default=20, help="Number of subsets per fraction.")
@_options.add_execution_options
def sweep(input_path: Path, output_path: Path, as_json: bool, **options: Any) -> None:
    """Score several resolutions, and recommend one."""
    result_key = options["key_added"] or f"{options['key']}_sweep"
    with _open_clustering_analysis(input_path, output_path, options) as (adata, checkpoint, *_):
        ca.tl.stability_sweep(adata, checkpoint=checkpoint, **options)
        summary = _summaries.summarize_sweep(adata, result_key)
    print_summary(summary, as_json=as_json)


@click.command(cls=LoggingCommand)
@_options.add_path_arguments
@_options.add_clustering_options
@click.option("--min-distance", type=float, help="Distance, in standard deviations, up to which clusters always merge.")
@click.option("--n-runs", type=int, default=20, help="Number of subsets.")
@_options.add_execution_options
def consensus(input_path: Path, output_path: Path, as_json: bool, **options: Any) -> None:
    """Find clusters without choosing a resolution, on the graph of a clustering."""
    result_key = options["key_added"] or f"{options['key']}_consensus"
    if options["min_distance"] is None:
        del options["min_distance"]
    with _open_clustering_analysis(input_path, output_path, options, accepts_graph=True) as (adata, checkpoint, *_):
        ca.tl.find_consensus_clusters(adata, checkpoint=checkpoint, **options)
        summary = _summaries.summarize_consensus(adata, result_key)
    print_summary(summary, as_json=as_json)


def _pop_file_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options.pop(name) for name in ("overwrite", "scheduler")}


@contextmanager
def _open_clustering_analysis(
    input_path: Path, output_path: Path, options: dict[str, Any], *, accepts_graph: bool = False
) -> Iterator[Analysis]:
    """Open the analysis, apply `--cluster`, and reduce `options` to the arguments of the Python function.

    With `accepts_graph`, scanpy's default graph can stand in for the default column.
    """
    key, should_cluster = options["key"], options.pop("cluster")
    cluster_options = {name: options.pop(name) for name in ("resolution", "layer", "use_rep")}
    if not should_cluster and any(value is not None for value in cluster_options.values()):
        raise click.UsageError("--resolution, --layer and --use-rep require --cluster.")
    options["recipe"] = options["recipe"] and _options.parse_recipe(options["recipe"])
    runs_user_code = callable(options["recipe"]) or options["preprocess"] is not None
    with open_analysis(input_path, output_path, in_memory=runs_user_code, **_pop_file_options(options)) as analysis:
        has_default_graph = accepts_graph and key == "leiden" and "connectivities" in analysis.adata.obsp
        if should_cluster:
            from ._clustering import ClusteringOptions, ensure_clustering

            cluster_options |= {name: options[name] for name in ("batch_key", "preprocess")}
            recipe = ensure_clustering(analysis.adata, key, ClusteringOptions(**cluster_options), options["n_jobs"])
            options["recipe"] = options["recipe"] or recipe
        elif key not in analysis.adata.obs and not (options["recipe"] or has_default_graph):
            raise KeyError(
                f"--key {key!r} is not a column of obs. Pass --cluster, or one of {format_names(analysis.adata.obs)}."
            )
        yield analysis
