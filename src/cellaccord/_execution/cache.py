"""Checkpoint files, from which an interrupted call resumes."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import joblib
import numpy as np

type DirectoryPath = str | PathLike[str]

get_library_version = cache(version)


class CheckpointFile:
    """The arrays of one computation. The file name is a hash of `cache_key` and the package version."""

    def __init__(self, directory: DirectoryPath, cache_key: Any) -> None:
        Path(directory).mkdir(parents=True, exist_ok=True)
        self.path = Path(directory) / f"{joblib.hash((get_library_version('cellaccord'), cache_key))}.npz"

    def load(self) -> list[np.ndarray] | None:
        """Return the arrays, or None if the file does not exist."""
        if not self.path.exists():
            return None
        with np.load(self.path) as arrays:
            return list(arrays.values())

    def save(self, arrays: Sequence[Any]) -> None:
        """Write the arrays atomically."""
        temporary_path = self.path.with_suffix(".part.npz")
        try:
            np.savez(temporary_path, *arrays)
            temporary_path.replace(self.path)
        finally:
            temporary_path.unlink(missing_ok=True)
