"""The commands that run the whole analysis: run and demo."""

import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

import cellaccord as ca

from . import _options
from ._atomic_output import create_output
from ._console import LoggingCommand, Summary, print_summary
from ._errors import format_error
from ._signals import enable_interrupts

SUMMARY_TABLE_NAME = "summary.csv"
SUMMARY_TABLE_HEADER = "\ufeffname,status,".encode()
DEMO_RUN_COUNT = 20


@click.command(cls=LoggingCommand)
@click.argument("input_paths", metavar="IN...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out",
    "output_directory",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Output directory. Several inputs get one subdirectory each.",
)
@click.option("--key", help="The obs column of the clustering.  [default: a stored Leiden clustering, else a new one]")
@click.option("--layer", help="The layer of counts or log values.  [default: X, or if that is scaled, counts or .raw]")
@_options.add_pipeline_options
@_options.add_engine_option
@click.option("--n-runs", type=click.IntRange(2), default=50, help="Number of subsets, and of seeds in the control.")
@_options.add_progress_option
@_options.add_common_options
def run(input_paths: Sequence[Path], output_directory: Path, as_json: bool, **options: Any) -> None:
    """Analyze counts or an analyzed file, and write a report, tables and a file for cellxgene.

    A stored clustering and embedding are kept, and missing ones are computed. The command scores stability, finds
    consensus clusters, imputes and audits. After an interruption, the same command resumes.
    """
    from ._workflow import run_workflow

    names = _assign_names(input_paths)
    if len(input_paths) == 1:
        print_summary(run_workflow(input_paths[0], output_directory, names[0], options), as_json=as_json)
        return
    table_path = output_directory / SUMMARY_TABLE_NAME
    is_own_table = table_path.is_file() and table_path.read_bytes().startswith(SUMMARY_TABLE_HEADER)
    if table_path.exists() and not (is_own_table or options["overwrite"]):
        raise FileExistsError(f"{table_path} exists. Pass --overwrite to replace it.")
    rows = [
        _run_one_input(path, output_directory / name, options) for path, name in zip(input_paths, names, strict=True)
    ]
    print_summary(_write_summary_table(rows, table_path), as_json=as_json)
    if failed_names := [row["name"] for row in rows if row["error"]]:
        raise click.ClickException(f"{len(failed_names)} of {len(rows)} inputs failed: {', '.join(failed_names)}.")


def _assign_names(paths: Sequence[Path]) -> list[str]:
    """Name each input by its stem, prefixed with as many parent directories as distinguish it from the others."""
    paths = [path.absolute() if path.name not in ("", "..") else path.resolve() for path in paths]
    if duplicates := [path for path, count in Counter(path.resolve() for path in paths).items() if count > 1]:
        raise click.UsageError(f"IN={duplicates[0]} is listed more than once.")
    parts = [
        [*path.parent.parts[1:], path.stem if path.suffix.startswith((".h5", ".zarr")) else path.name] for path in paths
    ]
    for depth in range(1, max(map(len, parts)) + 1):
        names = ["_".join(path_parts[-depth:]) for path_parts in parts]
        if len({name.casefold() for name in names}) == len(names):
            return names
    return [f"{path_parts[-1]}_{number}" for number, path_parts in enumerate(parts, 1)]


def _run_one_input(input_path: Path, output_directory: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the row of the summary table. An error is reported in it, so that the other inputs are still analyzed."""
    from ._workflow import run_workflow

    click.echo(f"Analyzing {input_path}.", err=True)
    overview, message = {}, None
    try:
        overview = run_workflow(input_path, output_directory, output_directory.name, options).fields["overview"]
    except Exception as error:
        if click.get_current_context().find_root().params["debug"]:
            raise
        message = format_error(error)
    enable_interrupts()
    if message:
        click.echo(f"Error in {input_path}: {message}", err=True)
    status = "failed" if message else "complete"
    return {"name": output_directory.name, "status": status, **overview, "input": str(input_path), "error": message}


def _write_summary_table(rows: Sequence[Mapping[str, Any]], path: Path) -> Summary:
    import pandas as pd

    from ._tables import write_table

    longest_row = max(rows, key=len)
    table = pd.DataFrame(rows, columns=list(longest_row)).convert_dtypes()
    path.parent.mkdir(parents=True, exist_ok=True)
    with create_output(path, overwrite=True) as temporary_path:
        write_table(table, temporary_path)
    printed_table = table.drop(columns=["input", "error"]).round(3).astype(object).fillna("").to_string(index=False)
    return Summary([printed_table, f"Wrote {path}."], {"inputs": list(rows), "folder": str(path.parent)})


@click.command(cls=LoggingCommand)
@click.option(
    "--out",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    default="cellaccord-demo",
    help="Output directory.",
)
@_options.add_output_options
@click.pass_context
def demo(context: click.Context, **options: Any) -> None:
    """Run `cellaccord run` on the 700 PBMCs that ship with scanpy."""
    with tempfile.TemporaryDirectory() as directory:
        ca.datasets.pbmc().write_h5ad(input_path := Path(directory, "pbmc.h5ad"))
        context.invoke(run, input_paths=[input_path], n_runs=DEMO_RUN_COUNT, **options)
