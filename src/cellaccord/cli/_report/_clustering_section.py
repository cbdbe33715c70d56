"""The section of the report about one clustering."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import pandas as pd
from anndata import AnnData

import cellaccord as ca

from .. import _summaries
from .._formatting import format_count
from ._blocks import (
    Block,
    Column,
    Section,
    create_definitions,
    create_figure,
    create_list,
    create_paragraph,
    create_table,
)
from ._columns import (
    CLUSTER_COLUMNS,
    STEP_COLUMNS,
    SWEEP_COLUMNS,
    VERDICT_DEFINITIONS,
    format_integer,
    format_percentage,
)
from ._hierarchy_sections import build_consensus_section, build_merge_section, build_separation_section
from ._results import Clustering

MIN_RELIABLE_RUN_COUNT = 20
HIGH_SCORE_THRESHOLD = 0.85
MAX_COMPOSITION_COLUMNS = 12
MAX_PLOTTED_CLUSTERS, MAX_LABELS_OVER_SCORES = 120, 30


def describe_design(info: ca.get.ResultInfo) -> str:
    """Return what varies between the runs, such as "50 random subsets of 80% of the cells"."""
    params, run_count = info.params, info.summary["n_runs"]
    match params["design"]:
        case "subsample":
            return f"{format_count(run_count, 'random subset')} of {params['fraction']:.0%} of the cells"
        case "leave_out":
            return f"{run_count} subsets that each leave out one {params['leave_out']}"
        case "seeds":
            return f"{format_count(run_count, 'other random seed')} on all cells"
    return f"{format_count(run_count, 'run')} of another program"


def build_clustering_section(clustering: Clustering) -> Section:
    """Return the scores, the trees, the composition, the sweeps and the diagnostics of `clustering`."""
    adata, keys = clustering.adata, clustering.stability_keys
    subsections = [Section("Stability", list(_build_stability_blocks(adata, key))) for key in keys[:1]]
    subsections += _build_sections(clustering, "merged clusters", build_merge_section)
    subsections += _build_sections(clustering, "separation", build_separation_section)
    subsections += _build_sections(clustering, "consensus clusters", build_consensus_section)
    subsections += [_build_composition_section(name, counts) for name, counts in clustering.compositions.items()]
    subsections += _build_sections(clustering, "stability sweep", _build_sweep_section)
    subsections += [Section("Runs", list(_build_run_blocks(adata, key))) for key in keys[:1]]
    for key in keys[1:]:
        note = create_paragraph(
            f"This is a separate test of the same clusters, so its verdicts can differ from those of {keys[0]}, "
            "on which the conclusions are based."
        )
        blocks = [note, *_build_stability_blocks(adata, key, is_primary=False), *_build_step_blocks(adata, key)]
        subsections.append(Section(f"Further test: {key}", blocks))
    return Section(f"Clustering {clustering.column}", subsections=subsections)


def _build_sections(
    clustering: Clustering, kind: str, build_section: Callable[[AnnData, str], Section]
) -> Iterator[Section]:
    """Yield one section per result of `kind`. If there are several, each title has the result's key."""
    keys = clustering.list_keys(kind)
    for key in keys:
        section = build_section(clustering.adata, key)
        yield replace(section, title=f"{section.title}: {key}") if len(keys) > 1 else section


def _build_stability_blocks(adata: AnnData, key: str, *, is_primary: bool = True) -> Iterator[Block]:
    info, clusters = ca.get.result_info(adata, key), ca.get.stability_clusters(adata, key)
    headline = _summaries.summarize_stability(adata, key).lines[0]
    yield create_paragraph(f"The clusters were compared with {describe_design(info)}. {headline}")
    if is_primary:
        with suppress(KeyError):  # obsm has no embedding.
            yield create_figure(
                "The clusters, and each cell's balanced score. Dark cells often change their cluster.",
                ca.pl.stability_embedding(adata, key, measure="cluster"),
                ca.pl.stability_embedding(adata, key, label_clusters=len(clusters) <= MAX_LABELS_OVER_SCORES),
            )
    yield create_table(clusters.dropna(axis="columns", how="all"), CLUSTER_COLUMNS, "Cluster")
    verdicts = clusters["verdict"]
    yield create_definitions(
        {term: text for term, text in VERDICT_DEFINITIONS.items() if verdicts.str.startswith(term).any()}
    )
    if is_primary and len(clusters) <= MAX_PLOTTED_CLUSTERS:
        yield create_figure("The distribution of the balanced score in each cluster.", ca.pl.stability(adata, key))


def _build_run_blocks(adata: AnnData, key: str) -> Iterator[Block]:
    yield from _build_step_blocks(adata, key)
    yield create_figure(
        "Pairs of clusters. A dark square on the diagonal is a cluster that splits; elsewhere, two clusters that mix.",
        ca.pl.stability_pairs(adata, key),
    )
    yield create_figure(
        "The agreement of each run with the clustering. ARI is the adjusted Rand index.",
        ca.pl.stability_runs(adata, key),
    )


def _build_step_blocks(adata: AnnData, key: str) -> Iterator[Block]:
    yield create_table(ca.get.pipeline_steps(adata, key).set_index("step"), STEP_COLUMNS, "Step")
    yield create_list(_list_caveats(ca.get.result_info(adata, key), ca.get.stability_clusters(adata, key)))


def _list_caveats(info: ca.get.ResultInfo, clusters: pd.DataFrame) -> Iterator[str]:
    params, replay, summary = info.params, info.replay, info.summary
    if params["design"] != "external" and not replay["exact"]:
        yield f"On all cells, these steps give an ARI of {replay['ari']:.3f}. That difference is part of every score."
    if params.get("graph") == "restrict":
        yield "The stored graph was restricted, so the effect of the cells on the neighbor search is not measured."
    if params["design"] == "subsample" and "seed_score" not in clusters:
        yield "There is no seed control, so the noise of the algorithm is not separated from the effect of the cells."
    if params["design"] != "leave_out" and summary["n_runs"] < MIN_RELIABLE_RUN_COUNT:
        yield f"{summary['n_runs']} runs give only rough scores."
    if unscored_count := summary["n_cells_never_eligible"]:
        yield f"Cells without a score, because they have no label, are alone or were never sampled: {unscored_count:,}."
    if names := list(clusters.index[(clusters["score"] > HIGH_SCORE_THRESHOLD) & clusters["merge_target"].notna()]):
        yield f"A high balanced score hides a merge in {format_count(len(names), 'cluster')}, such as {names[0]}."


def _build_composition_section(column: str, counts: pd.DataFrame) -> Section:
    counts = pd.concat([counts, counts.sum().to_frame("All cells").T])
    fractions = counts.div(counts.sum(axis=1), axis=0)
    if counts.shape[1] <= MAX_COMPOSITION_COLUMNS:
        text = f"The fraction of each cluster that each value of {column} contributes."
        columns = {name: Column(name, "", format_percentage) for name in fractions}
        table = create_table(fractions, columns, "Cluster", shaded_columns=columns)
    else:
        text = f"{column} has {counts.shape[1]:,} values. The table gives the most frequent one in each cluster."
        summary = {"count": (counts > 0).sum(axis=1), "name": counts.idxmax(axis=1), "fraction": fractions.max(axis=1)}
        columns = {
            "count": Column("Values present", "", format_integer),
            "name": Column("Most frequent"),
            "fraction": Column("Its fraction", "", format_percentage),
        }
        table = create_table(pd.DataFrame(summary), columns, "Cluster", shaded_columns=["fraction"])
    return Section(f"Composition by {column}", [create_paragraph(text), table])


def _build_sweep_section(adata: AnnData, key: str) -> Section:
    blocks = [
        create_paragraph(" ".join(_summaries.summarize_sweep(adata, key).lines[:2])),
        create_figure(ca.get.result_info(adata, key).summary["rule"], ca.pl.stability_sweep(adata, key)),
        create_table(ca.get.stability_sweep(adata, key), SWEEP_COLUMNS),
    ]
    if "n_stable" in ca.get.stability_sweep(adata, key):  # Format 1 has no scores per cluster.
        caption = "Each row is a setting, and each circle a cluster. Lines show the cells that they share."
        blocks.append(create_figure(caption, ca.pl.cluster_tree(adata, key)))
    return Section("Sweep of settings", blocks)
