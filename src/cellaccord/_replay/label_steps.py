"""Steps after the clusterer. They use the reference clustering to decide which clusters of a run they apply to."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, override

import numpy as np

from .._cluster.protocol import Clusterer
from .._stability.contingency import ContingencyTable


@dataclass(frozen=True, eq=False)
class LabelStep(ABC):
    """A transformation of labels. `parent_codes` is the clustering of all cells that it was originally applied to."""

    name: ClassVar[str]

    parent_name: str
    parent_codes: np.ndarray

    @abstractmethod
    def apply(self, labels: np.ndarray, data: Any, cell_indices: np.ndarray, seed: int | None) -> np.ndarray:
        """Return new labels. `data` is the clusterer's input, and `seed` overrides the step's own."""

    @abstractmethod
    def describe(self) -> str:
        """Return the parameters as text for the table of steps."""

    def _match_parents(self, labels: np.ndarray, cell_indices: np.ndarray) -> np.ndarray:
        """Return, for each cell, the parent cluster that overlaps most with its cluster in the run."""
        return ContingencyTable.from_labels(self.parent_codes[cell_indices], labels).match_run_clusters()[labels]

    def _describe_matching(self) -> str:
        return f"uses the reference: the clusters of a run are matched to {self.parent_name} by overlap"


@dataclass(frozen=True, eq=False)
class MergeStep(LabelStep):
    """An annotation, which gives each parent cluster one of fewer labels."""

    name = "annotation"

    merged_codes: np.ndarray

    @classmethod
    def from_reference(cls, parent_name: str, parent_codes: np.ndarray, reference: np.ndarray) -> MergeStep:
        """Read the mapping from `reference`. A parent cluster without any labeled cell keeps a label of its own."""
        merged_codes = reference.max() + 1 + np.arange(parent_codes.max() + 1, dtype=np.int32)
        merged_codes[parent_codes[reference >= 0]] = reference[reference >= 0]
        return cls(parent_name, parent_codes.astype(np.int32), merged_codes.astype(np.int32))

    @override
    def apply(self, labels: np.ndarray, data: Any, cell_indices: np.ndarray, seed: int | None) -> np.ndarray:
        return self.merged_codes[self._match_parents(labels, cell_indices)]

    @override
    def describe(self) -> str:
        counts = f"{len(self.merged_codes)} clusters joined into {len(np.unique(self.merged_codes))}"
        return f"{counts}; {self._describe_matching()}"


@dataclass(frozen=True, eq=False)
class SubclusterStep(LabelStep):
    """`scanpy.tl.leiden(restrict_to=...)`, which clusters the subgraph of some parent clusters."""

    name = "sub-clustering"

    selected_codes: np.ndarray
    clusterer: Clusterer

    @override
    def apply(self, labels: np.ndarray, data: Any, cell_indices: np.ndarray, seed: int | None) -> np.ndarray:
        selected = np.flatnonzero(np.isin(self._match_parents(labels, cell_indices), self.selected_codes))
        if len(selected) < 2:
            return labels
        new_labels = labels.copy()
        [sublabels] = self.clusterer.compute_labels(data[selected], [{} if seed is None else {"seed": seed}])
        new_labels[selected] = labels.max() + 1 + sublabels
        return new_labels

    @override
    def describe(self) -> str:
        return f"{self.clusterer.describe()}, in {len(self.selected_codes)} clusters; {self._describe_matching()}"
