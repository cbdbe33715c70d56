"""The flavors: each is a named pair of an ensemble strategy and a value model, with its default parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _validation
from .config import ImputationConfig, Solver
from .ensemble import EnsembleStrategy
from .pooled_ensemble import PooledEnsemble
from .pooled_values import PooledModel
from .published_ensemble import BioconductorEnsemble, PaperEnsemble
from .value_model import ValueModel
from .votes import ConsensusVote

MAX_CLUSTERS = 500
# The values in the authors' code.
DEFAULT_VARIANCE_LIMITS = 0.002, 0.0008
MAX_CELLS_FOR_MORE_STARTS = 2000


@dataclass(frozen=True, kw_only=True)
class Flavor:
    """A method, and the values of the arguments that the user omits."""

    ensemble_strategy: EnsembleStrategy
    value_model: ValueModel
    # Incremented when the flavor computes other values, so that no stored result is repeated with another model.
    model_version: int
    metric: str
    threshold: float
    solver: Solver
    # The starts of each k-means up to MAX_CELLS_FOR_MORE_STARTS cells, and above.
    start_counts: tuple[int, int]
    # The total to which counts are scaled before the logarithm. None is the median cell's total.
    target_sum: float | None
    max_exact_cells: int
    excludes_nearly_empty_cells: bool = False


FLAVORS = {
    "pooled": Flavor(
        ensemble_strategy=PooledEnsemble(),
        value_model=PooledModel(),
        model_version=2,
        metric="pearson",
        threshold=0.5,
        solver="mean",
        start_counts=(1, 1),
        target_sum=None,
        max_exact_cells=500,
        excludes_nearly_empty_cells=True,
    ),
    "paper": Flavor(
        ensemble_strategy=PaperEnsemble(),
        value_model=ConsensusVote(),
        model_version=1,
        metric="spearman",
        threshold=0.65,
        solver="linear",
        start_counts=(1000, 50),
        target_sum=1e6,
        max_exact_cells=2000,
    ),
    "bioconductor": Flavor(
        ensemble_strategy=BioconductorEnsemble(),
        value_model=ConsensusVote(),
        model_version=1,
        metric="spearman",
        threshold=0.75,
        solver="mean",
        start_counts=(1000, 50),
        target_sum=1e6,
        max_exact_cells=2000,
    ),
}


def create_config(
    cell_count: int,
    *,
    flavor: str,
    n_clusters: int | None,
    metric: Any,
    threshold: float | None,
    solver: Solver | None,
    n_starts: int | None,
    variance_limits: Any,
    exact: bool | None,
    rng: _validation.Seed,
) -> ImputationConfig:
    """Validate the arguments of `pp.ccimpute`, and replace None by the flavor's defaults."""
    defaults = FLAVORS[_validation.validate_choice("flavor", flavor, FLAVORS)]
    if n_clusters is not None:
        n_clusters = _validation.validate_integer(
            "n_clusters", n_clusters, minimum=1, maximum=min(cell_count, MAX_CLUSTERS)
        )
    if n_starts is None:
        n_starts = defaults.start_counts[cell_count > MAX_CELLS_FOR_MORE_STARTS]
    limits = tuple(
        _validation.validate_positive("variance_limits", limit, maximum=1)
        for limit in np.ravel(DEFAULT_VARIANCE_LIMITS if variance_limits is None else variance_limits)
    )
    if len(limits) != 2 or limits[0] < limits[1]:
        raise ValueError(f"variance_limits={variance_limits!r} is invalid. Pass two fractions, the larger first.")
    return ImputationConfig(
        flavor=flavor,
        n_clusters=n_clusters,
        metric=_validation.validate_choice(
            "metric", defaults.metric if metric is None else metric, ["spearman", "pearson"]
        ),
        threshold=_validation.validate_fraction("threshold", defaults.threshold if threshold is None else threshold),
        solver=_validation.validate_choice("solver", defaults.solver if solver is None else solver, ["linear", "mean"]),
        n_starts=_validation.validate_integer("n_starts", n_starts, minimum=1),
        variance_limits=limits,
        exact=cell_count <= defaults.max_exact_cells if exact is None else bool(exact),
        rng=_validation.resolve_seed(rng),
    )
