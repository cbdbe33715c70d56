"""The subsections of the report about merged clusters, gaps between clusters, and consensus clusters."""

from contextlib import suppress

import pandas as pd
from anndata import AnnData

import cellaccord as ca

from .. import _summaries
from .._formatting import format_count
from ._blocks import Section, create_figure, create_paragraph, create_table
from ._columns import CLUSTER_COLUMNS, CONSENSUS_COLUMNS, SEPARATION_COLUMNS

MAX_SEPARATION_ROWS = 40
TREE_CAPTION = (
    "The color of a split shows how often the runs keep its two sides apart. "
    "The splits to the right of the dashed line were merged."
)


def build_merge_section(adata: AnnData, key: str) -> Section:
    """Return the tree of the original clusters, and the scores of the groups that were merged."""
    info = ca.get.result_info(adata, key)
    leaf_count, cluster_count = info.summary["n_leaves"], info.summary["n_clusters"]
    text = "The runs do not exchange enough cells between any two clusters to merge them."
    if cluster_count < leaf_count:
        text = f"Merging the clusters that exchange cells leaves {cluster_count:,} of {leaf_count:,}, in obs[{key!r}]."
    blocks = [create_paragraph(text), create_figure(TREE_CAPTION, ca.pl.cluster_tree(adata, key))]
    if 1 < cluster_count < leaf_count:
        with suppress(KeyError, ca.get.StaleResultError):  # The scores are a separate result, which can be removed.
            clusters = ca.get.stability_clusters(adata, f"{key}_stability")
            columns = {
                name: CLUSTER_COLUMNS[name]._replace(definition="") for name in ("n_cells", "verdict", "jaccard")
            }
            is_merged = ~clusters.index.isin(adata.obs[info.params["key"]].astype(str))
            blocks.append(create_table(clusters[is_merged], columns, "After merging"))
    return Section("Cluster tree", blocks)


def describe_separation(pairs: pd.DataFrame) -> str:
    """Return the number of adjacent pairs that are separated."""
    return f"A gap in density separates {pairs['separated'].sum():,} of {format_count(len(pairs), 'adjacent pair')}."


def build_separation_section(adata: AnnData, key: str) -> Section:
    """Return the adjacent pairs of clusters, starting with those without a gap."""
    pairs = ca.get.cluster_separation(adata, key).sort_values(["separated", "gap"])
    text = f"A cut through one population or a gradient can be stable, but has no gap. {describe_separation(pairs)}"
    if len(pairs) > MAX_SEPARATION_ROWS:
        text += f" The table lists the {MAX_SEPARATION_ROWS} least separated."
    table = [create_table(pairs.head(MAX_SEPARATION_ROWS), SEPARATION_COLUMNS)] if len(pairs) else []
    return Section("Gaps between clusters", [create_paragraph(text), *table])


def build_consensus_section(adata: AnnData, key: str) -> Section:
    """Return the embedding, the table and the tree of the consensus clusters."""
    headline = _summaries.summarize_consensus(adata, key).lines[0]
    blocks = [
        create_paragraph(f"This is an alternative clustering with its own names, which needs no resolution. {headline}")
    ]
    with suppress(KeyError):  # obsm has no embedding.
        blocks.append(
            create_figure("The consensus clusters.", ca.pl.stability_embedding(adata, key, measure="cluster"))
        )
    blocks.append(create_table(_summaries.create_consensus_table(adata, key), CONSENSUS_COLUMNS, "Consensus cluster"))
    blocks.append(create_figure(f"The hierarchy of the fine clusters. {TREE_CAPTION}", ca.pl.cluster_tree(adata, key)))
    return Section("Consensus clusters", blocks)
