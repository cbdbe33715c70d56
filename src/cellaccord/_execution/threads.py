"""Thread pools whose results do not depend on the thread count."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController, threadpool_limits


def map_in_threads[T, U](function: Callable[[U], T], items: Iterable[U], thread_count: int) -> Generator[T]:
    """Yield the results in order. At most two per thread are buffered, which bounds the memory."""
    executor = ThreadPoolExecutor(thread_count)
    try:
        yield from executor.map(function, items, buffersize=2 * thread_count)
    finally:
        executor.shutdown(cancel_futures=True)


def map_library_calls[T, U](function: Callable[[U], T], items: Iterable[U], thread_count: int) -> Generator[T]:
    """Run `map_in_threads` on a function that calls scikit-learn or BLAS, whose own thread pools are disabled."""

    def call_function(item: U) -> T:
        with limit_library_threads():  # the OpenMP limit is per thread
            return function(item)

    with limit_library_threads():  # the BLAS limit is per process, so threads that each restore it would race
        yield from map_in_threads(call_function, items, thread_count)


def limit_library_threads() -> AbstractContextManager[object]:
    """Limit scikit-learn and BLAS to one thread. With more, the summation order and the order of ties vary."""
    return _get_controller().limit(limits=1)


@contextmanager
def limit_all_threads() -> Generator[None]:
    """Limit numba and every loaded library to one thread, including those that a user's function has imported."""
    import numba

    thread_count = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        numba.set_num_threads(thread_count)


@cache
def _get_controller() -> ThreadpoolController:
    import sklearn  # noqa: F401  # the controller finds only libraries that are loaded

    return ThreadpoolController()
