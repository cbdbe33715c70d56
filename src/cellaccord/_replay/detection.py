"""The outcomes of a detector, and the error for a pipeline that cannot be replayed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .pipeline import Step

if TYPE_CHECKING:
    from .._adata.representations import Representation
    from .recipes import LibraryRecipe


@dataclass(frozen=True)
class Verified:
    """On all cells, `step` reproduces the detector's target from the stored coordinates `source`."""

    step: Step
    source: Representation


@dataclass(frozen=True)
class Unverified:
    """No candidate reproduces the detector's target. `reason` completes an error message."""

    reason: str


class ReplayError(ValueError):
    """The pipeline behind a clustering cannot be repeated. `recipe` is the closest one, if any is worth passing."""

    def __init__(self, message: str, recipe: LibraryRecipe | None = None) -> None:
        super().__init__(message)
        self.recipe = recipe
