"""The HTML report. Like the commands, it calls only the public API."""

from ._page import write_report

__all__ = ["write_report"]
