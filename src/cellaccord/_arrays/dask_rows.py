"""Row blocks of a Dask array, on whichever scheduler is active."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp

from .backend import Device
from .blocks import Block, convert_to_block

# Results are returned in batches of this many blocks per worker thread, which bounds their memory.
BLOCKS_PER_THREAD = 8


@dataclass(frozen=True)
class DaskRows:
    """A Dask array whose chunks span all genes."""

    array: da.Array
    thread_count: int
    device: Device = field(default="cpu", init=False)

    @classmethod
    def from_array(cls, array: da.Array, thread_count: int) -> DaskRows:
        """Wrap an array, joining its chunks along the genes."""
        if np.isnan(array.shape).any():
            raise ValueError("The Dask array has chunks of unknown size. Call .compute_chunk_sizes() on it.")
        scheduler = getattr(dask.base.get_scheduler(collections=[array]), "__self__", None)
        if hasattr(scheduler, "nthreads"):
            thread_count = max(sum(scheduler.nthreads().values()), thread_count)  # type: ignore[union-attr]
        return cls(array if array.numblocks[1] == 1 else array.rechunk({0: "auto", 1: -1}), thread_count)

    @property
    def shape(self) -> tuple[int, int]:
        """Cells and genes."""
        return self.array.shape

    def map[T](self, function: Callable[[Block], T]) -> Iterator[T]:
        """Yield the function's result for each block, in row order."""
        tasks, batch_size = self._delay_blocks(_apply_to_block, function), BLOCKS_PER_THREAD * self.thread_count
        for first in range(0, len(tasks), batch_size):
            yield from dask.compute(*tasks[first : first + batch_size])

    def map_lazily(self, function: Callable[[Block], Block], dtype: np.dtype) -> da.Array:
        """Return the array of the function's blocks, sparse if the input's are, without computing it."""
        meta = da.utils.meta_from_array(self.array)
        meta = sp.csr_matrix((0, 0), dtype=dtype) if sp.issparse(meta) else np.empty((0, 0), dtype)
        tasks = zip(self._delay_blocks(_apply_to_chunk, function), self.array.chunks[0], strict=True)
        return da.concatenate(
            [da.from_delayed(task, (row_count, self.shape[1]), meta=meta) for task, row_count in tasks]
        )

    def _delay_blocks(self, apply: Callable[..., Any], function: Callable[[Block], Any]) -> list[Any]:
        shared = dask.delayed(_OpaqueFunction(function), traverse=False)  # one copy in the graph, not one per block
        starts = np.cumsum([0, *self.array.chunks[0][:-1]]).tolist()
        chunks = self.array.to_delayed().ravel()
        return [dask.delayed(apply)(shared, chunk, start) for chunk, start in zip(chunks, starts, strict=True)]


class _OpaqueFunction:
    """Hides a function from Dask, which would traverse or call it."""

    def __init__(self, function: Callable[[Block], Any]) -> None:
        self.function = function


def _apply_to_block(shared: _OpaqueFunction, chunk: Any, start: int) -> Any:
    return shared.function(convert_to_block(chunk, start))


def _apply_to_chunk(shared: _OpaqueFunction, chunk: Any, start: int) -> Any:
    result = _apply_to_block(shared, chunk, start).to_csr(chunk.shape[1])
    return result if sp.issparse(chunk) else result.toarray()
