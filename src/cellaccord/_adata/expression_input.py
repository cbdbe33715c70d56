"""Validation of an expression matrix, and inference of its scale."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arrays.blocks import Rows
from .._arrays.normalization import Scale, ScaleName
from .._arrays.scale_evidence import ScaleEvidence
from .._arrays.statistics import MatrixStatistics, compute_gene_statistics, compute_matrix_statistics
from .._arrays.views import mask_genes
from . import matrices

# The values of var["feature_types"] that mean RNA, in lower case.
EXPRESSION_FEATURE_TYPES = "gene expression", "gex", "rna"
BARCODE_PATTERN = r"[ACGT]{12,}"
GENE_PATTERN = r"^(?:ENS[A-Z]*G\d{6,}|(?:RP[LS]|Rp[ls])\d+$)"
MIN_GENE_NAME_COUNT, SAMPLE_SIZE, MIN_SCALED_GENES = 20, 100, 20
# Centering makes most values negative. Fewer negative values come from a correction of the counts.
MIN_CENTERED_FRACTION = 0.1


class ExpressionInput(NamedTuple):
    """`gene_rows` and `statistics` omit other features than genes. `scale` is None for centered values."""

    rows: Rows
    gene_rows: Rows
    statistics: MatrixStatistics
    scale: ScaleName | None


def find_expression_features(adata: AnnData) -> np.ndarray:
    """Return the mask of the features that are genes, and not antibodies, guides or peaks."""
    for column in ("feature_types", "feature_type"):
        if column in adata.var:
            is_gene = pd.Index(np.asarray(adata.var[column]).astype(str)).str.lower().isin(EXPRESSION_FEATURE_TYPES)
            if is_gene.any():
                return is_gene
    return np.ones(adata.n_vars, bool)


def read_expression(
    adata: AnnData,
    matrix: Any,
    name: str,
    scale: ScaleName | None,
    thread_count: int,
    *,
    allows_scaled: bool = False,
) -> ExpressionInput:
    """Read `matrix` once, and raise ValueError with the cause if it does not hold expression values.

    A given `scale` replaces the inference, and the test for scaling without centering.
    """
    _check_orientation(adata)
    feature_mask = find_expression_features(adata)
    if feature_mask.sum() < 2:
        raise ValueError(f"{name} has {feature_mask.sum()} genes. Pass at least 2, on which cells can be compared.")
    rows = matrices.create_rows(matrix, thread_count)
    gene_rows = mask_genes(rows, feature_mask)
    statistics = compute_matrix_statistics(gene_rows)
    if len(invalid_cells := np.flatnonzero(~np.isfinite(statistics.totals))):
        raise ValueError(
            f"{name} holds NaN or infinite values in {len(invalid_cells):,} cells, such as "
            f"{adata.obs_names[invalid_cells[0]]!r}. Replace them with 0, or remove those cells."
        )
    if statistics.maximum == statistics.minimum == 0:
        raise ValueError(f"{name} holds only zeros. Pass counts or log-normalized values.")
    if statistics.minimum < 0:
        _check_negative_values(adata, _sample_rows(matrix, feature_mask), name, statistics, allows_scaled=allows_scaled)
        return ExpressionInput(rows, gene_rows, statistics, None)
    if scale is None and not statistics.is_integer:
        evidence = ScaleEvidence.from_rows(_sample_rows(matrix, feature_mask))
        if evidence.count_scale is None and _has_unit_variances(adata, gene_rows):
            if allows_scaled:
                return ExpressionInput(rows, gene_rows, statistics, None)
            raise ValueError(
                f"The genes of {name} have unit variance, as after sc.pp.scale(zero_center=False). "
                + _suggest_matrices(adata, name)
            )
        scale = _infer_fractional_scale(adata, name, statistics, evidence)
    return ExpressionInput(rows, gene_rows, statistics, scale or "linear")


def warn_without_zeros(name: str, expression: ExpressionInput) -> None:
    """Warn if there is nothing to impute."""
    if np.all(expression.statistics.observed_counts == expression.rows.shape[1]):
        warnings.warn(
            f"{name} has no zeros, so nothing is imputed. If its logarithm has another pseudocount than 1, or it is "
            "already denoised, pass the counts.",
            stacklevel=3,
        )


def _sample_rows(matrix: Any, feature_mask: np.ndarray) -> np.ndarray:
    cell_indices = np.unique(np.linspace(0, matrix.shape[0] - 1, SAMPLE_SIZE).astype(int))
    return matrices.take_rows(matrix, cell_indices, np.flatnonzero(feature_mask))


def _check_orientation(adata: AnnData) -> None:
    cell_names, gene_names = (pd.Index(names[:50_000]).astype(str) for names in (adata.obs_names, adata.var_names))
    has_barcodes = (
        gene_names.str.contains(BARCODE_PATTERN).mean() > 0.5 > cell_names.str.contains(BARCODE_PATTERN).mean()
    )
    has_genes = (
        cell_names.str.contains(GENE_PATTERN).sum() >= MIN_GENE_NAME_COUNT
        and not gene_names.str.contains(GENE_PATTERN).any()
    )
    if has_barcodes or has_genes:
        raise ValueError(
            f"adata is transposed: obs_names such as {cell_names[0]!r} should be cells, and var_names such as "
            f"{gene_names[0]!r} genes. Pass adata.T, which has one row per cell."
        )


def _check_negative_values(
    adata: AnnData, sample: np.ndarray, name: str, statistics: MatrixStatistics, *, allows_scaled: bool
) -> None:
    if statistics.is_integer or np.sum(sample < 0) < MIN_CENTERED_FRACTION * np.count_nonzero(sample):
        raise ValueError(
            f"{name} holds a few negative values (down to {statistics.minimum:.3g}), as after subtracting ambient RNA "
            "or a batch effect. Set them to 0, or pass the uncorrected counts."
        )
    if not allows_scaled:
        raise ValueError(
            f"{name} holds negative values (down to {statistics.minimum:.3g}), so it is scaled and its zeros are lost. "
            + _suggest_matrices(adata, name)
        )


def _has_unit_variances(adata: AnnData, rows: Rows) -> bool:
    variances = compute_gene_statistics(rows, Scale(), rows.shape[0]).variances
    if len(variances := variances[variances > 0]) < MIN_SCALED_GENES:
        return False
    # Clipping, or a subset of the cells, changes the variances. sc.pp.scale leaves var["std"].
    tolerance = 0.3 if "std" in adata.var else 0.02
    return bool(np.mean(np.abs(variances * rows.shape[0] / (rows.shape[0] - 1) - 1) < tolerance) > 0.5)


def _infer_fractional_scale(
    adata: AnnData, name: str, statistics: MatrixStatistics, evidence: ScaleEvidence
) -> ScaleName:
    if statistics.infer_scale() == "linear":
        return "linear"
    if evidence.count_scale is not None:
        return evidence.count_scale
    if evidence.has_equal_linear_totals or not evidence.is_long_tailed or "log1p" in adata.uns:
        return "log"
    if evidence.exceeds_logarithms:
        return "linear"
    raise ValueError(
        f"{name} could hold logarithms or fractional counts. Pass scale='log' or scale='linear' to ca.pp.ccimpute, "
        "or apply sc.pp.normalize_total and sc.pp.log1p to counts."
    )


def _suggest_matrices(adata: AnnData, name: str) -> str:
    """Return a sentence that names the other matrices without negative values."""
    cell_indices = np.arange(min(adata.n_obs, SAMPLE_SIZE))
    candidates = {} if adata.raw is None or name == "raw.X" else {"use_raw=True": adata.raw.X}
    candidates |= {
        f"layer={layer!r}": adata.layers[layer]
        for layer in matrices.list_layers(adata)
        if matrices.describe_matrix(layer) != name
    }
    choices = [choice for choice, matrix in candidates.items() if matrices.take_rows(matrix, cell_indices).min() >= 0]
    return (
        f"Pass {' or '.join(choices)}."
        if choices
        else "Impute before sc.pp.scale, or pass a layer= or .raw from before it."
    )
