"""The interface of a clustering algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

# The interpreter and the libraries of one worker process.
PROCESS_BYTES = 200_000_000


@dataclass(frozen=True, kw_only=True)
class Clusterer(ABC):
    """An algorithm with its parameters, as plain data that can be hashed and sent to a worker."""

    name: ClassVar[str]
    input_type: ClassVar[Literal["graph", "coordinates", "adata"]]
    # If True, runs share one process on threads. Otherwise each needs a worker process.
    releases_gil: ClassVar[bool] = False

    seed: int | None = 0

    @property
    def accepts_seed(self) -> bool:
        """Whether `seed` can be overridden."""
        return True

    def prepare_input(self, data: Any) -> Any:
        """Convert `data` to the library's representation. It must not depend on the resolution, k or the seed."""
        return data

    @abstractmethod
    def fit_predict(self, prepared_input: Any) -> Any:
        """Return one non-negative integer label per cell."""

    @abstractmethod
    def describe(self) -> str:
        """Return the parameters as text for the table of steps."""

    def with_params(self, **params: Any) -> Self:
        """Return a copy with other parameter values."""
        return replace(self, **params)

    def get_min_cell_count(self) -> tuple[int, str]:
        """Return the smallest number of cells that can be clustered, and the cause of that limit."""
        return 2, "a comparison"

    def estimate_memory(self, cell_count: int) -> int:
        """Return the bytes that one worker needs. The default fits igraph, with about 22 edges per cell."""
        return PROCESS_BYTES + 4000 * cell_count

    def compute_labels(self, data: Any, param_sets: Sequence[Mapping[str, Any]] = ({},)) -> list[np.ndarray]:
        """Cluster `data` once for each set of parameter overrides. They share one prepared input."""
        prepared_input = self.prepare_input(data)
        return [np.asarray(self.with_params(**params).fit_predict(prepared_input), np.int32) for params in param_sets]
