"""How sequencing depth changes the detection rate of a gene and its non-zero values."""

import numpy as np

DEPTH_GRID = np.geomspace(0.005, 50, 60)
MIN_FILL_FRACTION, MAX_FILL_FRACTION = 0.3, 0.84


def scale_detection_rates(rates: np.ndarray, log_depth_ratios: np.ndarray) -> np.ndarray:
    """Return the detection rates under Poisson sampling at exp(`log_depth_ratios`) times the depth."""
    return 1 - (1 - rates) ** np.exp(log_depth_ratios)


def estimate_log_depths(detected_gene_counts: np.ndarray, gene_detection_rates: np.ndarray) -> np.ndarray:
    """Return the log depths, relative to the data set, at which cells detect `detected_gene_counts` genes."""
    rates, multiplicities = np.unique(np.minimum(gene_detection_rates, 0.999), return_counts=True)
    expected_counts = scale_detection_rates(rates, np.log(DEPTH_GRID)[:, None]) @ multiplicities
    return np.log(np.interp(detected_gene_counts, expected_counts, DEPTH_GRID))


def estimate_fill_fraction(
    detected_gene_counts: np.ndarray,
    cell_totals: np.ndarray,
    groups: np.ndarray,
    gene_detection_rates: np.ndarray,
    gene_means: np.ndarray,
) -> float:
    """Return the fraction of a gene's non-zero mean at which filled zeros leave no trend with depth.

    After normalization, shallow cells have more zeros but larger non-zero values, so filling the whole non-zero mean
    would raise them above deep cells. The neutral value is the slope of a cell's total on its number of detected
    genes within groups. It is divided by the non-zero mean of the genes whose detection changes with depth.
    """
    residuals = detected_gene_counts - (np.bincount(groups, detected_gene_counts) / np.bincount(groups))[groups]
    is_variable = (gene_detection_rates > 0) & (gene_detection_rates < 1)
    if residuals @ residuals < 1e-9 or not is_variable.any():
        return MAX_FILL_FRACTION
    rates = gene_detection_rates[is_variable]
    nonzero_mean = np.average(gene_means[is_variable] / rates, weights=-(1 - rates) * np.log1p(-rates))
    slope = residuals @ cell_totals / (residuals @ residuals)
    return float(np.clip(slope / nonzero_mean, MIN_FILL_FRACTION, MAX_FILL_FRACTION))
