"""Assemble the sections of the report, and render them."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.pyplot as plt
from anndata import AnnData

import cellaccord as ca

from .. import _summaries
from .._formatting import format_count
from ._blocks import Block, create_paragraph
from ._clustering_section import build_clustering_section, describe_design
from ._conclusions import list_conclusions
from ._hierarchy_sections import describe_separation
from ._imputation_section import build_imputation_section
from ._methods import build_methods_section
from ._results import Clustering, group_by_clustering, select_results

HTML_SUFFIXES = (".html", ".htm")


def write_report(
    adata: AnnData, path: str | PathLike[str], *, keys: Any = None, title: str | None = None, groupby: Any = None
) -> None:
    """Write the stored results as one self-contained HTML page.

    The page opens with the conclusions about each clustering. Then come the labeled embedding, the scores, the
    cluster tree, the composition, the imputation audit, and a methods paragraph with versions and citations.
    Stale results are only listed.

    Parameters
    ----------
    adata
        An AnnData with results. It is not modified.
    path
        The file to write, with the suffix ``.html``. An existing file is replaced.
    keys
        One or several clustering columns, or keys from :func:`cellaccord.get.stored_results`. By default all results.
    title
        The heading of the page.
    groupby
        One or several obs columns of donors or conditions, for the composition of the clusters. By default those that
        a result used as batches, and those with a name such as ``donor``, ``sample``, ``batch`` or ``condition``.

    Examples
    --------
    >>> import cellaccord as ca, pathlib, tempfile
    >>> adata = ca.datasets.pbmc()
    >>> ca.tl.standard_leiden(adata)
    >>> ca.tl.subsample_stability(adata, n_runs=5)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     ca.write_report(adata, pathlib.Path(directory, "report.html"), title="PBMC")
    """
    if (path := Path(path)).suffix.lower() not in HTML_SUFFIXES:
        raise ValueError(f"path={str(path)!r} has the suffix {path.suffix!r}; expected '.html' or '.htm'.")
    results = select_results(adata, keys)
    current_results = results[results["stale"].isna()]
    clusterings = group_by_clustering(adata, current_results, groupby)
    audits = {
        key: f"{key}_audit" in current_results.index
        for key, kind in current_results["kind"].items()
        if kind == "imputation"
    }
    # The page must not depend on the user's plot settings, and a notebook must not display its figures.
    with plt.style.context("default"), plt.ioff():
        sections = [
            *map(build_clustering_section, clusterings),
            *(build_imputation_section(adata, key, has_audit=has_audit) for key, has_audit in audits.items()),
        ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cellaccord.cli"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    html = environment.get_template("report.html.jinja").render(
        title=title or "Cluster stability and imputation",
        subtitle=f"{adata.n_obs:,} cells, {adata.n_vars:,} genes. Written by cellaccord {ca.__version__}.",
        conclusions=list(_build_conclusion_blocks(adata, clusterings, audits)),
        stale_keys=list(results.index[results["stale"].notna()]),
        sections=sections and [*sections, build_methods_section(adata, clusterings, audits)],
    )
    path.write_text(html, encoding="utf-8", errors="replace")


def _build_conclusion_blocks(
    adata: AnnData, clusterings: Sequence[Clustering], audits: Mapping[str, bool]
) -> Iterator[Block]:
    for clustering in clusterings:
        if clustering.clusters is not None:
            info = ca.get.result_info(adata, clustering.stability_keys[0])
            verdicts = clustering.clusters["verdict"]
            text = (
                f"{(verdicts == 'holds').sum():,} of {format_count(len(verdicts), 'cluster')} hold when compared with "
                f"{describe_design(info)} ({info.step_summary}).{_summaries.describe_inflation(info)}"
            )
            yield Block(
                "render_conclusions", (f"Clustering {clustering.column}", text, list(list_conclusions(clustering)))
            )
        elif clustering.separation is not None:
            text = describe_separation(clustering.separation)
            yield Block(
                "render_conclusions", (f"Clustering {clustering.column}", text, list(list_conclusions(clustering)))
            )
        for key in clustering.list_keys("consensus clusters"):
            yield Block(
                "render_conclusions", ("Consensus clustering", _summaries.summarize_consensus(adata, key).lines[0], [])
            )
        for key in clustering.list_keys("stability sweep"):
            text = _summaries.summarize_sweep(adata, key).lines[0]
            yield Block("render_conclusions", (f"Sweep of {clustering.column}", text, []))
    for key, has_audit in audits.items():
        summaries = [_summaries.summarize_imputation, *[_summaries.summarize_audit] * has_audit]
        text = " ".join(summarize(adata, key).lines[0] for summarize in summaries)
        yield Block("render_conclusions", ("Imputation", text, []))
    if any(clustering.stability_keys for clustering in clusterings):
        yield create_paragraph(
            "These tests measure repeatability within this data set. They do not show that a cluster is a cell type, "
            "or that other donors have it.",
            "note",
        )
    if not clusterings and not audits:
        yield create_paragraph("All selected results are stale, so there is nothing to report.")
