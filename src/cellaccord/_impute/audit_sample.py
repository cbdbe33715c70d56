"""The sample of cells on which an imputation is audited."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._arrays.blocks import convert_to_block
from .._arrays.normalization import Scale
from .._execution.threads import map_library_calls
from . import audit
from .marker_audit import Measure, measure_false_correlations, measure_markers

# The paper's measures need all distances between cells.
SEPARATION_SAMPLE_SIZE = 3000


@dataclass(frozen=True, eq=False)
class AuditSample:
    """The observed and imputed values on the working scale, and each cell's group or -1."""

    observed: sp.csr_matrix
    imputed: sp.csr_matrix
    codes: np.ndarray

    @classmethod
    def from_matrices(
        cls, observed: Any, imputed: Any, codes: np.ndarray, feature_mask: np.ndarray, target_sum: float | None
    ) -> Self:
        """Convert the rows of both matrices. Features outside `feature_mask` become empty."""
        blocks = [convert_to_block(matrix, 0).select_genes(feature_mask) for matrix in (observed, imputed)]
        totals = np.ravel(blocks[0].to_csr(len(feature_mask)).sum(axis=1))
        scale = Scale() if target_sum is None else Scale.from_totals(totals, target_sum)
        logged_observed, logged_imputed = (scale.apply_log(block).to_csr(len(feature_mask)) for block in blocks)
        return cls(logged_observed, logged_imputed, codes)

    def measure_reimputation(
        self, impute: audit.Imputer, hidden_fraction: float, rng: np.random.Generator, thread_count: int
    ) -> dict[str, Measure]:
        """Impute again after permuting genes across the two largest groups, and after hiding values."""
        false_markers = Measure()
        if len(largest_codes := pd.Series(self.codes[self.codes >= 0]).value_counts().index) > 1:
            first, second = (np.flatnonzero(self.codes == code) for code in largest_codes[:2])
            values: Any = audit.measure_false_markers(impute, self.observed, first, second, rng, thread_count)
            false_markers = Measure(**values)
        recovery = audit.measure_recovery(impute, self.observed, hidden_fraction, rng)
        hidden_count, recovered_count = int(recovery["n_hidden"]), int(recovery["n_recovered"])
        return {
            "false_markers": false_markers,
            "hidden_recovered": Measure(0, recovered_count / max(hidden_count, 1), hidden_count),
            "hidden_error": Measure(recovery["baseline_error"], recovery["error"], recovered_count),
        }

    def measure_groups(self, log_base: float) -> dict[str, Measure]:
        """Return the measures of markers, dot plots and correlations."""
        is_labeled = self.codes >= 0
        if not is_labeled.any():
            return {}
        matrices, codes = (self.observed[is_labeled], self.imputed[is_labeled]), pd.factorize(self.codes[is_labeled])[0]
        return measure_markers(*matrices, codes, log_base) | {
            "false_correlations": measure_false_correlations(*matrices, codes)
        }

    def measure_separation(self, rng: np.random.Generator, thread_count: int, *, tsne: bool) -> dict[str, Measure]:
        """Return the paper's measures."""
        cell_indices = np.sort(rng.permutation(np.flatnonzero(self.codes >= 0))[:SEPARATION_SAMPLE_SIZE])
        if not 1 < len(np.unique(self.codes[cell_indices])) < len(cell_indices):
            raise ValueError(
                "groupby must put the cells into two or more groups, not all of one cell. Pass another column."
            )
        measure = partial(
            audit.measure_separation, labels=self.codes[cell_indices], seed=int(rng.integers(2**31)), tsne=tsne
        )
        before, after = map_library_calls(
            measure, [self.observed[cell_indices], self.imputed[cell_indices]], thread_count
        )
        zero_count = int(np.prod(self.observed.shape)) - self.observed.nnz
        changed_count = np.sum(self.imputed.data >= audit.MIN_CHANGED_VALUE) - np.sum(
            self.observed.data >= audit.MIN_CHANGED_VALUE
        )
        measures = {"zeros_changed": Measure(0, changed_count / max(zero_count, 1), zero_count)}
        return measures | {name: Measure(before[name], after[name], len(cell_indices)) for name in before}
