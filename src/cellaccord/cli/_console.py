"""Console output: log records and warnings on stderr, and the summary on stdout."""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Literal, NamedTuple

import click


class Summary(NamedTuple):
    """The result of a command as lines of text, and as the fields that `--json` prints."""

    lines: Sequence[str]
    fields: Mapping[str, Any]


class LoggingCommand(click.Command):
    """A command that configures logging after its arguments are parsed, so that `--help` does not import it."""

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command with log level INFO and, without `--debug`, one line per warning."""
        with configure_logging("info"), warnings.catch_warnings(), ExitStack() as stack:
            if not ctx.find_root().params["debug"]:
                stack.callback(setattr, warnings, "formatwarning", warnings.formatwarning)
                warnings.formatwarning = _format_warning
                for category in (FutureWarning, PendingDeprecationWarning):
                    warnings.simplefilter("ignore", category)
            return super().invoke(ctx)


@contextmanager
def configure_logging(verbosity: Literal["info", "warning"]) -> Iterator[None]:
    """Log records of at least the level `verbosity` as plain text until the block ends."""
    from scverse_misc.logging import config

    initial_settings = config.verbosity, config.rich
    config.verbosity, config.rich = verbosity, False
    try:
        yield
    finally:
        config.verbosity, config.rich = initial_settings


def _format_warning(message: object, *_args: object, **_kwargs: object) -> str:
    return f"Warning: {' '.join(str(message).split())}\n"


def print_summary(summary: Summary, *, as_json: bool) -> None:
    """Print the lines of `summary`, or its fields as one JSON object."""
    click.echo(format_json(summary.fields) if as_json else "\n".join(summary.lines))


def format_json(fields: Mapping[str, Any]) -> str:
    """Serialize `fields`. Unlike the standard encoder, pandas accepts NumPy types and writes NaN as null."""
    import pandas as pd

    return json.dumps(json.loads(pd.Series(dict(fields), dtype=object).to_json()))
