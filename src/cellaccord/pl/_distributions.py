"""The distribution of a per-cell measure in each cluster."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from scipy.ndimage import gaussian_filter1d

from .. import _validation, get
from .._adata.references import ColumnKey
from .._adata.stability import read_stability
from . import _common

HALF_ROW_HEIGHT = 0.42


def stability(
    adata: AnnData,
    key: ColumnKey = "leiden",
    *,
    kind: Literal["violin", "box", "hist", "ecdf"] = "violin",
    measure: str = "score",
    jaccard: bool = True,
    seed_control: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw each cluster's per-cell scores, with its Jaccard index, seed control, eligible cells and verdict.

    Parameters
    ----------
    adata
        An AnnData with a stability result.
    key
        The clustering's column, or the result's ``key_added``.
    kind
        How each row shows its distribution. An ECDF rises from 0 to 1 within its row.
    measure
        ``"score"``, its components ``"together"`` and ``"apart"``, ``"jaccard"``, ``"element_centric"``,
        ``"leaves"`` or ``"std"``.
    jaccard
        Mark each cluster's mean Jaccard index, with its quartiles.
    seed_control
        Mark the median under other seeds, if :func:`cellaccord.tl.seed_stability` has been run.
    ax
        Axes to draw on.
    """
    draw_distribution = _DRAW_FUNCTIONS[_validation.validate_choice("kind", kind, _DRAW_FUNCTIONS)]
    _validation.validate_choice("measure", measure, _common.MEASURE_LABELS)
    stored = read_stability(adata, key)
    table = get.stability_clusters(adata, key)
    by_cluster = pd.Series(stored.get_measure(measure)).groupby(stored.clustering, observed=False)
    labels = [
        f"{label}  ({eligible_count:,}/{cell_count:,})"
        for label, eligible_count, cell_count in zip(
            _common.format_labels(table.index), by_cluster.count(), table["n_cells"], strict=True
        )
    ]
    verdicts = [_common.format_label(verdict, 2 * _common.MAX_LABEL_LENGTH) for verdict in table["verdict"]]
    ax = _common.prepare_axes(
        ax, 20 + _common.estimate_label_width(labels) + _common.estimate_label_width(verdicts), 7 + 1.15 * len(table)
    )

    rows = np.arange(len(table))
    for row, (_, values), color in zip(
        rows, by_cluster, _common.get_category_colors(adata, stored.key, table.index), strict=True
    ):
        if values.count():
            draw_distribution(ax, values.dropna().to_numpy(np.float64), int(row), color)
    marker_style: dict[str, Any] = {"linestyle": "", "zorder": 4, "clip_on": False}
    ax.plot(
        by_cluster.median(),
        rows,
        "|",
        color="black",
        markersize=9,
        markeredgewidth=1.5,
        label="Median cell",
        **marker_style,
    )
    if seed_control and (control := stored.find_seed_control()):
        medians = pd.Series(control.get_measure(measure)).groupby(stored.clustering, observed=False).median()
        ax.plot(
            medians,
            rows - 0.22,
            "v",
            color="black",
            markerfacecolor="white",
            markersize=5,
            label="Median, seeds only",
            **marker_style,
        )
    if jaccard:
        ax.hlines(rows + 0.22, table["jaccard_q25"], table["jaccard_q75"], color="black", linewidth=0.8, zorder=3)
        ax.plot(
            table["jaccard"],
            rows + 0.22,
            "D",
            color="black",
            markersize=3.5,
            label="Jaccard, with quartiles",
            **marker_style,
        )

    ax.set_xlim(max(min(ax.dataLim.x0, 0.9) - 0.03, -0.02), 1.02)
    ax.set(
        xlabel=_common.MEASURE_LABELS[measure] + ", and Jaccard index" * (jaccard and measure != "jaccard"),
        ylabel=f"{_common.format_label(stored.key)}  (eligible/all cells)",
    )
    _common.label_rows(ax, labels)
    verdict_axis = ax.secondary_yaxis("right")
    verdict_axis.set_yticks(*_common.select_ticks(verdicts), fontsize="small")
    verdict_axis.tick_params(length=0)
    for tick_label in verdict_axis.get_yticklabels():
        tick_label.set_color(_common.GRAY if tick_label.get_text() == "holds" else _common.ORANGE)
    _common.add_legend(ax)
    _common.add_step_caption(ax, stored.result.steps)
    return ax


def _draw_violin(ax: Axes, values: np.ndarray, row: int, color: Any) -> None:
    # A smoothed histogram approximates a kernel density estimate, which would take seconds on 500,000 cells.
    low, high = min(values.min(), values.max() - 0.004), values.max()
    counts, edges = np.histogram(values, 400, (low, high))
    bandwidth = max(
        0.9 * min(values.std(), np.ptp(np.quantile(values, [0.25, 0.75])) / 1.34) * len(values) ** -0.2, 0.004
    )
    density = gaussian_filter1d(counts.astype(float), bandwidth / (edges[1] - edges[0]))
    half_heights = HALF_ROW_HEIGHT * density / density.max()
    ax.fill_between(np.linspace(low, high, 400), row - half_heights, row + half_heights, color=color, linewidth=0.8)


def _draw_box(ax: Axes, values: np.ndarray, row: int, color: Any) -> None:
    minimum, lower_quartile, upper_quartile, maximum = np.quantile(values, [0, 0.25, 0.75, 1])
    ax.hlines(row, minimum, maximum, color=color, linewidth=1.2)
    ax.barh(row, upper_quartile - lower_quartile, 1.6 * HALF_ROW_HEIGHT, lower_quartile, color=color, edgecolor=color)


def _draw_histogram(ax: Axes, values: np.ndarray, row: int, color: Any) -> None:
    counts, edges = np.histogram(values, 100, (0, 1))
    nonempty_bins = np.flatnonzero(counts)
    ax.bar(
        edges[nonempty_bins],
        -2 * HALF_ROW_HEIGHT * counts[nonempty_bins] / counts.max(),
        0.01,
        row + HALF_ROW_HEIGHT,
        align="edge",
        color=color,
    )


def _draw_ecdf(ax: Axes, values: np.ndarray, row: int, color: Any) -> None:
    probabilities = np.linspace(0, 1, min(len(values), 500) + 1)
    quantiles = np.quantile(values, probabilities, method="inverted_cdf")
    heights = row + HALF_ROW_HEIGHT * (1 - 2 * probabilities)
    ax.fill_between(
        [*quantiles, 1], row + HALF_ROW_HEIGHT, [*heights, heights[-1]], step="post", color=color, linewidth=0.8
    )


_DRAW_FUNCTIONS = {"violin": _draw_violin, "box": _draw_box, "hist": _draw_histogram, "ecdf": _draw_ecdf}
