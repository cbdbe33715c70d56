"""Scores on plain label arrays."""

from ._balanced import balanced_score

__all__ = ["balanced_score"]
