"""Neighbor search and weighted neighbor graphs."""
