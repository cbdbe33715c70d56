"""Stability by run, by pair of clusters, and across the settings of a sweep."""

import matplotlib.pyplot as plt
import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .. import get
from .._adata.references import ColumnKey
from .._adata.stability import read_stability
from . import _common
from ._common import BLUE, ORANGE

MAX_ANNOTATED_CLUSTERS = 20


def stability_runs(adata: AnnData, key: ColumnKey = "leiden", *, ax: Axes | None = None) -> Axes:
    """Draw each run's mean score and ARI, and mark the runs with under 2 cells of a reference cluster.

    Parameters
    ----------
    adata, key, ax
        As in :func:`stability`.
    """
    runs = get.stability_runs(adata, key)
    group_labels = _common.format_labels(runs.get("left_out", ()))
    ax = _common.prepare_axes(ax, max(24, 4 + 0.8 * len(group_labels)), 14 + _common.estimate_label_width(group_labels))
    marker_size = 5 if len(runs) <= 100 else 2
    ax.plot(runs.index, runs["mean_score"], "o", color=BLUE, markersize=marker_size, label="Mean balanced score")
    ax.plot(runs.index, runs["ari"], "s", color=ORANGE, markersize=0.8 * marker_size, label="ARI")
    if (is_incomplete := runs["n_missing_clusters"] + runs["n_singleton_clusters"] > 0).any():
        label = "A cluster had under 2 cells"
        ax.plot(
            runs.index[is_incomplete],
            runs["ari"][is_incomplete],
            "o",
            color="black",
            fillstyle="none",
            markersize=2 * marker_size,
            label=label,
        )
    ax.set_ylim(min(ax.get_ylim()[0], 0.8), 1.01)
    ax.set(xlabel="Run", ylabel="Agreement with the reference")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if group_labels:
        ax.set_xticks(*_common.select_ticks(group_labels), rotation=90, fontsize="small")
        ax.set_xlabel("Left out")
    _common.add_legend(ax)
    _common.add_step_caption(ax, get.pipeline_steps(adata, key))
    return ax


def stability_pairs(adata: AnnData, key: ColumnKey = "leiden", *, ax: Axes | None = None) -> Axes:
    """Draw the fraction of cell pairs kept together (on the diagonal) and kept apart (off it).

    Parameters
    ----------
    adata, key, ax
        As in :func:`stability`.
    """
    pairs = get.stability_pairs(adata, key)
    labels = _common.format_labels(pairs.index)
    side_length = (
        4 + _common.estimate_label_width(labels) + len(pairs) * (1.7 if len(pairs) <= MAX_ANNOTATED_CLUSTERS else 0.8)
    )
    ax = _common.prepare_axes(ax, side_length + 4, side_length)
    minimum = np.nanmin(pairs.to_numpy(), initial=0.9)
    image = ax.imshow(
        pairs,
        cmap=plt.get_cmap("magma").with_extremes(bad="lightgray"),
        vmin=minimum,
        vmax=1,
        interpolation_stage="data",
    )
    plt.colorbar(image, ax=ax, shrink=0.8, label="Pairs kept together (diagonal) or apart")
    if len(pairs) <= MAX_ANNOTATED_CLUSTERS:
        for row, column in np.argwhere(pairs.to_numpy() < 0.995):
            value = pairs.iat[row, column]
            color = "white" if value < minimum + 0.6 * (1 - minimum) else "black"
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", color=color, fontsize="x-small")
    ax.set_xticks(
        *_common.select_ticks(labels),
        rotation=90 if max(map(len, labels)) > 2 or len(pairs) > MAX_ANNOTATED_CLUSTERS else 0,
        fontsize="small",
    )
    ax.set_yticks(*_common.select_ticks(labels), fontsize="small")
    stored = read_stability(adata, key)
    ax.set(xlabel=_common.format_label(stored.key), ylabel=_common.format_label(stored.key))
    _common.add_step_caption(ax, stored.result.steps)
    return ax
