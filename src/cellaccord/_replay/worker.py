"""The functions that a worker process calls. Importing this module loads neither anndata, pandas nor SciPy."""

from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

import numpy as np

from .._cluster.igraph_leiden import IgraphLeiden
from .._neighbors.connectivities import compute_connectivities
from .pipeline import ParamSets, Pipeline


class Task(NamedTuple):
    """A run that refers to its pipeline by index, so that each pipeline is sent to a cluster only once."""

    pipeline_index: int
    packed_cells: np.ndarray
    param_sets: ParamSets


def run_task(pipelines: Sequence[Pipeline], task: Task) -> list[np.ndarray]:
    """Return the labels of the task's cells for each of its parameter sets."""
    cell_indices = np.flatnonzero(np.unpackbits(task.packed_cells))
    return pipelines[task.pipeline_index].compute_labels(cell_indices, task.param_sets)


def load_leiden_libraries() -> None:
    """Import igraph and load the compiled kernels, by clustering two cells."""
    graph = compute_connectivities(np.array([[1], [0]], np.int32), np.ones((2, 1), np.float32), "umap")
    IgraphLeiden().compute_labels(graph)


def load_refit_libraries() -> None:
    """Also import the steps, with the libraries that they need."""
    import_module(".steps.registry", __package__)
    import_module("sklearn.decomposition")
    load_leiden_libraries()
