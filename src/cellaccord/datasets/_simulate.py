"""Simulated counts with known groups and known dropouts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from scipy.special import expit

from .. import _validation

ENTRIES_PER_BLOCK = 4_000_000


def simulate(
    n_cells: int = 1000,
    n_genes: int = 2000,
    *,
    shares: Sequence[float] = (0.3, 0.2, 0.35, 0.15),
    depth: float | None = None,
    depth_spread: float = 0.2,
    de_share: float = 0.1,
    de_strength: float = 0.5,
    dropout_midpoint: float | None = 1.0,
    continuous: bool = False,
    rng: _validation.Seed = 0,
) -> AnnData:
    """Simulate counts after the Splat model (Zappia et al. 2017, doi:10.1186/s13059-017-1305-0).

    Genes have gamma-distributed means, groups multiply some of them, counts are gamma-Poisson, and a count
    is lost with a probability that falls as its mean rises.

    Parameters
    ----------
    n_cells, n_genes
        Shape of the result.
    shares
        Relative sizes of the groups. One value gives a homogeneous population.
    depth
        Median counts per cell before dropout; by default 3 per gene. About 0.15 per gene resembles droplets.
    depth_spread
        Standard deviation of a cell's log depth.
    de_share, de_strength
        Fraction of genes that each group changes, and the typical natural-log fold change.
    dropout_midpoint
        The mean count at which half of the counts are lost. None for no dropout.
    continuous
        Make each cell a random mixture of all groups, labeled by its largest component.
    rng
        Seed or generator.

    Returns
    -------
    Observed counts in ``X``, the counts that were lost in ``layers["dropouts"]`` (both sparse), the true
    groups in ``obs["group"]`` and their log fold changes in ``varm["log_fold_change"]``.

    Examples
    --------
    >>> import cellaccord as ca
    >>> ca.datasets.simulate(100, 50, shares=(3, 1)).obs["group"].value_counts().tolist()
    [75, 25]
    """
    n_cells = _validation.validate_integer("n_cells", n_cells, minimum=1)
    n_genes = _validation.validate_integer("n_genes", n_genes, minimum=1)
    cumulative_sizes = np.cumsum([_validation.validate_positive("shares", size) for size in shares] or [1.0])
    depth = 3.0 * n_genes if depth is None else _validation.validate_positive("depth", depth)
    generator = np.random.default_rng(_validation.resolve_seed(rng))

    group_count = len(cumulative_sizes)
    groups = generator.permutation(
        np.searchsorted(cumulative_sizes / cumulative_sizes[-1], (np.arange(n_cells) + 0.5) / n_cells)
    )
    mixture_weights = (
        generator.dirichlet(np.diff(cumulative_sizes, prepend=0) / cumulative_sizes[-1] * 2, n_cells)
        if continuous
        else None
    )
    if mixture_weights is not None:
        groups = mixture_weights.argmax(axis=1)
    is_differential = generator.random((group_count, n_genes)) < de_share
    signs = generator.choice([-1.0, 1.0], is_differential.shape)
    log_fold_change = is_differential * signs * generator.gamma(2, de_strength / 2, is_differential.shape)
    baseline = generator.gamma(0.6, 1, n_genes) * np.where(generator.random(n_genes) < 0.03, 15, 1)
    profiles = baseline * np.exp(log_fold_change)
    profiles /= profiles.sum(axis=1, keepdims=True)
    depths = depth * np.exp(depth_spread * generator.standard_normal(n_cells))

    observed_blocks, dropout_blocks = [], []
    for cells in np.array_split(np.arange(n_cells), -(-n_cells * n_genes // ENTRIES_PER_BLOCK)):
        means = (profiles[groups[cells]] if mixture_weights is None else mixture_weights[cells] @ profiles) * depths[
            cells, None
        ]
        counts = sp.csr_matrix(generator.negative_binomial(5, 5 / (5 + means)), dtype=np.float32)
        dropouts = counts.copy()
        dropout_probabilities = (
            0.0 if dropout_midpoint is None else expit(-np.log(means[counts.nonzero()] / dropout_midpoint))
        )
        dropouts.data *= generator.random(counts.nnz) < dropout_probabilities
        dropouts.eliminate_zeros()
        observed_blocks.append(counts - dropouts)
        dropout_blocks.append(dropouts)

    names = [f"group{group}" for group in range(group_count)]
    return AnnData(
        sp.vstack(observed_blocks, format="csr"),
        obs=pd.DataFrame(
            {"group": pd.Categorical.from_codes(groups, names)}, index=[f"cell{cell}" for cell in range(n_cells)]
        ),
        var=pd.DataFrame(index=[f"gene{gene}" for gene in range(n_genes)]),
        layers={"dropouts": sp.vstack(dropout_blocks, format="csr")},
        varm={"log_fold_change": log_fold_change.T.astype(np.float32)},
    )
