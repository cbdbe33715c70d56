"""The commands that write results for viewing: report and export-cellxgene."""

from pathlib import Path
from typing import Any

import click

import cellaccord as ca

from . import _options
from ._atomic_output import create_output, detect_modification
from ._console import LoggingCommand, Summary, print_summary


@click.command(cls=LoggingCommand)
@_options.add_path_arguments
@click.option("--key", "keys", multiple=True, help="A clustering column or a result. Repeatable.  [default: all]")
@click.option(
    "--groupby", multiple=True, metavar="COLUMN", help="Donors or conditions. Repeatable.  [default: by column name]"
)
@click.option("--title", help="Heading of the page.  [default: the name of IN]")
@_options.add_output_options
def report(input_path: Path, output_path: Path, overwrite: bool, as_json: bool, **options: Any) -> None:
    """Write a self-contained HTML report of the results stored in IN."""
    if output_path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"OUT={output_path} has the suffix {output_path.suffix!r}; expected '.html' or '.htm'.")
    options = {"title": input_path.name} | {name: value for name, value in options.items() if value}
    with create_output(output_path, input_path, overwrite=overwrite) as temporary_path:
        from . import _reading

        with detect_modification(input_path, "IN"), _reading.open_anndata(input_path) as adata:
            ca.write_report(adata, temporary_path, **options)
    print_summary(Summary([f"Wrote {output_path}."], {"report": str(output_path)}), as_json=as_json)


@click.command("export-cellxgene", cls=LoggingCommand)
@_options.add_path_arguments
@click.option("--layer", help="The layer to show, or X.  [default: ccimpute if it exists, else X]")
@click.option(
    "--bookkeeping/--no-bookkeeping",
    default=True,
    help="Keep all columns of the stability results, or only the score, the Jaccard index and the verdict.",
)
@_options.add_output_options
def export_cellxgene(
    input_path: Path, output_path: Path, layer: str | None, bookkeeping: bool, overwrite: bool, as_json: bool
) -> None:
    """Write a file that cellxgene can serve, with a layer in X."""
    with create_output(output_path, input_path, overwrite=overwrite, allow_store=True) as temporary_path:
        from . import _exporting, _reading

        with detect_modification(input_path, "IN"), _reading.open_anndata(input_path) as adata:
            layer = layer or ("ccimpute" if "ccimpute" in adata.layers else "X")
            exported = ca.get.for_cellxgene(
                adata, None if layer == "X" else layer, bookkeeping=bookkeeping, copy_matrices=False
            )
            _exporting.write_export(exported, temporary_path, template_path=input_path)
    lines = [f"Wrote {output_path}, with {'X unchanged' if layer == 'X' else f'the layer {layer!r} in X'}."]
    if f"{layer}_n_imputed" in adata.obs:
        lines.append(
            "Tests on imputed values are overconfident, so serve it with `cellxgene launch --disable-diffexp`."
        )
    print_summary(Summary(lines, {"file": str(output_path), "layer": layer}), as_json=as_json)
