"""Execution of runs, with checkpoints and a progress bar."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from .. import _validation
from .._cluster.leiden import LeidenClusterer
from .._cluster.protocol import Clusterer
from .._execution import memory
from .._execution.cache import CheckpointFile, DirectoryPath
from .._execution.executors import Executor
from .._execution.progress import create_progress_bar, logger
from .fingerprint import compute_fingerprint
from .pipeline import ParamSets, Pipeline
from .worker import Task, load_leiden_libraries, load_refit_libraries, run_task

MAX_RUNS = 10_000
# Lower bounds of the time to cluster one cell, and to refit it too. They are used until the first run has been timed.
MIN_SECONDS_PER_CELL, MIN_REFIT_SECONDS_PER_CELL = 5e-6, 3e-5
# A job longer than the first value is announced, once its rate has been measured for the second.
LONG_JOB_SECONDS, ESTIMATE_DELAY_SECONDS = 60.0, 5.0


class Run(NamedTuple):
    """One subset of the cells, as a bit mask, and the parameter overrides with which it is clustered."""

    pipeline: Pipeline
    packed_cells: np.ndarray
    param_sets: ParamSets

    @classmethod
    def from_indices(cls, pipeline: Pipeline, cell_indices: np.ndarray, param_sets: ParamSets = ({},)) -> Self:
        """Pack ascending `cell_indices`, which keeps thousands of pending runs small."""
        return cls(pipeline, np.packbits(np.bincount(cell_indices).astype(bool)), param_sets)

    @property
    def cell_indices(self) -> np.ndarray:
        """The ascending indices of the run's cells."""
        return np.flatnonzero(np.unpackbits(self.packed_cells))


def validate_run_count(n_runs: int, cell_count: int, setting_count: int = 1) -> int:
    """Return `n_runs`, if the labels of that many runs fit in memory."""
    n_runs = _validation.validate_integer("n_runs", n_runs, minimum=1, maximum=MAX_RUNS)
    byte_count = cell_count * (10 * n_runs * setting_count + 500)
    memory.check_available_memory(byte_count, f"{n_runs:,} runs on {cell_count:,} cells", "Pass a smaller n_runs.")
    return n_runs


def create_executor(
    n_jobs: int | None, clusterer: Clusterer, cell_count: int, clustering_count: int, *, refits: bool = False
) -> Executor:
    """Return an executor for `clustering_count` calls of `clusterer`. By default, memory limits its worker count."""
    bytes_per_worker = clusterer.estimate_memory(cell_count)
    worker_count = _validation.resolve_worker_count(n_jobs)
    if n_jobs is None:
        worker_count = int(np.clip(memory.get_available_memory() // bytes_per_worker, 1, worker_count))
    memory.check_available_memory(
        worker_count * bytes_per_worker,
        f"Clustering {cell_count:,} cells with {worker_count} workers",
        "Pass a smaller n_jobs.",
    )
    executor = Executor(worker_count)
    if refits:
        executor.start_processes(cell_count * clustering_count * MIN_REFIT_SECONDS_PER_CELL, load_refit_libraries)
    elif not clusterer.releases_gil:
        executor.start_processes(cell_count * clustering_count * MIN_SECONDS_PER_CELL, load_leiden_libraries)
    return executor


def run_experiment(
    runs: Sequence[Run], executor: Executor, *, progress: bool, checkpoint: DirectoryPath | None = None
) -> list[list[np.ndarray]]:
    """Return the labels of each run for each of its parameter sets."""
    pipelines = list(dict.fromkeys(run.pipeline for run in runs))
    tasks = [Task(pipelines.index(run.pipeline), run.packed_cells, run.param_sets) for run in runs]
    files = []
    if checkpoint is not None:
        fingerprints = [compute_fingerprint(pipeline) for pipeline in pipelines]
        files = [
            CheckpointFile(checkpoint, (fingerprints[task.pipeline_index], task.packed_cells, repr(task.param_sets)))
            for task in tasks
        ]
    results: list[Any] = [file.load() for file in files] or [None] * len(runs)
    pending = [index for index, labels in enumerate(results) if labels is None]
    if not pending:
        return results

    first_run = runs[pending[0]]
    _limit_workers_to_memory(executor, pipelines)
    outputs = executor.map_tasks(
        partial(run_task, [pipeline.optimize() for pipeline in pipelines]),
        [tasks[index] for index in pending],
        releases_gil=all(pipeline.releases_gil for pipeline in pipelines),
        seconds_per_task=MIN_SECONDS_PER_CELL * len(first_run.cell_indices) * len(first_run.param_sets),
    )
    with closing(outputs), create_progress_bar("stability", len(pending), "run", enabled=progress) as progress_bar:
        for pending_index, labels in _log_long_job(outputs, len(pending), executor, first_run.pipeline.clusterer):
            results[pending[pending_index]] = labels
            if files:
                files[pending[pending_index]].save(labels)
            progress_bar.update()
    return results


def assemble_labels(cell_count: int, runs: Sequence[Run], results: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """Return cells x runs, with -1 for a cell that is not sampled. Each run has one parameter set."""
    labels = np.full((cell_count, len(runs)), -1, np.int32, order="F")
    for run_index, (run, [run_labels]) in enumerate(zip(runs, results, strict=True)):
        labels[run.cell_indices, run_index] = run_labels
    return labels


def _log_long_job[T](outputs: Iterator[T], run_count: int, executor: Executor, clusterer: Clusterer) -> Iterator[T]:
    """Yield `outputs`, and log the estimated duration of a long job once."""
    # The first run of each worker includes its startup, so the rate is measured from the last of those.
    yield from islice(outputs, executor.worker_count)
    start_time = time.perf_counter()
    for finished_count, output in enumerate(outputs, 1):
        yield output
        elapsed_seconds = time.perf_counter() - start_time
        if elapsed_seconds >= ESTIMATE_DELAY_SECONDS and finished_count >= executor.worker_count:
            if (total_seconds := elapsed_seconds * run_count / finished_count) > LONG_JOB_SECONDS:
                message = f"{run_count:,} runs will take about {total_seconds / 60:.1f} minutes."
                if isinstance(clusterer, LeidenClusterer) and clusterer.library != "native":
                    message += f' engine="native" clusters several times faster than {clusterer.library}.'
                logger.warning(message)
            break
    yield from outputs


def _limit_workers_to_memory(executor: Executor, pipelines: Sequence[Pipeline]) -> None:
    """Use fewer workers if each needs its own copies of an expression matrix."""
    bytes_per_worker = max(pipeline.source.working_bytes for pipeline in pipelines) + 1
    executor.worker_count = int(np.clip(memory.get_available_memory() // bytes_per_worker, 1, executor.worker_count))
