"""Summaries of stored results. The first line of each is self-contained, and the report quotes it."""

from typing import TYPE_CHECKING, Any

import cellaccord as ca

from ._console import Summary
from ._formatting import format_count, format_jaccard

if TYPE_CHECKING:
    from anndata import AnnData
    from pandas import DataFrame

CLUSTER_COLUMNS = ["n_cells", "score", "seed_score", "together", "apart", "jaccard", "seed_jaccard", "dissolved"]
SWEEP_COLUMNS = ["resolution", "k", "n_neighbors", "n_pcs", "fraction", "n_clusters", "n_stable", "n_redundant"]
SWEEP_COLUMNS += ["support", "ari", "null_ari", "qualifies", "failure"]
MIN_LISTED_FRACTION = 0.05


def summarize_imputation(adata: AnnData, key: str) -> Summary:
    """Summarize the imputation `key`."""
    info = ca.get.result_info(adata, key)
    params, summary = info.params, info.summary
    estimate_note = " (estimated)" if summary["n_clusters_estimated"] else ""
    headline = (
        f"Imputed {summary['n_imputed']:,} of {summary['n_zeros']:,} zeros "
        f"({summary['n_imputed'] / max(summary['n_zeros'], 1):.1%}) "
        f"in {summary['n_cells']:,} cells, with k = {params['n_clusters']}{estimate_note}, into the layer {key!r}."
    )
    fields = {"key": key, **{name: params[name] for name in ("n_clusters", "flavor", "scale")}, **summary}
    return Summary([headline], fields)


def summarize_audit(adata: AnnData, imputation_key: str) -> Summary:
    """Summarize the audit of the imputation `imputation_key`."""
    table = ca.get.imputation_audit(adata, imputation_key)
    headline = f"The audit recovered {table.at['hidden_recovered', 'imputed']:.1%} of the hidden values."
    if table.at["false_markers", "n"]:
        observed, imputed = table.loc["false_markers", ["observed", "imputed"]]
        headline += f" False markers: {observed:.1%} of the tested genes before imputation, and {imputed:.1%} after."
    if "marker_auc" in table.index and table.at["marker_auc", "n"]:
        observed, imputed = table.loc["marker_auc", ["observed", "imputed"]]
        headline += f" The AUC of markers goes from {observed:.2f} to {imputed:.2f}."
    lines = [headline, table.to_string(float_format="%.3f")]
    return Summary(lines, {"key": imputation_key, "table": _list_records(table, "measure")})


def summarize_stability(adata: AnnData, key: str) -> Summary:
    """Summarize the stability result `key`."""
    info, clusters = ca.get.result_info(adata, key), ca.get.stability_clusters(adata, key)
    summary = info.summary
    borderline_count = (clusters["verdict"] == "borderline").sum()
    headline = (
        f"Median score {summary['median']:.3f} (quartiles {summary['q25']:.3f} to {summary['q75']:.3f}) over "
        f"{summary['n_cells_scored']:,} of {summary['n_cells']:,} cells and {format_count(summary['n_runs'], 'run')}. "
        f"{(clusters['verdict'] == 'holds').sum()} of {len(clusters)} clusters hold."
        + (f" Borderline: {borderline_count}." if borderline_count else "")
        + describe_inflation(info)
    )
    group_columns = clusters.filter(["merge_group", "no_gap_to"]).dropna(axis="columns", how="all").fillna("")
    table = (
        clusters.filter([*CLUSTER_COLUMNS, "verdict"])
        .join(group_columns)
        .to_string(float_format="%.2f", formatters=dict.fromkeys(("jaccard", "seed_jaccard"), format_jaccard))
    )
    fields = {"key": key, "params": info.params, "recipe": info.recipe, "replay": info.replay, "summary": summary}
    fields |= {"steps": _list_steps(adata, key), "clusters": _list_records(clusters, "cluster")}
    return Summary([headline, _describe_steps(info), table], fields)


def summarize_sweep(adata: AnnData, key: str) -> Summary:
    """Summarize the sweep `key`."""
    info, table = ca.get.result_info(adata, key), ca.get.stability_sweep(adata, key)
    headline = "No setting qualifies."
    if (recommended := info.summary["recommended"]) is not None:
        graph_settings = table[table["recommended"]].filter(["n_neighbors", "n_pcs"]).iloc[0]
        setting = f"{recommended:g}" + "".join(f", {name}: {value}" for name, value in graph_settings.items())
        headline = f"Recommended {info.params['parameter']}: {setting}. Its clusters are in obs[{key!r}]."
    printed_table = table.filter(SWEEP_COLUMNS)
    lines = [
        headline + describe_inflation(info),
        _describe_steps(info),
        printed_table.to_string(index=False, float_format="%.2f"),
    ]
    fields = {"key": key, **info.summary, "steps": _list_steps(adata, key), "table": table.to_dict("records")}
    return Summary(lines, fields)


def summarize_consensus(adata: AnnData, key: str) -> Summary:
    """Summarize the consensus clusters in obs[key]."""
    info, table = ca.get.result_info(adata, key), create_consensus_table(adata, key)
    headline = (
        f"Merging {format_count(info.summary['n_leaves'], 'fine cluster')} gave "
        f"{format_count(len(table), 'consensus cluster')}, in obs[{key!r}].{describe_inflation(info)}"
    )
    fields = {"key": key, "params": info.params, **info.summary, "clusters": _list_records(table, "cluster")}
    return Summary([headline, _describe_steps(info), table.to_string(float_format="%.2f")], fields)


def create_consensus_table(adata: AnnData, key: str) -> DataFrame:
    """Return the size and mean confidence of each consensus cluster, and the original clusters that it consists of."""
    obs: DataFrame = adata.obs
    table = obs.groupby(key, observed=True)[f"{key}_confidence"].agg(n_cells="size", confidence="mean").rename(str)
    if (column := ca.get.result_info(adata, key).params["key"]) in obs:
        fractions = ca.get.cluster_composition(adata, key, groupby=column, normalize=True)
        table["composition"] = {
            name: ", ".join(
                f"{source} ({fraction:.0%})"
                for source, fraction in row[row >= MIN_LISTED_FRACTION].sort_values(ascending=False).items()
            )
            for name, row in fractions.iterrows()
        }
    return table


def describe_inflation(info: ca.get.ResultInfo) -> str:
    """Return a sentence, with a leading space, if the runs did not redo an imputation that they depend on."""
    if key := info.replay.get("inflated_by"):
        return f" This is too optimistic: the imputation {key!r} was not redone in each run."
    if key := info.replay.get("possibly_inflated_by"):
        return f" This is too optimistic if the coordinates come from the imputation {key!r}, which was not redone."
    return ""


def _describe_steps(info: ca.get.ResultInfo) -> str:
    return f"Steps of each run - {info.step_summary}."


def _list_steps(adata: AnnData, key: str) -> list[Any]:
    return ca.get.pipeline_steps(adata, key).to_dict("records")


def _list_records(table: DataFrame, index_name: str) -> list[Any]:
    return table.rename_axis(index_name).reset_index().to_dict("records")
