"""Simulated droplet counts at atlas scale."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.sparse as sp

GENE_COUNT, BLOCK_SIZE = 20_000, 5000
# Each type's molecules are drawn from a sample of this many.
POOL_SIZE = 2**19
DROPLETS = {"depth": 2600, "depth_spread": 0.4, "de_strength": 0.8, "dropout_midpoint": None}
# The options of the simulation, and n_clusters.
POPULATIONS = {
    "12 types": ({"shares": range(1, 13)}, None),
    "continuum, k = 12": ({"shares": [1] * 6, "continuous": True}, 12),
    "50 types, k = 50": ({"shares": range(20, 70)}, 50),
    "continuum, k = 50": ({"shares": [1] * 6, "continuous": True}, 50),
}


def generate_droplet_blocks(cell_count, options, seed=0):
    """Yield counts of about 1,500 genes per cell. Sampling single molecules is fast for sparse data."""
    import cellaccord as ca

    model = ca.datasets.simulate(1000, GENE_COUNT, shares=options["shares"], rng=seed, **DROPLETS)
    profiles = (np.ravel(model.X.mean(axis=0)) + 1e-4) * np.exp(model.varm["log_fold_change"].T)
    rng = np.random.default_rng(seed + 1)
    pools = np.array([rng.choice(GENE_COUNT, POOL_SIZE, p=row / row.sum()) for row in profiles.astype(float)], np.int32)
    fractions = np.array(options["shares"]) / sum(options["shares"])

    def simulate_block(rng):
        depths = (DROPLETS["depth"] * rng.lognormal(0, DROPLETS["depth_spread"], BLOCK_SIZE)).astype(int)
        if options.get("continuous"):
            type_weights = rng.dirichlet(2 * fractions, BLOCK_SIZE)
        else:
            type_weights = rng.multinomial(1, fractions, BLOCK_SIZE)
        types = np.repeat(np.tile(np.arange(len(pools)), BLOCK_SIZE), rng.multinomial(depths, type_weights).ravel())
        genes = pools.ravel()[types * POOL_SIZE + rng.integers(POOL_SIZE, size=len(types))]
        keys = np.sort(np.repeat(np.arange(BLOCK_SIZE, dtype=np.int32) * GENE_COUNT, depths) + genes)
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        counts = np.diff(starts, append=len(keys)).astype(np.float32)
        indptr = np.searchsorted(keys[starts], np.arange(BLOCK_SIZE + 1) * GENE_COUNT)
        return sp.csr_matrix((counts, keys[starts] % GENE_COUNT, indptr), shape=(BLOCK_SIZE, GENE_COUNT))

    with ThreadPoolExecutor(os.cpu_count()) as executor:
        yield from executor.map(simulate_block, rng.spawn(cell_count // BLOCK_SIZE), buffersize=os.cpu_count())
