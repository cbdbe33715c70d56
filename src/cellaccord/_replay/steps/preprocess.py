"""The user's own `preprocess` function."""

from dataclasses import dataclass
from typing import Any, override

import numpy as np
from anndata import AnnData

from ..._adata.representations import Representation
from ..._neighbors.graph import Graph
from ..pipeline import Step
from ..user_functions import UserFunction


@dataclass(frozen=True, eq=False)
class PreprocessStep(Step):
    """A function that modifies an AnnData in place, or returns a new one."""

    name = "preprocess"

    function: UserFunction

    @override
    def apply(self, value: AnnData, cell_indices: np.ndarray) -> AnnData:
        names = value.obs_names.copy()
        result = self.function(value)
        result = result if isinstance(result, AnnData) else value
        if not result.obs_names.equals(names):
            raise ValueError("preprocess= removed or reordered cells. Filter cells before clustering, not in it.")
        return result

    @override
    def describe(self) -> str:
        return self.function.name


@dataclass(frozen=True, eq=False)
class ReadCoordinatesStep(Step):
    """The coordinates that `preprocess` has written."""

    name = "coordinates"

    representation: Representation

    @override
    def apply(self, value: AnnData, cell_indices: np.ndarray) -> Any:
        return self.representation.read(value)

    @override
    def describe(self) -> str:
        return f"{self.representation.name}, from preprocess"


@dataclass(frozen=True, eq=False)
class ReadGraphStep(Step):
    """The graph that `preprocess` has written."""

    name = "neighbors"

    graph_key: str

    @override
    def apply(self, value: AnnData, cell_indices: np.ndarray) -> Graph:
        return Graph.from_matrix(value.obsp[self.graph_key])

    @override
    def describe(self) -> str:
        return f"obsp[{self.graph_key!r}], from preprocess"
