"""Execution of tasks on an active Dask cluster."""

import pickle
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import cloudpickle
from distributed import Client, as_completed

# The threads of one Dask worker share scanpy's settings and igraph's random number generator.
_process_lock = threading.Lock()


def map_on_cluster[T, R](
    client: Client, function: Callable[[T], R], tasks: Sequence[T], *, is_thread_safe: bool
) -> Iterator[tuple[int, R]]:
    """Yield the index and result of each task, in any order. `function`, with its data, is sent once."""
    name = f"cellaccord-{uuid.uuid4().hex}"
    # Submitted, not scattered: the scheduler keeps the arguments of a task, so they survive the loss of a worker.
    shared_function = client.submit(pickle.loads, cloudpickle.dumps(function), key=name)
    futures = {
        client.submit(_run_task, shared_function, task, is_thread_safe, key=f"{name}-{index}"): index
        for index, task in enumerate(tasks)
    }
    try:
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        client.cancel([shared_function, *futures])


def _run_task(function: Callable[[Any], Any], task: Any, is_thread_safe: bool) -> Any:
    with nullcontext() if is_thread_safe else _process_lock:
        return function(task)
