"""What an imputation does to feature plots, dot plots and gene correlations. Matrices are CSR logarithms."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

# Smaller groups are not scored, and only larger ones can define a gene's highest level.
MIN_GROUP_SIZE, MIN_TOP_GROUP_SIZE = 10, 30
# A marker is on from this fraction of its highest level, and off up to that one. The detection rate decides too.
MIN_ON_RATIO, MAX_OFF_RATIO, DETECTION_LIMIT, MIN_OFF_CELL_FRACTION = 0.5, 0.1, 0.1, 0.2
# A dot is false if it was at most DOT_LIMIT of the gene's largest, and grows by more than DOT_LIMIT.
DOT_LIMIT, MIN_DOT_DETECTION = 0.3, 0.3
MIN_CORRELATION_CELLS, CORRELATION_GENE_COUNT, MAX_OBSERVED_CORRELATION, MIN_FALSE_CORRELATION = 100, 1000, 0.1, 0.3


class Measure(NamedTuple):
    """One row of the audit: the values before and after imputing, and the number of items behind them."""

    observed: float = np.nan
    imputed: float = np.nan
    n: int = 0


def measure_markers(
    observed: sp.csr_matrix, imputed: sp.csr_matrix, codes: np.ndarray, log_base: float
) -> dict[str, Measure]:
    """Return the measures that compare groups. `codes` are consecutive, and label every cell."""
    sizes = np.bincount(codes)
    averaging = sp.csr_matrix((1 / sizes[codes], (codes, np.arange(len(codes)))))
    detection, imputed_detection = ((averaging @ (matrix > 0)).toarray() for matrix in (observed, imputed))
    levels = (averaging @ (observed * np.log(log_base)).expm1()).toarray()
    is_scored, is_top_candidate = (sizes >= MIN_GROUP_SIZE)[:, None], sizes >= min(MIN_TOP_GROUP_SIZE, int(sizes.max()))

    def divide_by_top(table: np.ndarray) -> np.ndarray:
        return table / np.maximum(table[is_top_candidate].max(axis=0), 1e-30)

    is_on = is_scored & (divide_by_top(levels) >= MIN_ON_RATIO) & (detection >= DETECTION_LIMIT)
    is_on &= detection * sizes[:, None] >= MIN_GROUP_SIZE
    is_off = is_scored & (divide_by_top(levels) <= MAX_OFF_RATIO) & (detection <= DETECTION_LIMIT)
    markers = np.flatnonzero(is_on.any(axis=0) & (sizes @ is_off >= MIN_OFF_CELL_FRACTION * len(codes)))
    measures = dict.fromkeys(("marker_auc", "off_target_fills", "false_dots"), Measure())
    if len(markers):
        observed_auc, imputed_auc = (
            _compute_mean_auc(matrix[:, markers].tocsc(), codes, is_on[:, markers], is_off[:, markers])
            for matrix in (observed, imputed)
        )
        measures["marker_auc"] = Measure(observed_auc, imputed_auc, len(markers))
        fill_rates = ((imputed_detection - detection) / np.maximum(1 - detection, 1e-9) * is_off)[:, markers]
        off_counts = is_off[:, markers].sum(axis=1)
        group_rates = fill_rates.sum(axis=1)[off_counts > 0] / off_counts[off_counts > 0]
        measures["off_target_fills"] = Measure(0, float(group_rates.mean()), len(markers))

    dots, imputed_dots = (divide_by_top((averaging @ matrix).toarray()) for matrix in (observed, imputed))
    is_small = is_scored & (dots <= DOT_LIMIT) & (detection[is_top_candidate].max(axis=0) >= MIN_DOT_DETECTION)
    if is_small.any():
        measures["false_dots"] = Measure(
            0, 1000 * float(np.mean((imputed_dots - dots)[is_small] > DOT_LIMIT)), int(is_small.sum())
        )
    return measures


def measure_false_correlations(observed: sp.csr_matrix, imputed: sp.csr_matrix, codes: np.ndarray) -> Measure:
    """Per 1,000 pairs of genes that are uncorrelated within a group, count those that correlate after imputing."""
    rates, pair_count = [], 0
    for code in np.flatnonzero(np.bincount(codes) >= MIN_CORRELATION_CELLS):
        matrices = observed[codes == code], imputed[codes == code]
        # Genes that half of the cells detect have most to gain from imputed zeros.
        distances = np.abs(matrices[0].getnnz(axis=0) / matrices[0].shape[0] - 0.5)
        genes = np.argsort(distances, kind="stable")[:CORRELATION_GENE_COUNT]
        with np.errstate(invalid="ignore", divide="ignore"):  # a constant gene has no correlation
            before, after = (np.abs(np.corrcoef(matrix[:, genes].toarray(), rowvar=False)) for matrix in matrices)
        if (is_uncorrelated := before < MAX_OBSERVED_CORRELATION).any():
            rates.append(1000 * np.mean(after[is_uncorrelated] > MIN_FALSE_CORRELATION))
            pair_count += int(is_uncorrelated.sum()) // 2
    return Measure(0, float(np.mean(rates)), pair_count) if rates else Measure()


def _compute_mean_auc(values: sp.csc_matrix, codes: np.ndarray, is_on: np.ndarray, is_off: np.ndarray) -> float:
    """Return the probability that a cell where a marker is on has a higher value than one where it is off."""
    aucs = []
    for gene in range(values.shape[1]):
        column = values[:, [gene]].toarray()[:, 0]
        on_values, off_values = column[is_on[codes, gene]], np.sort(column[is_off[codes, gene]])
        ranks = np.searchsorted(off_values, on_values, "left") + np.searchsorted(off_values, on_values, "right")
        aucs.append(ranks.mean() / (2 * len(off_values)))
    return float(np.mean(aucs))
