"""The parameters of an imputation."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, Self

import numpy as np

type Solver = Literal["linear", "mean"]


@dataclass(frozen=True, kw_only=True)
class ImputationConfig:
    """All that determines the result except the data. The fields are stored under the names of their arguments."""

    flavor: str
    # None means that the ensemble strategy estimates it.
    n_clusters: int | None
    metric: Literal["spearman", "pearson"]
    threshold: float
    solver: Solver
    n_starts: int
    variance_limits: tuple[float, ...]
    exact: bool
    rng: int

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Self:
        """Read the stored parameters."""
        values = {field.name: params[field.name] for field in fields(cls)}
        values["variance_limits"] = tuple(values["variance_limits"])
        return cls(**values)

    def to_params(self) -> dict[str, Any]:
        """Return the parameters as values that h5ad and zarr can store."""
        return asdict(self) | {"variance_limits": np.array(self.variance_limits)}
