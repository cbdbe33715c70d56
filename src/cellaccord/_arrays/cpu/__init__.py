"""The `Backend` of numba kernels."""

from numpy import copyto as copy_array

from ..blocks import LocalRows as create_rows
from .filling import fill_rows
from .logarithms import compute_logarithms
from .moments import sum_gene_moments, sum_group_moments, sum_rows
from .neighbors import find_nearest_centroids, search_neighbors
from .projections import project_rows, project_transposed
from .ranks import standardize_rows
from .selection import repeat_row_values, select_genes

__all__ = [
    "compute_logarithms",
    "copy_array",
    "create_rows",
    "fill_rows",
    "find_nearest_centroids",
    "project_rows",
    "project_transposed",
    "repeat_row_values",
    "search_neighbors",
    "select_genes",
    "standardize_rows",
    "sum_gene_moments",
    "sum_group_moments",
    "sum_rows",
]
