"""`scanpy.pp.normalize_total` and `scanpy.pp.log1p`."""

from dataclasses import dataclass, replace
from typing import Any, override

import numpy as np

from ..._adata import matrices, scanpy_records
from ..._adata.expression_input import find_expression_features
from ..._arrays.normalization import log_normalize, log_normalize_csr
from ..context import ReplayContext
from ..expression import Expression, is_csr, wrap_matrix
from ..pipeline import Step

COMMON_TARGET_SUMS = None, 1e4, 1e6
SAMPLE_SIZE = 20


@dataclass(frozen=True, eq=False)
class NormalizationStep(Step):
    """Scaling of each cell to `target_sum`, where None is the median, followed by the logarithm."""

    name = "normalization"

    scales_cells: bool
    target_sum: float | None
    log_base: float | None

    @override
    def apply(self, value: Expression, cell_indices: np.ndarray) -> Expression:
        if self.scales_cells and self.log_base is None and is_csr(value.matrix):
            return replace(value, matrix=log_normalize_csr(value.matrix, self.target_sum))
        import scanpy as sc

        adata = wrap_matrix(value.matrix)
        if self.scales_cells:
            sc.pp.normalize_total(adata, target_sum=self.target_sum)
        sc.pp.log1p(adata, base=self.log_base)  # type: ignore[arg-type]  # scanpy annotates it as numbers.Number
        return replace(value, matrix=adata.X)

    @override
    def describe(self) -> str:
        total = "the median total" if self.target_sum is None else f"a total of {self.target_sum:g}"
        logarithm = "log1p" if self.log_base is None else f"log1p with base {self.log_base:g}"
        return f"to {total}, then {logarithm}" if self.scales_cells else logarithm


@dataclass(frozen=True, eq=False)
class StandardNormalizationStep(NormalizationStep):
    """The normalization that `tl.standard_leiden` applies to a working copy of counts."""

    gene_mask: np.ndarray

    @override
    def apply(self, value: Expression, cell_indices: np.ndarray) -> Expression:
        return replace(value, matrix=log_normalize(value.matrix, self.target_sum, self.gene_mask))


def propose_normalizations(context: ReplayContext, matrix: Any) -> list[Step | None]:
    """Return the candidates for a non-negative matrix. scanpy records only the base of the logarithm."""
    adata = context.adata
    log_base = scanpy_records.convert_scalar(adata.uns.get("log1p", {}).get("base"))
    recorded_sums = (scanpy_records.read_params(adata, key).get("target_sum") for key in adata.uns)
    gene_mask = find_expression_features(adata) if matrix.shape[1] == adata.n_vars else np.ones(matrix.shape[1], bool)
    steps: list[Step | None] = [
        StandardNormalizationStep(True, total, None, gene_mask) for total in recorded_sums if total
    ]
    steps += [
        NormalizationStep(True, total, log_base)
        for total in (*COMMON_TARGET_SUMS, *_infer_target_sums(context, log_base))
    ]
    steps.append(NormalizationStep(False, None, log_base))
    return [*steps, None] if has_integer_values(matrix) else [None, *steps]


def has_integer_values(matrix: Any) -> bool:
    """Return whether the first rows of `matrix` hold only integers."""
    values = matrices.take_rows(matrix, np.arange(min(SAMPLE_SIZE, matrix.shape[0])))
    return bool(np.array_equal(values, np.rint(values)))


def _infer_target_sums(context: ReplayContext, log_base: float | None) -> set[float]:
    """Return the totals that all cells of a stored log-normalized matrix have, except the common ones."""
    adata, target_sums = context.adata, set()
    for matrix in (*adata.layers.values(), *([] if adata.raw is None else [adata.raw.X])):
        values = matrices.take_rows(matrix, context.all_cells[:SAMPLE_SIZE]).astype(np.float64)
        if values.min() >= 0 and values.max() < 30:
            totals = np.expm1(values * np.log(log_base or np.e)).sum(axis=1)
            if np.ptp(totals) < 1e-4 * totals.mean():
                target_sums.add(float(f"{totals.mean():.6g}"))
    return target_sums - set(COMMON_TARGET_SUMS)
