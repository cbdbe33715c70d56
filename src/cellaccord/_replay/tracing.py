"""The trace from the coordinates that were clustered back to a stored matrix."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._adata import matrices
from .._adata.expression_input import find_expression_features
from .._adata.provenance import find_provenance, list_imputation_keys
from .._adata.representations import Representation
from .._arrays.normalization import log_normalize
from .context import ReplayContext
from .detection import Unverified, Verified
from .expression import Expression
from .expression_search import ExpressionChain, search_expression_chain
from .pipeline import Source, Step
from .steps.pca import CoordinatesStep, PcaStep
from .steps.registry import COORDINATE_DETECTORS
from .targets import StoredInput, find_stored_input, is_centered, is_orthogonal, list_targets

# A run holds about this many copies of its matrix.
MATRIX_COPIES = 4


class Embedding(NamedTuple):
    """Steps from a source to the clustered coordinates. On all cells, the first `known_count` give `known_value`."""

    source: Source
    steps: tuple[Step, ...]
    known_count: int
    known_value: Any


class Root(NamedTuple):
    """The earliest coordinates on the trace, the steps after them, and why no detector went further."""

    representation: Representation
    coordinates: Any
    steps: tuple[Step, ...]
    stored_input: StoredInput | None
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Trace:
    """Each part of the trace is computed on first use, because a run on fixed coordinates needs none of it."""

    context: ReplayContext
    representation: Representation
    _chains: dict[Any, ExpressionChain | Unverified] = field(default_factory=dict)

    @cached_property
    def root(self) -> Root:
        """Follow the coordinate steps back to a PCA or a matrix."""
        adata, representation = self.context.adata, self.representation
        steps: tuple[Step, ...] = ()
        for _ in range(len(adata.obsm) + 1):
            coordinates = replace(representation, n_pcs=None).read(adata)
            if representation.obsm is None:
                return Root(
                    representation, coordinates, steps, StoredInput(representation.layer, np.arange(adata.n_vars), None)
                )
            stored_input = find_stored_input(adata, coordinates)
            if stored_input is not None or is_orthogonal(coordinates):
                break
            outcomes = [detect(self.context, representation) for detect in COORDINATE_DETECTORS]
            verified = next((outcome for outcome in outcomes if isinstance(outcome, Verified)), None)
            if verified is None:
                reasons = tuple(outcome.reason for outcome in outcomes if isinstance(outcome, Unverified))
                return Root(representation, coordinates, steps, None, ("it is not a PCA of these cells", *reasons))
            representation, steps = verified.source, (verified.step, *steps)
        return Root(representation, coordinates, steps, stored_input)

    def find_imputation(self) -> str | Unverified | None:
        """Return the key of the imputation that the coordinates derive from, or None if their values are observed."""
        adata = self.context.adata
        if not (keys := list_imputation_keys(adata)):
            return None
        if (stored_input := self.root.stored_input) is not None:
            provenance, key = find_provenance(adata, adata.layers[stored_input.layer])
            if provenance != "unknown":
                return key
        chain = self._search_chain(None, refits_genes=False)
        if isinstance(chain, ExpressionChain):
            return find_provenance(chain.source.adata, chain.source.matrix)[1]
        return next(
            (key for key in keys if isinstance(self._search_chain(key, refits_genes=False), ExpressionChain)), chain
        )

    def create_pca_embedding(self) -> Embedding | Unverified:
        """Return the steps from the PCA's input, which is fixed."""
        if self.representation.obsm is None:
            return Unverified("it is not a PCA")
        if (stored_input := self.root.stored_input) is not None:
            name, gene_indices = matrices.describe_matrix(stored_input.layer), stored_input.gene_indices
            matrix = matrices.load_matrix(self.context.adata.layers[stored_input.layer])
            matrix = log_normalize(matrix, stored_input.target_sum, find_expression_features(self.context.adata))[
                :, gene_indices
            ]
        elif isinstance(chain := self._search_chain(None, refits_genes=False), Unverified):
            return chain
        else:
            name, value = chain.source.name, Expression(chain.values[-1].matrix, chain.gene_indices)
            for step in chain.gene_steps:
                value = step.apply(value, self.context.all_cells)
            matrix = value.get_selected_matrix()
        value = Expression(matrix.tocsr() if sp.issparse(matrix) else matrix)
        source = _create_source(f"{name}, with the {matrix.shape[1]:,} genes and the values of the stored PCA", value)
        return Embedding(source, self._list_embedding_steps(), 0, value)

    def create_chain_embedding(self, imputation_key: str | None, *, refits_genes: bool) -> Embedding | Unverified:
        """Return the steps from a stored matrix, through the imputation `imputation_key` if it is not None."""
        if isinstance(chain := self._search_chain(imputation_key, refits_genes=refits_genes), Unverified):
            return chain
        source = _create_source(chain.source.name, chain.values[0])
        if chain.values[0].matrix.min() < 0:
            source = replace(source, name=f"{source.name}, which is scaled", status="unverified")
        known_value = Expression(chain.values[-1].matrix, chain.gene_indices if chain.selection else None)
        steps = chain.list_steps()
        return Embedding(
            source, (*steps, *self._list_embedding_steps()), len(steps) - len(chain.gene_steps), known_value
        )

    def _search_chain(self, imputation_key: str | None, *, refits_genes: bool) -> ExpressionChain | Unverified:
        if (imputation_key, refits_genes) not in self._chains:
            targets = list_targets(self.context.adata, self.root.representation, self.root.coordinates)
            reason = ", and ".join(self.root.reasons) or "its PCA was fitted to other cells"
            self._chains[imputation_key, refits_genes] = (
                search_expression_chain(self.context, targets, imputation_key, refits_genes=refits_genes)
                if targets
                else Unverified(reason)
            )
        return self._chains[imputation_key, refits_genes]

    def _list_embedding_steps(self) -> tuple[Step, ...]:
        """Return the steps from the PCA's input to the clustered coordinates."""
        root = self.root
        stored_count = root.coordinates.shape[1]
        if root.representation.obsm is None:
            return (CoordinatesStep(stored_count),)
        # The means of a subset of the cells do not show whether the PCA was centered.
        zero_center = is_centered(root.coordinates) or not is_orthogonal(root.coordinates)
        has_gene_mask = "highly_variable" in self.context.adata.var
        steps = (
            PcaStep(root.representation.n_pcs or stored_count, stored_count, zero_center, has_gene_mask),
            *root.steps,
        )
        return (
            (*steps, CoordinatesStep(self.representation.n_pcs)) if root.steps and self.representation.n_pcs else steps
        )


def _create_source(name: str, value: Expression) -> Source:
    return Source("expression", name, value, working_bytes=MATRIX_COPIES * matrices.estimate_byte_count(value.matrix))
