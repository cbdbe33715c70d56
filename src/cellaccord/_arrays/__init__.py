"""Row blocks in memory, on disk and on Dask, normalization and PCA."""
