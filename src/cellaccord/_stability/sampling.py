"""The cells and seeds of each run."""

import numpy as np

from .._arrays.sampling import permute_indices


def sample_cells(strata: np.ndarray, fraction: float, seed: int, run_index: int) -> np.ndarray:
    """Return ascending indices of `fraction` of each stratum, with at least one cell per stratum.

    They depend only on `seed` and `run_index`, and a smaller fraction gives a subset of a larger one.
    """
    permutation = permute_indices(len(strata), seed, run_index)
    sizes = np.bincount(strata)
    sample_sizes = np.maximum(np.rint(fraction * sizes), 1)
    stratum_order = permutation[np.argsort(strata[permutation], kind="stable")]
    is_sampled = np.zeros(len(strata), bool)
    is_sampled[stratum_order] = np.arange(len(strata)) < np.repeat(np.cumsum(sizes) - sizes + sample_sizes, sizes)
    return np.flatnonzero(is_sampled)


def exclude_group(groups: np.ndarray, group_index: int) -> np.ndarray:
    """Return the ascending indices of all cells outside one group."""
    return np.flatnonzero(groups != group_index)


def generate_seeds(seed: int, run_count: int) -> list[int]:
    """Return the clusterer's seed for each run of the seed control."""
    return [int(np.random.default_rng([seed, run_index]).integers(2**31)) for run_index in range(run_count)]
