"""Preprocessing: fill dropouts."""

from ._ccimpute import ccimpute

__all__ = ["ccimpute"]
