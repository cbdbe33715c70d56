"""The settings of a sweep."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._adata.references import ColumnKey
from .._adata.sweeps import read_sweep
from .._stability.sweep import PENALTY
from . import _common
from ._common import BLUE, GRAY, ORANGE

YELLOW = "#e69f00"


def stability_sweep(adata: AnnData, key: ColumnKey = "leiden", *, ax: Axes | None = None) -> Axes:
    """Draw the support and the mean ARI of each setting, mark the recommendation, and say why a setting fails.

    The upper panel shows the terms of the support: stable clusters above 0, and the penalties for unstable and
    redundant ones below. The lower panel, which is returned, shows the ARI beside that of one normal population.
    Its filled markers are settings that qualify, and its error bars are two standard errors.

    Parameters
    ----------
    adata, key, ax
        As in :func:`stability`.
    """
    result = read_sweep(adata, key)
    table, settings, (parameter, *graph_columns) = result.table, result.get_settings(), result.get_setting_columns()
    # One unused position separates the settings of two graphs.
    graph_indices = np.arange(len(settings)) // settings[parameter].nunique()
    positions = np.arange(len(settings)) + graph_indices
    has_support = "support" in table  # format 1 has no such column
    ax = _common.prepare_axes(ax, max(30, 5 + 2.2 * (positions[-1] + 1)), 30 if has_support else 17)
    _draw_ari(ax, table, positions)
    panels = [ax]
    if has_support:
        panels.append(_split_axes(ax))
        _draw_support(panels[1], table, positions)
    for position, value in zip(
        positions[settings["recommended"]], settings[parameter][settings["recommended"]], strict=True
    ):
        for panel in panels:
            label = f"Recommended: {value:g}" if panel is ax else None
            panel.axvspan(
                position - 0.45, position + 0.45, color="#009e73", alpha=0.15, linewidth=0, label=label, zorder=0
            )
    if not settings["recommended"].any():
        ax.text(0.5, 0.03, "No setting qualifies", transform=ax.transAxes, ha="center", color=ORANGE)
    for graph_index, rows in settings.groupby(graph_indices) if graph_columns else ():
        text = ", ".join(f"{name}={rows[name].iloc[0]}" for name in graph_columns)
        text = text if len(rows) > 4 else text.replace(", ", "\n")
        center = positions[graph_indices == graph_index].mean()
        ax.text(center, 0.12, text, ha="center", fontsize="small", transform=ax.get_xaxis_transform())
    tick_labels = [
        f"{value:g}\n({count})" for value, count in zip(settings[parameter], settings["n_clusters"], strict=True)
    ]
    ax.set_xticks(positions, tick_labels, fontsize="small")
    ax.set_xlabel(f"{'k' if parameter == 'k' else 'Resolution'} (clusters found)")
    for panel in panels:
        _common.add_legend(panel, 4)
    _common.add_step_caption(ax, result.steps)
    return ax


def _split_axes(ax: Axes) -> Axes:
    """Move `ax` to the lower half of its area, and return new Axes in the upper half."""
    if (spec := ax.get_subplotspec()) is None:
        left, bottom, width, height = ax.get_position().bounds
        ax.set_position((left, bottom, width, 0.4 * height))
        return ax.figure.add_axes((left, bottom + 0.5 * height, width, 0.5 * height), sharex=ax)
    grid = spec.subgridspec(2, 1, height_ratios=[5, 4])
    ax.set_subplotspec(grid[1])
    return ax.figure.add_subplot(grid[0], sharex=ax)


def _spread_values(values: pd.Series, positions: np.ndarray) -> np.ndarray:
    """Return `values` at their positions, with NaN between two graphs, which interrupts a line."""
    spread = np.full(positions[-1] + 1, np.nan)
    spread[positions] = values
    return spread


def _draw_ari(ax: Axes, table: pd.DataFrame, positions: np.ndarray) -> None:
    by_fraction = table.groupby("fraction")
    colors = [BLUE] if len(by_fraction) == 1 else plt.get_cmap("Blues")(np.linspace(0.45, 1, len(by_fraction)))
    for (fraction, rows), color in zip(by_fraction, colors, strict=True):
        ari, errors, null_ari = (_spread_values(rows[name], positions) for name in ("ari", "ari_se", "null_ari"))
        label = f"{fraction:.0%} of cells"
        ax.errorbar(
            np.arange(len(ari)),
            ari,
            2 * np.nan_to_num(errors),
            fmt="o-",
            color=color,
            markerfacecolor="white",
            label=label,
        )
        ax.plot(positions[rows["qualifies"]], rows["ari"][rows["qualifies"]], "o", color=color, zorder=3)
        ax.plot(null_ari, "--", color=GRAY, label="One population" if fraction == table["fraction"].min() else None)
    if table["qualifies"].any():
        ax.plot([], [], "o", color=BLUE, label="Qualifies")
    ax.set(ylabel="Mean ARI of runs", ylim=(-0.03, 1.06))


def _draw_support(ax: Axes, table: pd.DataFrame, positions: np.ndarray) -> None:
    by_setting = table.groupby(np.arange(len(table)) // table["fraction"].nunique())
    means = by_setting[["n_clusters", "n_stable", "n_redundant", "support"]].mean()
    unstable = -PENALTY * (means["n_clusters"] - means["n_stable"])
    ax.bar(positions, means["n_stable"], 0.6, color=BLUE, label="Stable clusters")
    ax.bar(positions, unstable, 0.6, color=ORANGE, label=f"Unstable (-{PENALTY} each)")
    ax.bar(
        positions, -PENALTY * means["n_redundant"], 0.6, unstable, color=YELLOW, label=f"Redundant (-{PENALTY} each)"
    )
    ax.plot(
        _spread_values(means["support"], positions), "D-", color="black", markersize=4, linewidth=1, label="Support"
    )
    ax.axhline(0, color="black", linewidth=0.5)
    failures = by_setting["failure"].max()
    for position, failure in zip(positions[failures != ""], failures[failures != ""], strict=True):
        text = failure.replace(" ", "\n") if len(failure) > 6 else failure
        ax.text(
            position,
            0.98,
            text,
            ha="center",
            va="top",
            fontsize="x-small",
            color=ORANGE,
            transform=ax.get_xaxis_transform(),
        )
    bottom, top = min(ax.get_ylim()[0], -1), means["n_stable"].max() + 1
    ax.set(ylabel="Support", ylim=(bottom, top + 0.3 * (top - bottom) * (failures != "").any()))
    ax.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.tick_params(labelbottom=False)
    ax.grid(False)
