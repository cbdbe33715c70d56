"""Both methods as their definitions read, with N x N matrices and loops."""

import numpy as np
from scipy.stats import rankdata


def compute_weighted_ranks(values, weights):
    ranks = np.empty(len(values))
    for value in np.unique(values):
        tied = values == value
        ranks[tied] = weights[values < value].sum() + (tied.sum() + 1) / 2 * weights[tied].mean()
    return ranks


def compute_correlation(x, ranking):
    weights = x.var(axis=0)
    if ranking == "weighted":
        x = np.array([compute_weighted_ranks(cell, weights) for cell in x])
    elif ranking == "plain":
        x = rankdata(x, axis=1)
    covariance = np.cov(x, aweights=weights)
    return covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))


def compute_distance_pca(distances):
    _, singular_values, loadings = np.linalg.svd((distances - distances.mean(axis=0)) / distances.std(axis=0))
    return loadings.T, singular_values**2 / np.sum(singular_values**2)


def count_agreements(labels, threshold):
    counts = np.sum(labels[:, None] == labels[None], axis=2)
    np.fill_diagonal(counts, 0)
    return np.where(counts / labels.shape[1] >= threshold, counts, 0)


def impute_matrix(x, labels, threshold, solver):
    counts = count_agreements(labels, threshold)
    weights = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    dropouts = (x == 0) & (counts @ np.where(x > 0, 1, -1) > 0)
    result = x.copy()
    for gene in range(x.shape[1]):
        cells = np.flatnonzero(dropouts[:, gene])
        known = weights[cells] @ x[:, gene]
        if solver == "mean":
            result[cells, gene] = known / (weights[cells] @ (x[:, gene] > 0))
        else:
            result[cells, gene] = np.linalg.solve(np.eye(len(cells)) - weights[np.ix_(cells, cells)], known)
    return result


def compute_score_components(reference, labels):
    components = np.full((2, len(reference)), np.nan)
    for cell in range(len(reference)):
        others = [other for other in range(len(reference)) if other != cell]
        together = [labels[other] == labels[cell] for other in others if reference[other] == reference[cell]]
        apart = [labels[other] != labels[cell] for other in others if reference[other] != reference[cell]]
        if together and apart:
            components[:, cell] = np.mean(together), np.mean(apart)
    return components
