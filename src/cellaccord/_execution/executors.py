"""Execution of independent tasks on threads, on worker processes or on a Dask cluster."""

import os
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any, Self

import joblib
from joblib.externals.loky import get_reusable_executor

from .threads import map_library_calls

# The time to start worker processes. Shorter jobs run in the calling process.
STARTUP_SECONDS = 1.0
PARENT_POLL_SECONDS = 1.0


class Executor:
    """The workers of one call, as a context manager. An exception terminates the worker processes."""

    def __init__(self, worker_count: int) -> None:
        self.worker_count = worker_count
        self._startup_results: Iterable[None] = ()
        self._has_processes = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with suppress(KeyboardInterrupt):  # SIGINT also reaches the processes that are starting
            self._wait_for_startup()
        if error_type is not None and self._has_processes:
            get_reusable_executor(reuse=True).shutdown(kill_workers=True)

    def start_processes(self, estimated_seconds: float, load_libraries: Callable[[], None]) -> None:
        """Start the processes of a long job in the background, while the caller prepares the job on one core."""
        if self.worker_count > 1 and estimated_seconds >= 2 * STARTUP_SECONDS and _get_dask_client() is None:
            self._startup_results = self._run_in_processes([joblib.delayed(load_libraries)()] * self.worker_count)

    def map_tasks[T, R](
        self, function: Callable[[T], R], tasks: Sequence[T], *, releases_gil: bool, seconds_per_task: float
    ) -> Generator[tuple[int, R]]:
        """Yield the index and result of each task, in any order. `seconds_per_task` is an initial estimate."""
        self._wait_for_startup()
        if (client := _get_dask_client()) is not None:
            from .dask_executor import map_on_cluster

            yield from map_on_cluster(client, function, tasks, is_thread_safe=releases_gil)
            return
        if releases_gil:
            with closing(map_library_calls(function, tasks, self.worker_count)) as results:
                yield from enumerate(results)
            return
        for index, task in enumerate(tasks):
            remaining = range(index, len(tasks))
            if min(self.worker_count, len(remaining)) > 1 and seconds_per_task * len(remaining) >= 2 * STARTUP_SECONDS:
                yield from self._run_in_processes(
                    [joblib.delayed(_run_task)(function, task_index, tasks[task_index]) for task_index in remaining]
                )
                return
            start_time = time.perf_counter()
            result = function(task)
            seconds_per_task = time.perf_counter() - start_time
            yield index, result

    def _run_in_processes(self, calls: Iterable[Any]) -> Iterator[Any]:
        self._has_processes = True
        # Large arrays are sent once, as copy-on-write memory maps.
        return joblib.Parallel(
            self.worker_count,
            backend="loky",
            return_as="generator_unordered",
            mmap_mode="c",
            initializer=_start_parent_watchdog,
            initargs=(os.getpid(),),
        )(calls)

    def _wait_for_startup(self) -> None:
        results, self._startup_results = self._startup_results, ()
        list(results)


def _run_task[T, R](function: Callable[[T], R], index: int, task: T) -> tuple[int, R]:
    return index, function(task)


def _start_parent_watchdog(parent_id: int) -> None:
    """Exit when the parent process no longer exists. After SIGKILL it cannot terminate its workers."""

    def wait_for_parent() -> None:
        import psutil

        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(PARENT_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()


def _get_dask_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None
