"""The gaps between adjacent clusters."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._adata.references import ColumnKey
from .._adata.separation import CurrentSeparation, read_separation
from .._stability.separation import NO_GAP, PROFILE_EDGES, SEPARATED, TOO_FEW_CELLS
from .._validation import format_names
from . import _common
from ._common import BLUE, GRAY, ORANGE

VERDICT_STYLES = {SEPARATED: (BLUE, "o"), NO_GAP: (ORANGE, "s"), TOO_FEW_CELLS: (GRAY, "D")}


def cluster_separation(
    adata: AnnData, key: ColumnKey = "leiden", *, pair: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the gap and the verdict of each adjacent pair of clusters, or the density between the two of one pair.

    Parameters
    ----------
    adata
        An AnnData with a result of :func:`cellaccord.tl.score_separation`.
    key
        The clustering's column, or the result's ``key_added``.
    pair
        The names of two adjacent clusters. Draws the histogram of their cells along the axis between them.
    ax
        The Axes to draw in; by default those of a new figure.
    """
    stored = read_separation(adata, key)
    return _draw_pairs(stored, ax) if pair is None else _draw_profile(adata, stored, pair, ax)


def _draw_pairs(stored: CurrentSeparation, ax: Axes | None) -> Axes:
    pairs = stored.get_pairs().fillna({"gap": 0}).sort_values(["separated", "gap"], ignore_index=True)
    names = dict(zip(stored.names, _common.format_labels(stored.names), strict=True))
    labels = [f"{names[first]} | {names[second]}" for first, second in pairs[["cluster_a", "cluster_b"]].to_numpy()]
    ax = _common.prepare_axes(ax, 24 + _common.estimate_label_width(labels), 6 + 0.9 * len(pairs))
    for verdict, (color, marker) in VERDICT_STYLES.items():
        if len(rows := pairs[pairs["verdict"] == verdict]):
            ax.hlines(rows.index, 0, rows["gap"], color=color, linewidth=1)
            ax.plot(rows["gap"], rows.index, marker, color=color, markersize=5, label=verdict.capitalize())
    if pairs.empty:
        ax.text(0.5, 0.5, "One cluster: there are no pairs", transform=ax.transAxes, ha="center")
    _common.label_rows(ax, labels)
    column = _common.format_label(stored.result.params["key"])
    ax.set(xlabel="Gap in density (0: none, 1: empty)", ylabel=f"Adjacent clusters of {column}", xlim=(-0.03, 1.03))
    _common.add_legend(ax)
    return ax


def _draw_profile(adata: AnnData, stored: CurrentSeparation, pair: Sequence[str], ax: Axes | None) -> Axes:
    pairs = stored.get_pairs()
    all_names = list(zip(pairs["cluster_a"], pairs["cluster_b"], strict=True))
    index = next((index for index, names in enumerate(all_names) if sorted(names) == sorted(map(str, pair))), None)
    if index is None:
        raise ValueError(f"pair={pair!r} is not a pair of adjacent clusters. Pass one of {format_names(all_names)}.")
    ax, row, names = _common.prepare_axes(ax), pairs.iloc[index], all_names[index]
    colors = [*_common.get_category_colors(adata, stored.result.params["key"], names), "lightgray"]
    labels = [f"Cluster {label}" for label in _common.format_labels(names)] + ["Other clusters"]
    baseline = np.zeros(len(PROFILE_EDGES) - 1)
    for counts, color, label in zip(stored.result.profiles[index], colors, labels, strict=True):
        if counts.any():
            ax.stairs(baseline + counts, PROFILE_EDGES, baseline=baseline, fill=True, color=color, label=label)
        baseline = baseline + counts
    window = stored.result.pairs.iloc[index][["gap_start", "gap_end"]].to_numpy(float)
    if np.isfinite(window).all():
        ax.axvspan(*window, color=GRAY, alpha=0.2, linewidth=0, zorder=0, label="Lowest density")
    outcome = f"{row['verdict'].capitalize()}: gap {row['gap']:.2f}, adjusted p = {row['pvalue_adj']:.2g}"
    ax.set(xlabel=f"Position between the clusters' medians (0 and 1)\n{outcome}", ylabel="Cells")
    _common.add_legend(ax, 2)
    return ax
