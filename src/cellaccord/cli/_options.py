"""Arguments and options that several commands share, and the parsers of their values."""

import ast
import pkgutil
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

import cellaccord as ca

type Decorator = Callable[[Any], Any]


def compose_decorators(*decorators: Decorator) -> Decorator:
    """Combine `decorators`, preserving their order in `--help`."""
    return lambda command: reduce(lambda decorated, decorator: decorator(decorated), reversed(decorators), command)


def make_list_parser(item_type: type) -> Callable[[str], list[Any]]:
    """Return a parser of comma-separated values of `item_type`."""

    def parse_list(text: str) -> list[Any]:
        return [item_type(item) for item in text.split(",")]

    return parse_list


def import_function(qualified_name: str) -> Any:
    """Import `module:function`."""
    try:
        return pkgutil.resolve_name(qualified_name)
    except (ImportError, AttributeError) as error:
        raise ValueError(
            f"Cannot import {qualified_name!r}: {error}. Expected module:function, with the module on PYTHONPATH."
        ) from error


def parse_recipe(text: str) -> Any:
    """Parse the repr of a recipe, or `module:function`. The arguments must be literals; no code is evaluated."""
    if "(" not in text:
        return import_function(text)
    try:
        call: Any = ast.parse(text.strip().removeprefix("recipe=").removeprefix("ca.tl."), mode="eval").body
        recipe_class = {"LeidenRecipe": ca.tl.LeidenRecipe, "KMeansRecipe": ca.tl.KMeansRecipe}[call.func.id]
        keywords = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        return recipe_class(*map(ast.literal_eval, call.args), **keywords)
    except (SyntaxError, AttributeError, KeyError, TypeError) as error:
        raise ValueError(
            f"Cannot parse --recipe {text!r}. Expected a call such as 'LeidenRecipe(resolution=0.5)'."
        ) from error


add_path_arguments = compose_decorators(
    click.argument("input_path", metavar="IN", type=click.Path(path_type=Path)),
    click.argument("output_path", metavar="OUT", type=click.Path(path_type=Path)),
)
add_output_options = compose_decorators(
    click.option("--overwrite", is_flag=True, help="Replace an existing OUT that is not IN."),
    click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON."),
)
add_common_options = compose_decorators(
    click.option("--rng", "--seed", type=int, default=0, help="Random seed."),
    click.option("--n-jobs", type=int, help="Number of cores.  [default: all]"),
    add_output_options,
)
add_progress_option = click.option("--progress/--no-progress", default=True, help="Show progress on stderr.")
add_execution_options = compose_decorators(
    click.option("--key-added", help="Prefix of all output keys."),
    click.option("--scheduler", metavar="ADDRESS", help="Address of a Dask scheduler to compute on."),
    add_progress_option,
    add_common_options,
)
add_pipeline_options = compose_decorators(
    click.option("--resolution", type=float, help="Resolution of a new clustering.  [default: 1]"),
    click.option(
        "--use-rep", metavar="KEY", help="The obsm key of a new clustering.  [default: a stored Harmony, else the PCA]"
    ),
    click.option(
        "--batch-key",
        metavar="COLUMN",
        help="The obs column that Harmony integrates in a new clustering, or that a stored clustering used.",
    ),
    click.option(
        "--recipe",
        metavar="RECIPE",
        help="The repr of a recipe, such as 'LeidenRecipe(resolution=0.5)', or module:function.  [default: inferred]",
    ),
    click.option(
        "--graph", type=click.Choice(["rebuild", "restrict"]), default="rebuild", help="Graph of each subset."
    ),
    click.option(
        "--refit",
        type=click.Choice(["auto", "pca", "impute", "all", "none"], case_sensitive=False),
        default="auto",
        callback=lambda _context, _parameter, value: None if value == "none" else value,
        help="The first step to redo on each subset.",
    ),
)
add_clustering_options = compose_decorators(
    click.option("--key", default="leiden", help="The obs column of the clustering."),
    click.option("--cluster", is_flag=True, help="If that column is missing, compute a new Leiden clustering."),
    click.option("--layer", help="The layer of a new clustering.  [default: a stored embedding, else X]"),
    add_pipeline_options,
    click.option(
        "--preprocess",
        type=import_function,
        metavar="MODULE:FUNCTION",
        help="Function that preprocesses each subset, and with --cluster all cells.",
    ),
)
add_engine_option = click.option(
    "--engine",
    type=click.Choice(["library", "native"]),
    default="library",
    help="Run Leiden with the library that made the labels, or with the faster native kernel.",
)
add_stratify_option = click.option(
    "--stratify", metavar="COLUMN", help="Sample the same fraction of each group in this obs column."
)
