"""The section of the report about one imputation and its audit."""

from collections.abc import Iterator

from anndata import AnnData

import cellaccord as ca

from .. import _summaries
from ._blocks import Block, Column, Section, create_definitions, create_figure, create_paragraph, create_table

AUDIT_MEASURES = {
    "false_markers": (
        "False markers",
        "Genes that do not differ between two groups of cells are permuted across them. This is the fraction that "
        "then tests as different. Lower is better.",
    ),
    "hidden_recovered": ("Hidden values recovered", "The fraction of deliberately zeroed values that are imputed."),
    "hidden_error": (
        "Recovery error",
        "The root mean square on the log scale. Observed is the error of the gene's mean.",
    ),
    "zeros_filled": ("Zeros imputed", "The fraction of all zeros."),
    "marker_auc": (
        "Marker AUC",
        "The probability that a marker is higher in a cell of a group that expresses it than in another cell. "
        "Higher is better.",
    ),
    "off_target_fills": (
        "Off-target fills",
        "The fraction of a marker's zeros that are imputed in groups that lack it.",
    ),
    "false_dots": (
        "False dots",
        "Per 1,000 small dots of a dot plot, those that grow by 0.3 of the gene's largest dot.",
    ),
    "false_correlations": (
        "False correlations",
        "Per 1,000 pairs of genes with a correlation under 0.1 within a group, those that exceed 0.3 after imputation.",
    ),
    "zeros_changed": ("Zeros raised", "The fraction of all zeros that become at least 0.5 on the log scale."),
    "ari_pca": ("ARI after PCA", "The agreement of k-means clusters with the known labels."),
    "silhouette": ("Silhouette", "The separation of the known labels."),
    "ari_tsne": ("ARI after t-SNE", "The agreement of k-means clusters on a t-SNE with the known labels."),
}
AUDIT_COLUMNS = {
    "observed": Column("Observed", "", "{:.3f}".format),
    "imputed": Column("Imputed", "", "{:.3f}".format),
    "n": Column("Sample size", "", "{:,.0f}".format),
}


def build_imputation_section(adata: AnnData, key: str, *, has_audit: bool) -> Section:
    """Return the summary, the audit and the consensus of the imputation `key`."""
    caveat = "Imputed values are for clustering and display. Test differential expression on the observed values."
    if (flavor := ca.get.result_info(adata, key).params["flavor"]) in ("paper", "bioconductor"):
        caveat += f" The {flavor} flavor can turn chance differences between groups into markers."
    blocks = [create_paragraph(_summaries.summarize_imputation(adata, key).lines[0]), create_paragraph(caveat)]
    subsections = [Section("Imputation audit", list(_build_audit_blocks(adata, key)))] if has_audit else []
    consensus = create_figure(
        "Each row and column is a cell. A cell's zeros are imputed from the cells that often cluster with it.",
        ca.pl.consensus(adata, key=key),
    )
    return Section(f"Imputation {key}", blocks, [*subsections, Section("Consensus between cells", [consensus])])


def _build_audit_blocks(adata: AnnData, key: str) -> Iterator[Block]:
    table = ca.get.imputation_audit(adata, key)
    measures = {name: AUDIT_MEASURES.get(name, (name, "")) for name in table.index}
    yield create_paragraph(_summaries.summarize_audit(adata, key).lines[0])
    yield create_table(table.rename(lambda name: measures[name][0]), AUDIT_COLUMNS, "Measure")
    yield create_definitions({term: text for term, text in measures.values() if text})
