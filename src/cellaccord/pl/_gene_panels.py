"""Observed beside imputed values of several genes, as a dot plot or on an embedding."""

from math import ceil
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from . import _common

MAX_DOT_AREA, LEGEND_FRACTIONS = 150, (0.25, 0.5, 1.0)
GENES_PER_ROW, MAX_EMBEDDED_CELLS = 2, 50_000
# The distance between the origins of two tiles, whose side is 1.
TILE_STEP_X, TILE_STEP_Y = 1.1, 1.25
STATES = "observed", "imputed"


def draw_dot_plot(values: np.ndarray, genes: list[str], groups: pd.Categorical, ax: Axes | None) -> Axes:
    """Draw groups x genes, with two dots each. `values` is 2 x cells x genes: observed and imputed."""
    labels = _common.format_labels(groups.categories)
    ax = _common.prepare_axes(ax, 14 + _common.estimate_label_width(labels) + 3.2 * len(genes), 9 + 1.3 * len(labels))
    means, fractions = (
        np.stack([pd.DataFrame(state).groupby(groups, observed=False).mean().to_numpy() for state in tables])
        for tables in (values, values > 0)
    )
    states, rows, columns = np.indices(means.shape)
    # Each state is relative to its own largest mean, as in two dot plots with standard_scale="var".
    colors = means / np.maximum(means.max(axis=1, keepdims=True), 1e-30)
    style: dict[str, Any] = {"edgecolors": "dimgray", "linewidths": 0.3}
    dots = ax.scatter(
        columns + 0.4 * states - 0.2, rows, MAX_DOT_AREA * fractions, colors, cmap="Reds", vmin=0, vmax=1, **style
    )
    for column in range(1, len(genes)):
        ax.axvline(column - 0.5, color="lightgray", linewidth=0.8)
    for fraction in LEGEND_FRACTIONS:
        ax.plot(
            [],
            [],
            "o",
            color=_common.GRAY,
            markersize=np.sqrt(MAX_DOT_AREA * fraction),
            label=f"{fraction:.0%} non-zero",
        )
    ax.set_xticks(range(len(genes)), _common.format_labels(genes), rotation=90 if max(map(len, genes)) > 7 else 0)
    ax.set(xlim=(-0.5, len(genes) - 0.5), xlabel="Left dot: observed. Right dot: imputed.")
    plt.colorbar(dots, ax=ax, label="Mean, relative to the highest group", shrink=0.8)
    _common.label_rows(ax, labels)
    _common.add_legend(ax)
    return ax


def draw_embedding_tiles(values: np.ndarray, genes: list[str], points: np.ndarray, ax: Axes | None) -> Axes:
    """Draw two copies of the embedding for each gene, on one color scale."""
    row_count, column_count = ceil(len(genes) / GENES_PER_ROW), 2 * min(len(genes), GENES_PER_ROW)
    ax = _common.prepare_axes(ax, 6 + 11 * column_count, 12 * row_count)
    cells = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(points).all(axis=1)))[:MAX_EMBEDDED_CELLS]
    points = (points[cells] - points[cells].min(axis=0)) / np.maximum(np.ptp(points[cells], axis=0), 1e-30)
    colormap = plt.get_cmap("viridis_r").with_extremes(under="lightgray")
    size = float(np.clip(6000 / len(cells), 0.2, 12))
    for gene_index, label in enumerate(_common.format_labels(genes)):
        gene_values = values[:, cells, gene_index]
        limit = np.quantile(gene_values[1][gene_values[1] > 0], 0.99) if gene_values.any() else 1
        for state_index, state in enumerate(STATES):
            row, column = divmod(2 * gene_index + state_index, column_count)
            origin, order = (
                np.array([TILE_STEP_X * column, -TILE_STEP_Y * row]),
                np.argsort(gene_values[state_index], kind="stable"),
            )
            x, y = (points[order] + origin).T
            colors = gene_values[state_index, order] / limit
            markers = ax.scatter(x, y, size, colors, cmap=colormap, vmin=1e-9, vmax=1, linewidths=0, rasterized=True)
            ax.text(origin[0] + 0.5, origin[1] + 1.04, f"{label}, {state}", ha="center", va="bottom")
    ax.set(aspect="equal", ylim=(-TILE_STEP_Y * (row_count - 1) - 0.05, 1.2))
    ax.set_axis_off()
    plt.colorbar(markers, ax=ax, label="Relative expression (gray: zero)", shrink=0.6)
    return ax
