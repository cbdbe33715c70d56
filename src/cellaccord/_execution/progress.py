"""The progress bar and the logger."""

import sys

from scverse_misc.logging import get_logger
from tqdm import tqdm

logger = get_logger("cellaccord", timed=True)


def create_progress_bar(label: str, total: int, unit: str, *, enabled: bool) -> tqdm:
    """Return a bar on stderr. It is displayed after one second, and only in a terminal or a notebook."""
    is_interactive = sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")
    return tqdm(desc=label, total=total, unit=unit, disable=not (enabled and is_interactive), delay=1, leave=False)
