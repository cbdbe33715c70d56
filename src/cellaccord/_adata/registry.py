"""All kinds of stored results."""

from collections.abc import Callable, Iterator
from typing import Any

from anndata import AnnData

from .clusterings import KMeansResult, StandardLeidenResult
from .hierarchies import ConsensusResult, MergeResult
from .imputation import AuditResult, ImputationResult, read_audit, read_output
from .results import Result
from .separation import SeparationResult, read_separation
from .stability import StabilityResult, read_stability
from .sweeps import SweepResult, read_sweep

# Each kind, with a function of an AnnData and a uns key that raises StaleResultError if the result is stale.
RESULT_READERS: dict[type[Result], Callable[[AnnData, str], Any]] = {
    ImputationResult: lambda adata, key: read_output(adata, key, "obsm"),
    AuditResult: lambda adata, key: read_audit(adata, key.removesuffix("_audit")),
    KMeansResult: KMeansResult.read,
    StandardLeidenResult: StandardLeidenResult.read,
    StabilityResult: read_stability,
    SweepResult: read_sweep,
    MergeResult: MergeResult.read_current,
    ConsensusResult: ConsensusResult.read_current,
    SeparationResult: read_separation,
}


def iterate_results(adata: AnnData) -> Iterator[tuple[str, type[Result]]]:
    """Yield the uns key and the kind of each stored result."""
    for result_type in RESULT_READERS:
        for key in result_type.list_keys(adata):
            yield key, result_type


def list_score_outputs(adata: AnnData, slot: str) -> set[str]:
    """Return the keys in `slot` that hold scores of a clustering. No pipeline reads them."""
    return {
        name
        for key, result_type in iterate_results(adata)
        if result_type.SCORES_CLUSTERING
        for name in result_type.get_slots(key).get(slot, ())
    }
