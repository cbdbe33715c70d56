"""Gene weights of the default flavor: the variance that a gene has in excess of genes with a similar mean."""

import numpy as np

from .._arrays.statistics import GeneStatistics

MIN_DETECTING_CELLS = 3
# The variance trend is interpolated between the medians of bins of genes with similar means.
MAX_TREND_BINS, MIN_GENES_PER_BIN = 30, 60
# Added to each variance, as a fraction of the typical variance, so that rarely detected genes have bounded weights.
VARIANCE_OFFSET = 0.1
# The genes with the most excess variance keep a positive weight, so that small gene panels are used completely.
MIN_WEIGHTED_GENES, MIN_EXCESS = 500, 0.1


def compute_excess_variance_weights(statistics: GeneStatistics, gene_mask: np.ndarray) -> np.ndarray:
    """Return each gene's relative excess variance divided by its variance; 0 for genes outside `gene_mask`."""
    means, variances = statistics.means, statistics.variances
    weights = np.zeros(len(means))
    genes = np.flatnonzero(gene_mask & (variances > 0) & (statistics.detection_counts >= MIN_DETECTING_CELLS))
    if not len(genes):
        return weights
    log_means, log_variances = np.log(means[genes]), np.log(variances[genes])
    bin_count = int(np.clip(len(genes) // MIN_GENES_PER_BIN, 1, MAX_TREND_BINS))
    bins = np.array_split(np.argsort(log_means, kind="stable"), bin_count)
    bin_means, bin_variances = ([np.median(values[bin_]) for bin_ in bins] for values in (log_means, log_variances))
    excess = np.expm1(log_variances - np.interp(log_means, bin_means, bin_variances))
    minimum = np.zeros(len(genes))
    minimum[np.argsort(-excess, kind="stable")[:MIN_WEIGHTED_GENES]] = MIN_EXCESS
    offset = VARIANCE_OFFSET * np.average(variances[genes], weights=means[genes])
    weights[genes] = np.maximum(excess, minimum) / (variances[genes] + offset)
    return weights
