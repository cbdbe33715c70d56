"""The entire method: from a matrix to its consensus and a function that imputes any of its rows."""

from typing import NamedTuple

import numpy as np

from .._arrays.normalization import Scale, ScaleName
from .._arrays.statistics import MatrixStatistics
from .._execution.cache import CheckpointFile, DirectoryPath
from .block_imputer import BlockImputer
from .consensus import Consensus
from .ensemble import Ensemble
from .flavors import FLAVORS
from .problem import ImputationProblem

# The largest number of calls of `ImputationProblem.report_step`.
STEP_COUNT = 5


class Imputation(NamedTuple):
    """The result, except the imputed matrix itself."""

    ensemble: Ensemble
    consensus: Consensus
    impute_block: BlockImputer
    imputed_counts: np.ndarray


def create_scale(flavor: str, scale_name: ScaleName, statistics: MatrixStatistics) -> tuple[Scale, float | None]:
    """Return the map to the working scale, and the total that it scales each cell to, if any."""
    if scale_name == "log":
        return Scale(), None
    target_sum = FLAVORS[flavor].target_sum or statistics.median_total
    return Scale.from_totals(statistics.totals, target_sum), target_sum


def fit_imputation(
    problem: ImputationProblem, dtype: np.dtype, labels: np.ndarray | None, checkpoint: DirectoryPath | None = None
) -> Imputation:
    """Fit the flavor's value model to the consensus of `labels`, or for None of the flavor's own ensemble."""
    flavor = FLAVORS[problem.config.flavor]
    if flavor.excludes_nearly_empty_cells:
        problem = problem.select_cells(~problem.statistics.is_nearly_empty)
    ensemble = _build_ensemble(problem, checkpoint) if labels is None else Ensemble(labels, int(labels.max()) + 1, [])
    shared_labels = np.where(problem.statistics.observed_counts[:, None] > 0, ensemble.labels, -1)
    # In the consensus, no two batches share a cluster.
    batch_offsets = problem.batches[:, None].astype(np.int64) * (int(ensemble.labels.max()) + 1)
    labels = np.where(shared_labels < 0, -1, shared_labels + batch_offsets)
    labels = labels.astype(np.int16 if labels.max() < 2**15 else np.int32)
    consensus = Consensus.from_labels(labels, problem.config.threshold)
    problem.report_step()
    fitted = flavor.value_model.fit_values(problem, shared_labels, consensus, dtype)
    problem.report_step()
    return Imputation(ensemble._replace(labels=labels), consensus, *fitted)


def _build_ensemble(problem: ImputationProblem, checkpoint: DirectoryPath | None) -> Ensemble:
    cache_key = (
        problem.statistics,
        problem.gene_statistics,
        problem.scale,
        problem.gene_mask,
        problem.batches,
        problem.config,
        problem.rows.device,
        FLAVORS[problem.config.flavor].model_version,
    )
    problem.report_step()
    file = None if checkpoint is None else CheckpointFile(checkpoint, cache_key)
    if file is not None and (arrays := file.load()) is not None:
        return Ensemble(arrays[0], int(arrays[1]), arrays[2].tolist())
    ensemble = FLAVORS[problem.config.flavor].ensemble_strategy.build_ensemble(problem)
    if file is not None:
        file.save(ensemble)
    problem.report_step()
    return ensemble
