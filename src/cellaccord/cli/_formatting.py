"""Text formats that the commands and the report share."""

from collections.abc import Iterable
from math import floor, isnan

MAX_LISTED_NAMES = 30


def format_jaccard(value: float) -> str:
    """Round down to 3 decimals, so that a value below a threshold is never displayed as that threshold."""
    return "" if isnan(value) else f"{floor(value * 1000 + 1e-9) / 1000:.3f}"


def format_names(names: Iterable[object]) -> str:
    """List the first names for an error message."""
    return ", ".join(map(repr, list(names)[:MAX_LISTED_NAMES])) or "none"


def format_count(count: int, noun: str) -> str:
    """Return "1 cluster" or "2,000 clusters"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
