"""The entry point, which converts exceptions and termination signals to one-line error messages."""

from typing import Any

import click

from ._analysis_commands import audit, consensus, impute, stability, sweep
from ._errors import format_error
from ._export_commands import export_cellxgene, report
from ._run_commands import demo, run
from ._signals import handle_termination_signals


class _ErrorReportingGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with handle_termination_signals() as signal_state:
            try:
                return super().invoke(ctx)
            except click.ClickException, click.Abort, click.exceptions.Exit:
                raise
            except (Exception, KeyboardInterrupt) as error:
                signal_state.is_interruptible = False
                if ctx.params["debug"]:
                    raise
                # A library can convert the signal's exception to another type, so the signal takes precedence.
                outcome = (
                    "Repeat the command to resume." if ctx.invoked_subcommand == "run" else "OUT was not modified."
                )
                cause = signal_state.received and f"Interrupted by {signal_state.received.name}. {outcome}"
                raise click.ClickException(cause or format_error(error)) from error


@click.group(
    cls=_ErrorReportingGroup,
    commands=[run, demo, impute, audit, stability, sweep, consensus, report, export_cellxgene],
    context_settings={"show_default": True, "help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="cellaccord")
@click.option("--debug", is_flag=True, help="Show tracebacks.")
def main(debug: bool) -> None:
    """Impute dropouts and score cluster stability in h5ad files and zarr stores."""
