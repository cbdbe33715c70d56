"""Trees of clusters: the flow of cells across the settings of a sweep, and the hierarchy of merges."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .._adata.hierarchies import ConsensusResult, CurrentHierarchy, MergeResult
from .._adata.references import ColumnKey, resolve_key
from .._adata.results import Result
from .._adata.sweeps import SweepResult, read_sweep
from .._stability.contingency import compare_labels
from . import _common
from ._common import GRAY

DEFAULT_SUFFIXES: dict[type[Result], str] = {
    ConsensusResult: "_consensus",
    MergeResult: "_merged",
    SweepResult: "_sweep",
}
COLORMAP = plt.get_cmap("viridis").with_extremes(bad="lightgray")
# An edge is drawn if it carries at least this fraction of the cells of its lower cluster.
MIN_EDGE_FRACTION = 0.1


def cluster_tree(adata: AnnData, key: ColumnKey = "leiden", *, ax: Axes | None = None) -> Axes:
    """Draw a hierarchy of merges, or the flow of cells between the settings of a sweep, colored by stability.

    In a hierarchy, the splits to the right of the dashed line were merged, and the color of a split shows how often
    runs keep its two sides apart. In a sweep, each row is a setting, and each circle a cluster with its Jaccard index.

    Parameters
    ----------
    adata
        An AnnData with a result of :func:`cellaccord.tl.find_consensus_clusters`,
        :func:`cellaccord.tl.merge_clusters` or :func:`cellaccord.tl.stability_sweep`.
    key
        The result's key, such as ``"leiden_sweep"``. The clustering's column selects the first of those three results
        that is stored.
    ax
        The Axes to draw in; by default those of a new figure.
    """
    name = resolve_key("key", key, "obs")
    for result_type in sorted(DEFAULT_SUFFIXES, key=lambda each: name not in each.list_keys(adata)):
        prefix = result_type.resolve_prefix(adata, name, DEFAULT_SUFFIXES[result_type])
        if prefix in result_type.list_keys(adata):
            if issubclass(result_type, ConsensusResult | MergeResult):
                return _draw_hierarchy(result_type.read_current(adata, prefix), ax)
            return _draw_flow(adata, prefix, ax)
    producers = ", ".join(result_type.PRODUCER for result_type in DEFAULT_SUFFIXES)
    raise KeyError(f"There is no tree of clusters under key={name!r}. Run one of {producers} first.")


def _draw_hierarchy(stored: CurrentHierarchy, ax: Axes | None) -> Axes:
    merges, leaves = stored.result.hierarchy, stored.result.leaves
    children, leaf_count = merges[["left", "right"]].to_numpy(), len(leaves)
    node_leaves = [[leaf] for leaf in range(leaf_count)]
    for left, right in children:
        node_leaves.append(node_leaves[left] + node_leaves[right])
    order = node_leaves[-1]
    # A node's x is the number of clusters before its split, because strengths are not monotonic in a tree.
    node_x = np.concatenate([np.full(leaf_count, leaf_count), np.arange(leaf_count - 1, 0, -1)]) + 0.5
    node_y = np.argsort(order).astype(float).tolist()
    for left, right in children:
        node_y.append((node_y[left] + node_y[right]) / 2)
    segments = [
        [(node_x[left], node_y[left]), (x, node_y[left]), (x, node_y[right]), (node_x[right], node_y[right])]
        for x, (left, right) in zip(node_x[leaf_count:], children, strict=True)
    ]
    groups = leaves["group"].to_numpy()[order]
    if isinstance(stored.result, MergeResult):
        labels, positions = _common.format_labels(stored.leaf_names[order]), np.arange(leaf_count)
        labels = [f"{label} ({count:,})" for label, count in zip(labels, leaves["n_cells"].iloc[order], strict=True)]
    else:
        sizes, positions = (
            np.bincount(leaves["group"], leaves["n_cells"]).astype(int),
            np.arange(len(stored.group_names)),
        )
        positions = np.array([np.flatnonzero(groups == group).mean() for group in positions])
        labels = [
            f"{label} ({size:,})" for label, size in zip(_common.format_labels(stored.group_names), sizes, strict=True)
        ]
    ax = _common.prepare_axes(ax, 30 + _common.estimate_label_width(labels), 6 + 0.9 * leaf_count)
    lines = LineCollection(
        segments, array=1 - merges["co_clustering"].to_numpy(), cmap=COLORMAP, clim=(0, 1), linewidths=2
    )
    ax.add_collection(lines)
    plt.colorbar(lines, ax=ax, shrink=0.8, location="left", label="Stability of the split (1 - co-clustering)")
    for group in groups[np.flatnonzero(np.diff(groups, prepend=-1))][::2]:
        rows = np.flatnonzero(groups == group)
        ax.axhspan(rows[0] - 0.5, rows[-1] + 0.5, color=GRAY, alpha=0.12, linewidth=0, zorder=0)
    ax.axvline(len(stored.group_names), color="black", linestyle="--", linewidth=1)
    tick_indices, tick_labels = _common.select_ticks(labels)
    ax.set_yticks(positions[tick_indices], tick_labels, fontsize="small")
    ax.yaxis.set(ticks_position="right", label_position="right")
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    column = stored.result.params["key"] if isinstance(stored.result, MergeResult) else stored.prefix
    ax.set(xlim=(0.5, leaf_count + 0.5), ylim=(leaf_count - 0.5, -0.5), xlabel="Number of clusters")
    ax.set_ylabel(f"{_common.format_label(column)} (cells)")
    return ax


def _draw_flow(adata: AnnData, prefix: str, ax: Axes | None) -> Axes:
    result = read_sweep(adata, prefix)
    if f"{prefix}_labels" not in adata.obsm:
        raise KeyError(f"obsm[{f'{prefix}_labels'!r}] was removed. Run {result.PRODUCER} again.")
    settings, (parameter, *graph_columns) = result.get_settings(), result.get_setting_columns()
    # Of several graphs, draw that of the recommended setting, or else the first.
    row_count = settings[parameter].nunique()
    start = int(settings["recommended"].to_numpy().argmax()) // row_count * row_count
    settings = settings.iloc[start : start + row_count]
    labels = np.asarray(adata.obsm[f"{prefix}_labels"])[:, settings.index].T.astype(np.int64)
    ax = _common.prepare_axes(ax, max(30, 10 + 1.4 * labels.max()), 6 + 2.2 * row_count)

    previous_x = np.zeros(1)
    segments, widths, nodes = [], [], []
    for row, (parents, codes) in enumerate(zip([np.zeros_like(labels[0]), *labels], labels, strict=False)):
        table = compare_labels(parents, codes)[1]
        sizes = table.run_sizes
        # Ordering clusters by the mean position of their cells in the row above avoids most crossings.
        barycenters = np.bincount(table.run_codes, previous_x[table.reference_codes] * table.counts) / np.maximum(
            sizes, 1
        )
        x = (np.argsort(np.argsort(barycenters, kind="stable")) + 0.5) / len(sizes)
        for entry in np.flatnonzero(table.counts >= MIN_EDGE_FRACTION * sizes[table.run_codes]) if row else ():
            segments.append([(previous_x[table.reference_codes[entry]], row - 1), (x[table.run_codes[entry]], row)])
            widths.append(0.4 + 5 * np.sqrt(table.counts[entry] / adata.n_obs))
        nodes.append(np.column_stack([x, np.full(len(x), row), sizes]))
        previous_x = x
    x, y, sizes = np.vstack(nodes).T
    clusters = result.clusters  # format 1 has none
    colors: Any = (
        np.full(len(x), np.nan) if clusters is None else clusters["jaccard"][clusters["setting"].isin(settings.index)]
    )
    ax.add_collection(LineCollection(segments, linewidths=widths, colors="darkgray", zorder=1))
    style = {"cmap": COLORMAP, "vmin": 0.4, "vmax": 1, "plotnonfinite": True, "edgecolors": "black", "linewidths": 0.4}
    circles = ax.scatter(x, y, 15 + 450 * np.sqrt(sizes / adata.n_obs), colors, zorder=2, **style)  # type: ignore[arg-type]
    if clusters is not None:
        plt.colorbar(circles, ax=ax, shrink=0.8, extend="min", label="Mean Jaccard index of the cluster")
    for row in np.flatnonzero(settings["recommended"]).tolist():
        ax.axhspan(row - 0.4, row + 0.4, color="#009e73", alpha=0.15, linewidth=0, zorder=0, label="Recommended")
    _common.label_rows(ax, [f"{value:g}" for value in settings[parameter]])
    graph_text = "".join(f", {name}={settings[name].iloc[0]}" for name in graph_columns)
    ax.set(xticks=[], xlim=(0, 1), xlabel=f"Clusters{graph_text}", ylabel="k" if parameter == "k" else "Resolution")
    _common.add_legend(ax)
    return ax
