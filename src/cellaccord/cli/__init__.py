"""The command line. It calls only the public API, and imports it lazily so that `--help` loads no heavy library."""

from ._main import main

__all__ = ["main"]
