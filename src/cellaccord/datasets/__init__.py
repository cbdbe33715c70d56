"""Data to try the package on, with no download."""

from ._pbmc import pbmc
from ._simulate import simulate

__all__ = ["pbmc", "simulate"]
