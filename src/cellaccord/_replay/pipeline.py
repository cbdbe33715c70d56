"""The pipeline: all that one run does, as plain data. Worker processes import this module, so its imports are light."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from .._cluster.protocol import Clusterer
from .._execution.threads import limit_all_threads

if TYPE_CHECKING:
    from .._adata.step_tables import StepStatus
    from .._neighbors.table import NeighborTable
    from .label_steps import LabelStep

type ParamSets = Sequence[Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class Source:
    """The stored data at which a run starts. `value[cell_indices]` selects the run's cells."""

    kind: str
    name: str
    value: Any
    # "unverified" if an earlier step should have been redone, but none reproduces this data.
    status: StepStatus = "fixed"
    # The estimated memory of one run's intermediate matrices.
    working_bytes: int = 0


@dataclass(frozen=True, eq=False)
class Step(ABC):
    """One transformation between the source and the clusterer."""

    name: ClassVar[str]

    @abstractmethod
    def apply(self, value: Any, cell_indices: np.ndarray) -> Any:
        """Transform `value`, which has one row for each of `cell_indices`. It must not be modified."""

    @abstractmethod
    def describe(self) -> str:
        """Return the parameters as text for the table of steps."""

    def get_status(self) -> StepStatus:
        """Return "redone" if the step is fitted to the run's cells."""
        return "redone"

    def get_min_cell_count(self) -> tuple[int, str]:
        """Return the smallest number of cells that the step accepts, and the cause of that limit."""
        return 2, "a comparison"

    def get_scanpy_variant(self) -> Self:
        """Return a step that calls scanpy, if this one is a faster implementation whose rounding differs."""
        return self

    def get_fastest_variant(self) -> Self:
        """Return the fastest implementation, whatever its rounding. The native engine reproduces no labels exactly."""
        return self


@dataclass(frozen=True, eq=False)
class Pipeline:
    """A source, the steps that transform it, a clusterer, and the steps that transform its labels."""

    source: Source
    steps: tuple[Step, ...]
    clusterer: Clusterer
    label_steps: tuple[LabelStep, ...] = ()
    # Gives the output of `steps` for any subset, if they only build a neighbor graph.
    neighbor_table: NeighborTable | None = None

    @property
    def releases_gil(self) -> bool:
        """Whether runs can share one process."""
        return self.clusterer.releases_gil and not self.optimize().steps

    def optimize(self) -> Self:
        """Return an equivalent pipeline that starts at the neighbor table, if there is one."""
        if self.neighbor_table is None:
            return self
        return replace(self, source=replace(self.source, value=self.neighbor_table), steps=(), neighbor_table=None)

    def compute_input(self, cell_indices: np.ndarray) -> Any:
        """Return the graph, coordinates or AnnData of ascending `cell_indices` that the clusterer receives."""
        pipeline = self.optimize()
        value = pipeline.source.value[cell_indices]
        # The summation order must be the same in the calling process and in a worker.
        limit: AbstractContextManager[None] = limit_all_threads() if pipeline.steps else nullcontext()
        with limit:
            for step in pipeline.steps:
                value = step.apply(value, cell_indices)
        return value

    def cluster_input(self, data: Any, cell_indices: np.ndarray, param_sets: ParamSets = ({},)) -> list[np.ndarray]:
        """Return the labels of `data` for each set of overrides of the clusterer's parameters."""
        results = self.clusterer.compute_labels(data, param_sets)
        for step in self.label_steps:
            results = [
                step.apply(labels, data, cell_indices, params.get("seed"))
                for labels, params in zip(results, param_sets, strict=True)
            ]
        return results

    def compute_labels(self, cell_indices: np.ndarray, param_sets: ParamSets = ({},)) -> list[np.ndarray]:
        """Run the entire pipeline on ascending `cell_indices`."""
        return self.cluster_input(self.compute_input(cell_indices), cell_indices, param_sets)

    def describe_steps(self) -> list[tuple[str, StepStatus, str]]:
        """Return the name, status and parameters of each step, starting with the source."""
        rows: list[tuple[str, StepStatus, str]] = [(self.source.kind, self.source.status, self.source.name)]
        rows += [(step.name, step.get_status(), step.describe()) for step in self.steps]
        rows.append((self.clusterer.name, "redone", self.clusterer.describe()))
        return rows + [(step.name, "redone", step.describe()) for step in self.label_steps]

    def validate_cell_count(self, cell_count: int) -> None:
        """Raise ValueError if a run with `cell_count` cells is too small for a step."""
        limits = [step.get_min_cell_count() for step in self.steps]
        minimum, cause = max([self.clusterer.get_min_cell_count(), *limits])
        if cell_count < minimum:
            raise ValueError(
                f"A run would have {cell_count} cells, too few for {cause}. "
                "Pass a larger fraction, or change the recipe."
            )
