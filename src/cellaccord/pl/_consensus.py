"""The consensus matrix."""

import matplotlib.pyplot as plt
import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .. import _validation, get
from .._adata import imputation
from .._adata.references import ColumnKey
from . import _common

MAX_GROUP_LABELS = 80


def consensus(
    adata: AnnData,
    groupby: ColumnKey | None = None,
    *,
    key: str = "ccimpute",
    max_cells: int = 1000,
    ax: Axes | None = None,
) -> Axes:
    """Draw the exact consensus, before its threshold, with cells ordered by group.

    Parameters
    ----------
    adata
        An imputed AnnData.
    groupby
        An obs column. By default the communities of the consensus.
    key
        The imputation's ``key_added``.
    max_cells
        The maximum number of cells to draw. They are evenly spaced in the order of the groups.
    ax
        Axes to draw on.
    """
    groups = imputation.read_groups(adata, key, groupby)
    order = np.lexsort((*np.asarray(imputation.read_output(adata, key, "obsm")).T, groups.codes))
    cell_count = min(_validation.validate_integer("max_cells", max_cells, minimum=2), len(order))
    cell_indices = order[np.linspace(0, len(order) - 1, cell_count).round().astype(int)]
    matrix = get.consensus(adata, cell_indices, key=key, threshold=0).to_numpy() + np.eye(cell_count)

    labels = _common.format_labels(groups.categories)
    starts, stops = (
        np.searchsorted(groups.codes[cell_indices], np.arange(len(labels)), side) for side in ("left", "right")
    )
    drawn_groups = np.flatnonzero(stops > starts)
    labeled_groups = np.sort(drawn_groups[np.argsort((starts - stops)[drawn_groups], kind="stable")[:MAX_GROUP_LABELS]])
    height = max(19, 4 + 0.9 * len(labeled_groups))
    ax = _common.prepare_axes(ax, height + 5 + _common.estimate_label_width(labels), height)
    image = ax.imshow(matrix, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    plt.colorbar(image, ax=ax, shrink=0.8, label="Fraction of clusterings that join the two cells")
    bar_width = 0.03 * cell_count
    colors = _common.get_category_colors(adata, groupby, groups.categories[drawn_groups])
    ax.barh(
        starts[drawn_groups] - 0.5,
        bar_width,
        (stops - starts)[drawn_groups],
        -0.5 - bar_width,
        align="edge",
        color=colors,
    )
    # The labels of small adjacent groups would overlap, so each is offset and connected to its group.
    centers = (starts + stops - 1)[labeled_groups] / 2
    min_distance = cell_count * min(0.85 / (height - 4), 1 / max(len(labeled_groups), 1))
    positions = _separate_positions(centers, min_distance, cell_count)
    for group, center, position in zip(labeled_groups, centers, positions, strict=True):
        ax.annotate(
            labels[group],
            (-0.5 - bar_width, center),
            (-0.5 - 2.5 * bar_width, position),
            ha="right",
            va="center",
            fontsize="small",
            arrowprops={"arrowstyle": "-", "linewidth": 0.5, "relpos": (1, 0.5), "shrinkA": 1, "shrinkB": 0},
            annotation_clip=False,
        )
    ax.set(xticks=[], yticks=[], xlim=(-0.5 - bar_width, cell_count - 0.5), ylim=(cell_count - 0.5, -0.5))
    ax.set_xlabel(f"{cell_count:,} cells" if cell_count == len(order) else f"{cell_count:,} of {len(order):,} cells")
    return ax


def _separate_positions(positions: np.ndarray, min_distance: float, maximum: float) -> np.ndarray:
    """Shift ascending `positions` so that they are at least `min_distance` apart and at most `maximum`."""
    offsets = min_distance * np.arange(len(positions))
    return np.minimum(np.maximum.accumulate(positions - offsets), maximum - offsets.max(initial=0)) + offsets
