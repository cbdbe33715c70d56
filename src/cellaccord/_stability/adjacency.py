"""Which clusters are adjacent in a neighbor graph, and which of their cells are in contact."""

import numpy as np
import scipy.sparse as sp

# Two clusters are adjacent if their edges have more than this fraction of the smaller one's total edge weight.
MIN_CONNECTIVITY = 0.005


def create_indicator(codes: np.ndarray, cluster_count: int) -> sp.csr_array:
    """Return the one-hot matrix, cells x clusters. The row of a cell with the code -1 is empty."""
    rows = np.flatnonzero(codes >= 0)
    return sp.csr_array((np.ones(len(rows)), (rows, codes[rows])), shape=(len(codes), cluster_count))


def sum_edge_weights(graph: sp.csr_array, codes: np.ndarray) -> np.ndarray:
    """Return the total weight of the edges within and between clusters, clusters x clusters."""
    indicator = create_indicator(codes, codes.max() + 1)
    weights = (indicator.T @ graph @ indicator).toarray()
    return (weights + weights.T) / 2


def compute_connectivity(edge_weights: np.ndarray) -> np.ndarray:
    """Return the weight between two clusters as a fraction of the smaller one's total weight."""
    totals = np.maximum(edge_weights.sum(axis=1), 1e-30)
    return edge_weights / np.minimum.outer(totals, totals)


def find_adjacent_pairs(connectivity: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Return pairs x 2 codes: the adjacent clusters, and a spanning tree so that an isolated cluster has a pair."""
    from scipy.sparse.csgraph import minimum_spanning_tree
    from scipy.spatial.distance import cdist

    distances = cdist(centroids, centroids)
    costs = np.where(connectivity > 0, 2 - connectivity, 3 + distances / max(distances.max(), 1e-30))
    is_in_tree = minimum_spanning_tree(np.triu(costs, 1)).toarray() > 0
    return np.argwhere(np.triu((connectivity > MIN_CONNECTIVITY) | is_in_tree | is_in_tree.T, 1))


def compute_contact_weights(graph: sp.csr_array, cell_indices: np.ndarray, other_indices: np.ndarray) -> np.ndarray:
    """Return, for each of `cell_indices`, the weight of its paths to `other_indices` through one of `cell_indices`."""
    rows, is_other, first_weights = graph[cell_indices], np.zeros(graph.shape[0]), np.zeros(graph.shape[0])
    is_other[other_indices] = 1
    first_weights[cell_indices] = rows @ is_other
    return rows @ first_weights
