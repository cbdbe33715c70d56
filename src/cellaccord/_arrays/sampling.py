"""Random permutations."""

import numpy as np


def permute_indices(count: int, seed: int, stream_index: int = 0) -> np.ndarray:
    """Return a permutation of range(count) that is independent of `default_rng(seed)`.

    Data is often shuffled or simulated with that generator, and a sample from the same stream would be correlated
    with its groups.
    """
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0xCE11, stream_index))).permutation(count)
