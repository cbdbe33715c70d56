"""Sampling of cells, and scores from contingency tables."""
