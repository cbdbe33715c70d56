"""Axes, colors and labels that all plots share."""

import textwrap
from collections.abc import Iterable, Sequence
from math import ceil
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection

from .._adata.references import ColumnKey, resolve_key
from .._adata.step_tables import summarize_step_table

BLUE, ORANGE, GRAY = "#0072b2", "#d55e00", "#8c8c8c"
MAX_LABEL_LENGTH = 36
MAX_CAPTION_LINE_LENGTH = 56
MAX_FIGURE_INCHES = 24
# The number of tick labels that fit on an axis of MAX_FIGURE_INCHES.
MAX_TICK_LABELS = 120
MEASURE_LABELS = {
    "score": "Balanced score",
    "together": "Fraction of its cluster kept together",
    "apart": "Fraction of other cells kept apart",
    "element_centric": "Element-centric agreement",
    "jaccard": "Jaccard index of its old and new cluster",
    "leaves": "Fraction of runs in which it leaves its cluster",
    "std": "Standard deviation of the score across runs",
}


def prepare_axes(ax: Axes | None, width: float = 0, height: float = 0) -> Axes:
    """Return `ax`, or new Axes. `width` and `height` are minimum sizes in text lines, up to MAX_FIGURE_INCHES."""
    if ax is None:
        line_inches = 1.45 * plt.rcParams["font.size"] / 72
        required_inches = np.minimum([width * line_inches, height * line_inches], MAX_FIGURE_INCHES)
        ax = plt.subplots(figsize=np.maximum(plt.rcParams["figure.figsize"], required_inches), layout="constrained")[1]
    ax.grid(False)
    return ax


def format_label(name: Any, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Abbreviate `name` to `max_length` characters, and escape it from matplotlib's mathtext parser."""
    name = str(name)
    if len(name) > max_length:
        name = f"{name[: max_length - 11]}…{name[-10:]}"
    return name.replace("$", r"\$")


def format_labels(names: Iterable[Any]) -> list[str]:
    """Apply `format_label` to each name, so that distinct names get distinct labels."""
    names = [str(name) for name in names]
    for max_length in (MAX_LABEL_LENGTH, 2 * MAX_LABEL_LENGTH):
        labels = [format_label(name, max_length) for name in names]
        if len(set(labels)) == len(set(names)):
            return labels
    return [f"{format_label(name)} [{number}]" for number, name in enumerate(names, 1)]


def estimate_label_width(labels: Sequence[str]) -> float:
    """Return the width of the longest label, in text lines."""
    return 0.38 * max(map(len, labels), default=0)


def select_ticks(labels: Sequence[str]) -> tuple[range, Sequence[str]]:
    """Return the indices and the labels of at most MAX_TICK_LABELS evenly spaced ticks."""
    step = max(ceil(len(labels) / MAX_TICK_LABELS), 1)
    return range(0, len(labels), step), labels[::step]


def get_category_colors(adata: AnnData, column: ColumnKey | None, names: Sequence[str]) -> list[Any]:
    """Return the colors that scanpy has assigned, or would assign, to the categories `names` of `column`."""
    key = resolve_key("groupby", column, "obs")
    if key is not None and isinstance(adata.obs[key].dtype, pd.CategoricalDtype):
        categories = [str(name) for name in adata.obs[key].cat.categories]
    else:
        categories = list(names)
    palette = adata.uns.get(f"{key}_colors", [])
    if len(palette) < len(categories):
        from scanpy.plotting.legacy import palettes  # scanpy.plotting lacks it under the V2 preset.

        color_cycle = plt.rcParams["axes.prop_cycle"].by_key().get("color", [])
        candidates = (color_cycle, palettes.default_20, palettes.default_28, palettes.default_102)
        palette = next((colors for colors in candidates if len(colors) >= len(categories)), [GRAY] * len(categories))
    color_by_category = dict(zip(categories, palette, strict=False))
    return [color_by_category[name] for name in names]


def add_legend(ax: Axes, column_count: int = 3) -> None:
    """Add the legend above `ax`, where it covers no data."""
    if ax.get_legend_handles_labels()[0]:
        legend = ax.legend(
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=column_count,
            frameon=False,
            fontsize="small",
            columnspacing=1,
        )
        for handle in legend.legend_handles:
            if isinstance(handle, PathCollection):  # The markers of large data sets are too small for a legend.
                handle.set_sizes([25])


def add_step_caption(ax: Axes, steps: pd.DataFrame) -> None:
    """List below the x label which steps the runs redid, and which were fixed."""
    ax.annotate(
        textwrap.fill(summarize_step_table(steps), MAX_CAPTION_LINE_LENGTH),
        (0.5, 0),
        (0, -3),
        xycoords=ax.xaxis.label,
        textcoords="offset points",
        ha="center",
        va="top",
        fontsize="small",
        color="dimgray",
        annotation_clip=False,
        gid="steps",
    )


def label_rows(ax: Axes, labels: Sequence[str]) -> None:
    """Label the rows 0, 1, ... of `ax` from top to bottom."""
    ax.set_yticks(*select_ticks(labels), fontsize="small")
    ax.set_ylim(len(labels) - 0.4, -0.6)
