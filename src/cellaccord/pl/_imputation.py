"""Imputation, before and after."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .. import get
from .._adata import imputation as stored
from .._adata import imputation_probe, matrices
from .._adata.expression_input import find_expression_features
from .._adata.references import ColumnKey, ObsmKey, resolve_key
from .._arrays.statistics import compute_matrix_statistics
from .._arrays.views import mask_genes
from . import _common
from ._common import BLUE, GRAY, ORANGE
from ._embedding import find_embedding
from ._gene_panels import draw_dot_plot, draw_embedding_tiles

AUDIT_LABELS = {
    "false_markers": "False markers (fraction; lower is better)",
    "hidden_recovered": "Hidden values recovered (fraction)",
    "hidden_error": "Their error (before: gene mean)",
    "zeros_filled": "Zeros filled (fraction)",
    "marker_auc": "Marker AUC (higher is better)",
    "off_target_fills": "Markers imputed where they are off (fraction)",
    "false_dots": "False dots (fraction)",
    "false_correlations": "False correlations (fraction)",
    "zeros_changed": "Zeros raised to 0.5 or more (fraction)",
    "ari_pca": "ARI after PCA",
    "silhouette": "Silhouette",
    "ari_tsne": "ARI after t-SNE",
}
MAX_DOTS_PER_GROUP, MAX_DOT_PLOT_GENES, MAX_EMBEDDED_GENES = 500, 100, 12
PER_THOUSAND_MEASURES = "false_dots", "false_correlations"


def imputation(
    adata: AnnData,
    gene: str | Sequence[str] | None = None,
    *,
    groupby: ColumnKey | None = None,
    basis: ObsmKey | None = None,
    key: str = "ccimpute",
    ax: Axes | None = None,
) -> Axes:
    """Draw what imputation changed.

    With a list of genes, a dot plot with the observed beside the imputed values. With one gene, its values in each
    group. With `basis`, the genes on that embedding. Without genes, the audit, if
    :func:`cellaccord.tl.imputation_audit` has been run, or else the fraction of each cell's genes that was filled.

    Parameters
    ----------
    adata
        An imputed AnnData.
    gene
        One of ``var_names``, or a list of up to 100.
    groupby
        An obs column. By default the groups that the consensus forms.
    basis
        An embedding in obsm, with or without ``X_``, such as ``"umap"``. It takes up to 12 genes.
    key
        The imputation's ``key_added``.
    ax
        Axes to draw on.
    """
    stored.ImputationResult.read(adata, key)
    if gene is not None or basis is not None:
        genes = [gene] if isinstance(gene, str) else list(() if gene is None else gene)
        if not 0 < len(genes) <= (max_count := MAX_DOT_PLOT_GENES if basis is None else MAX_EMBEDDED_GENES):
            raise ValueError(f"gene has {len(genes)} names. Pass 1 to {max_count} of var_names.")
        if basis is not None:
            points = np.asarray(adata.obsm[find_embedding(adata, [resolve_key("basis", basis, "obsm")])])[:, :2]
            return draw_embedding_tiles(_read_logarithms(adata, genes, key), genes, points.astype(float), ax)
        if isinstance(gene, str):
            return _draw_gene_values(adata, gene, groupby, key, ax)
        return draw_dot_plot(_read_logarithms(adata, genes, key), genes, stored.read_groups(adata, key, groupby), ax)
    if groupby is None and f"{key}_audit" in stored.AuditResult.list_keys(adata):
        return _draw_audit(adata, key, ax)
    groups = stored.read_groups(adata, key, groupby)
    imputed_counts = stored.read_output(adata, key, "obs").groupby(groups, observed=False)
    labels = _common.format_labels(groups.categories)
    ax = _common.prepare_axes(ax, 20 + _common.estimate_label_width(labels), 5 + 1.1 * len(labels))
    quartiles = abs(
        np.array([imputed_counts.quantile(0.25), imputed_counts.quantile(0.75)]) - imputed_counts.median().to_numpy()
    )
    ax.barh(
        range(len(labels)),
        imputed_counts.median(),
        xerr=quartiles,
        color=_common.get_category_colors(adata, groupby, groups.categories),
    )
    ax.set_xlabel("Zeros filled per cell (median and quartiles)")
    _common.label_rows(ax, labels)
    return ax


def _draw_audit(adata: AnnData, key: str, ax: Axes | None) -> Axes:
    table = get.imputation_audit(adata, key)
    labels = [AUDIT_LABELS[name] for name in table.index]
    ax = _common.prepare_axes(ax, 18 + _common.estimate_label_width(labels), 5 + 2 * len(table))
    for column, shift, color, label in (("observed", -0.2, GRAY, "Before"), ("imputed", 0.2, BLUE, "After imputation")):
        values = table[column].to_numpy(float) / np.where(table.index.isin(PER_THOUSAND_MEASURES), 1000, 1)
        bars = ax.barh(np.arange(len(table)) + shift, np.nan_to_num(values), 0.4, color=color, label=label)
        ax.bar_label(
            bars,
            ["not measurable" if np.isnan(value) else f"{value:.3f}" for value in values],
            padding=2,
            fontsize="x-small",
        )
    ax.margins(x=0.15)
    _common.label_rows(ax, labels)
    _common.add_legend(ax)
    return ax


def _read_values(adata: AnnData, genes: list[str], key: str) -> np.ndarray:
    """Return 2 x cells x genes: the observed and the imputed values."""
    for gene in genes:
        if not (count := int(np.sum(adata.var_names == gene))):
            raise KeyError(f"gene={gene!r} is not in var_names. Pass a name such as {adata.var_names[0]!r}.")
        if count > 1:
            raise KeyError(f"gene={gene!r} occurs {count} times in var_names. Call adata.var_names_make_unique().")
    # h5py requires ascending indices.
    gene_indices, order = np.unique([np.argmax(adata.var_names == gene) for gene in genes], return_inverse=True)
    sources = imputation_probe.read_observed_matrix(adata, key), imputation_probe.read_imputed_matrix(adata, key)
    return np.stack(
        [
            matrices.take_rows(matrices.load_matrix(matrix[:, gene_indices]), np.arange(adata.n_obs), order)
            for matrix in sources
        ]
    )


def _read_logarithms(adata: AnnData, genes: list[str], key: str) -> np.ndarray:
    """Return `_read_values`, with counts normalized by each cell's observed total and logged."""
    values, result = _read_values(adata, genes, key), stored.ImputationResult.read(adata, key)
    if result.params["scale"] == "log":
        return values
    rows = matrices.create_rows(imputation_probe.read_observed_matrix(adata, key), 1)
    totals = compute_matrix_statistics(mask_genes(rows, find_expression_features(adata))).totals
    return np.log1p(values * (result.summary["target_sum"] / np.maximum(totals, 1e-30))[:, None])


def _draw_gene_values(adata: AnnData, gene: str, groupby: ColumnKey | None, key: str, ax: Axes | None) -> Axes:
    before, after = _read_values(adata, [gene], key)[:, :, 0]
    groups = stored.read_groups(adata, key, groupby)
    rng = np.random.default_rng(0)
    members = [np.flatnonzero(groups.codes == code) for code in range(len(groups.categories))]
    labels = [
        f"{_common.format_label(name)}  ({np.mean(before[cells] > 0):.0%} → {np.mean(after[cells] > 0):.0%})"
        for name, cells in zip(groups.categories, members, strict=True)
    ]
    ax = _common.prepare_axes(ax, 20 + _common.estimate_label_width(labels), 6 + 1.4 * len(labels))
    cells = np.concatenate([rng.permutation(cells)[:MAX_DOTS_PER_GROUP] for cells in members])
    heights = groups.codes[cells] + rng.uniform(-0.35, 0.35, len(cells))
    states = (
        (after[cells] == 0, GRAY, "Zero, kept"),
        (before[cells] > 0, BLUE, "Observed"),
        ((after[cells] > 0) & (before[cells] == 0), ORANGE, "Zero, filled"),
    )
    for is_selected, color, label in states:
        ax.scatter(
            after[cells][is_selected],
            heights[is_selected],
            s=8,
            color=color,
            linewidths=0,
            label=label,
            rasterized=True,
        )
    if stored.ImputationResult.read(adata, key).params["scale"] == "linear":
        ax.set_xscale("symlog", linthresh=1)
    ax.set(xlabel=_common.format_label(gene), ylabel="Non-zero before → after")
    _common.label_rows(ax, labels)
    _common.add_legend(ax)
    return ax
