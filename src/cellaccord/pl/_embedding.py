"""Stability measures on a two-dimensional embedding."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patheffects import withStroke

from .. import _validation
from .._adata.columns import read_labels
from .._adata.references import ColumnKey, ObsmKey, resolve_key
from .._adata.stability import StabilityResult, read_stability
from . import _common

MAX_LABELED_CLUSTERS = 100


def stability_embedding(
    adata: AnnData,
    key: ColumnKey = "leiden",
    *,
    basis: ObsmKey | None = None,
    measure: str = "score",
    label_clusters: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Color the cells of an embedding by a stability measure, with the least stable cells on top.

    Parameters
    ----------
    adata, key
        As in :func:`stability`.
    basis
        The obsm key, with or without ``X_``. By default the first of UMAP, t-SNE and PCA that is stored.
    measure
        As in :func:`stability`, or ``"cluster"`` to color the cells by their cluster, which needs no result.
    label_clusters
        Write the name of each cluster on its cells. At most the 100 largest clusters are labeled.
    ax
        Axes to draw on.
    """
    _validation.validate_choice("measure", measure, [*_common.MEASURE_LABELS, "cluster"])
    column = resolve_key("key", key, "obs")
    if measure == "cluster" and column not in StabilityResult.list_keys(adata):
        stored, clustering = None, read_labels(adata, column)
    else:
        stored = read_stability(adata, key)
        column, clustering = stored.key, stored.clustering
    basis = resolve_key("basis", basis, "obsm")
    obsm_key = find_embedding(adata, ("umap", "tsne", "pca", f"pca_{column}") if basis is None else (basis,))
    points = np.asarray(adata.obsm[obsm_key])[:, :2].astype(float)
    ax = _common.prepare_axes(ax, 22, 17)
    style: dict[str, Any] = {"s": float(np.clip(30_000 / len(points), 0.3, 40)), "linewidths": 0, "rasterized": True}
    if stored is None or measure == "cluster":
        colors = _common.get_category_colors(adata, column, clustering.categories)
        ax.scatter(points[:, 0], points[:, 1], c=to_rgba_array([*colors, "lightgray"])[clustering.codes], **style)
    else:
        _draw_measure(ax, points, stored.get_measure(measure), measure, style)
    if label_clusters:
        _draw_cluster_labels(ax, points, clustering)
    axis_name = "PC" if "pca" in obsm_key.lower() else _common.format_label(obsm_key.removeprefix("X_").upper())
    ax.set(xticks=[], yticks=[], xlabel=f"{axis_name}1", ylabel=f"{axis_name}2")
    _common.add_legend(ax)
    if stored is not None:
        _common.add_step_caption(ax, stored.result.steps)
    return ax


def find_embedding(adata: AnnData, names: Sequence[str]) -> str:
    """Return the obsm key of the first of `names` that is stored. An exact match precedes one that ignores case."""
    obsm: dict[str, Any] = dict(adata.obsm)
    keys = [key for key, value in obsm.items() if len(value.shape) == 2 and value.shape[1] >= 2]
    keys_by_name = {key.lower(): key for key in keys} | {key: key for key in keys}
    for name in names:
        if obsm_key := keys_by_name.get(f"X_{name}") or keys_by_name.get(name) or keys_by_name.get(f"x_{name}"):
            return obsm_key
    raise KeyError(
        f"obsm has no embedding named {_validation.format_names(names)} with at least 2 columns. "
        f"Pass basis= one of {_validation.format_names(keys)}."
    )


def _draw_measure(ax: Axes, points: np.ndarray, values: np.ndarray, measure: str, style: dict[str, Any]) -> None:
    is_higher_better = measure not in ("leaves", "std")
    is_missing = np.isnan(values)
    order = np.argsort(-values if is_higher_better else values, kind="stable")[: np.sum(~is_missing)]  # NaN is last.
    if is_missing.any():
        ax.scatter(*points[is_missing].T, color="lightgray", label=f"Never eligible ({is_missing.sum():,})", **style)
    color_scale: dict[str, Any] = (
        {"cmap": "viridis", "vmin": values[order].min(initial=0.9), "vmax": 1}
        if is_higher_better
        else {"cmap": "viridis_r", "vmin": 0}
    )
    markers = ax.scatter(points[order, 0], points[order, 1], c=values[order], **color_scale, **style)
    plt.colorbar(markers, ax=ax, label=_common.MEASURE_LABELS[measure], shrink=0.8)


def _draw_cluster_labels(ax: Axes, points: np.ndarray, clustering: pd.Categorical) -> None:
    labels = _common.format_labels(clustering.categories)
    font_size = "large" if sum(map(len, labels)) <= 50 else "small"
    # Each of many clusters is about as small as its label, which would cover it.
    alignment = "center" if len(labels) <= 30 else "bottom"
    is_drawn = np.isfinite(points).all(axis=1) & (clustering.codes >= 0)
    for code in pd.Series(clustering.codes[is_drawn]).value_counts().index[:MAX_LABELED_CLUSTERS]:
        cluster_points = points[is_drawn & (clustering.codes == code)]
        # The median of a cluster with several components can lie outside all of them, so its nearest cell is used.
        x, y = cluster_points[np.linalg.norm(cluster_points - np.median(cluster_points, axis=0), axis=1).argmin()]
        ax.text(
            x,
            y,
            labels[code],
            ha="center",
            va=alignment,
            fontsize=font_size,
            fontweight="bold",
            path_effects=[withStroke(linewidth=4, foreground="white")],
            in_layout=False,
        )
