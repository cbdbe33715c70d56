"""Clustering algorithms behind one protocol. Each library is imported on first use."""
