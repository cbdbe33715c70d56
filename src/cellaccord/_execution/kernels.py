"""Decorators for numba kernels.

Kernels are single-threaded and release the GIL. Threads process whole blocks, and the results are combined in block
order, so they do not depend on the thread count.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def compile_kernel(function: Callable[..., Any], *, fastmath: bool = False) -> Any:
    """Compile `function` on its first call, and cache the machine code if a cache directory is writable."""
    create_dispatcher = partial(numba.njit, function, nogil=True, error_model="numpy", fastmath=fastmath)
    try:
        return create_dispatcher(cache=True)
    except RuntimeError:  # the package directory and the home directory are read-only, as in many containers
        return create_dispatcher()


compile_simd_kernel = partial(compile_kernel, fastmath=True)
