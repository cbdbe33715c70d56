"""How well a pipeline reproduces the reference clustering on all cells."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from .._cluster.leiden import LeidenClusterer
from .._stability.contingency import compare_labels
from .pipeline import Pipeline

# Small seeds are those that users pass, so one of them can reproduce the labels exactly.
OTHER_SEEDS = 0, 1, 2, 3, 4, 5, 6, 42
# Seeds that all find the same partition do not show how far below it another seed can end.
MIN_OBJECTIVE_TOLERANCE = 0.005


@dataclass(frozen=True)
class Agreement:
    """The stored outcome of a replay. The fields about seeds are NaN unless other seeds had to be tried.

    `modularity_difference` is NaN unless the native kernel was run instead of the library. It is then the modularity
    of the reference minus that of the kernel's labels.
    """

    exact: bool = False
    ari: float = np.nan
    ari_with_seeds: float = np.nan
    ari_between_seeds: float = np.nan
    modularity_difference: float = np.nan

    @classmethod
    def from_labels(cls, reference: np.ndarray, labels: np.ndarray) -> Self:
        """Compare the cells that have a reference label."""
        table = compare_labels(reference, labels)[1]
        return cls(bool(table.is_same_partition), table.compute_ari())


class SeedComparison(NamedTuple):
    """The comparison of the reference with the labels under several seeds."""

    agreement: Agreement
    # The reference is as similar to the seeds' labels as they are to each other, and has as many clusters.
    is_similar: bool
    # Its modularity is about as high as theirs. This is True for other clusterers than Leiden.
    is_optimal: bool
    exact_seed: int | None

    @property
    def is_within_noise(self) -> bool:
        """Whether the reference could be the pipeline's result under another seed."""
        return self.exact_seed is not None or (self.is_similar and self.is_optimal)


def compare_with_seeds(pipeline: Pipeline, data: Any, labels: np.ndarray, reference: np.ndarray) -> SeedComparison:
    """Cluster `data` with other seeds. `labels` are the result with the pipeline's own seed."""
    clusterer = pipeline.clusterer
    seeds = [seed for seed in OTHER_SEEDS if seed != clusterer.seed]
    runs = [labels, *pipeline.cluster_input(data, np.arange(len(labels)), [{"seed": seed} for seed in seeds])]
    between = [Agreement.from_labels(first, second).ari for first, second in combinations(runs, 2)]
    with_reference = [Agreement.from_labels(reference, run) for run in runs]
    aris = [agreement.ari for agreement in with_reference]
    counts = [len(np.unique(run[reference >= 0])) for run in runs]
    slack = int(max(counts) > min(counts))
    is_similar = (
        np.median(aris) >= min(between) - np.std(between)
        and min(counts) - slack <= reference.max() + 1 <= max(counts) + slack
    )
    is_optimal = True
    if isinstance(clusterer, LeidenClusterer) and reference.min() >= 0 and not pipeline.label_steps:
        objective, *objectives = (clusterer.compute_objective(data, run) for run in [reference, *runs])
        is_optimal = objective >= min(objectives) - max(2 * np.ptp(objectives), MIN_OBJECTIVE_TOLERANCE)
    exact_seed = next((seed for seed, each in zip(seeds, with_reference[1:], strict=True) if each.exact), None)
    agreement = Agreement(False, aris[0], float(np.mean(aris)), float(np.mean(between)))
    return SeedComparison(agreement, bool(is_similar), bool(is_optimal), exact_seed)
