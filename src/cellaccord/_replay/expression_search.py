"""The search for the steps from a stored matrix to the input of the PCA."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .._adata import matrices
from .._adata.provenance import find_provenance
from .._execution.threads import limit_all_threads
from .context import ReplayContext
from .detection import Unverified
from .expression import Expression
from .pipeline import Step
from .steps.gene_selection import FixedGenesStep, detect_gene_selection
from .steps.imputation import is_imputation_input, propose_imputation
from .steps.normalization import has_integer_values
from .steps.registry import CELL_STEP_PROPOSERS, GENE_STEP_PROPOSERS
from .targets import MAX_ERROR, EigenvectorTarget, Target

# Regression and scaling make a matrix dense, so they are not tried on more entries than this.
MAX_DENSE_ENTRIES = 2e8
# A candidate with a smaller error is accepted without trying the remaining ones.
ROUNDING_ERROR = 2e-5


class StoredMatrix(NamedTuple):
    """X, a layer or raw.X, and an AnnData with its genes."""

    name: str
    matrix: Any
    adata: AnnData


@dataclass(frozen=True, eq=False)
class ExpressionChain:
    """Steps that reproduce the PCA's input. `values[i]` is the input of `cell_steps[i]` on all cells."""

    source: StoredMatrix
    values: tuple[Expression, ...]
    cell_steps: tuple[Step, ...] = ()
    gene_indices: np.ndarray | None = None
    gene_steps: tuple[Step, ...] = ()
    # The step that selects `gene_indices`, if it was found, and the index in `values` of its input.
    selection: tuple[Step, int] | None = None

    def extend(self, steps: Sequence[Step | None], context: ReplayContext) -> ExpressionChain:
        """Append steps that read all genes, and apply them."""
        chain = self
        for step in filter(None, steps):
            value = step.apply(chain.values[-1], context.all_cells)
            chain = replace(chain, values=(*chain.values, value), cell_steps=(*chain.cell_steps, step))
        return chain

    def list_steps(self) -> list[Step]:
        """Return all steps in order."""
        steps = list(self.cell_steps)
        if self.selection is not None:
            steps.insert(self.selection[1], self.selection[0])
        return [*steps, *self.gene_steps]


def search_expression_chain(
    context: ReplayContext, targets: Sequence[Target], imputation_key: str | None, *, refits_genes: bool
) -> ExpressionChain | Unverified:
    """Return a chain that contains the imputation `imputation_key`, or for None no imputation.

    With `refits_genes`, the chain starts at the earliest matrix, and selects genes again. Otherwise it is the shortest.
    """
    failure, fallback = Unverified("no stored matrix reproduces it with the standard steps"), None
    sources = sorted(_list_stored_matrices(context.adata), key=_rank_by_precedence, reverse=not refits_genes)
    # A chain from a matrix of unknown origin could hide an imputation.
    sources = [source for source in sources if find_provenance(source.adata, source.matrix)[0] != "unknown"]
    with limit_all_threads():
        # The test without loadings is much slower, so it runs only if all others fail.
        for is_slow, source in product((False, True), sources):
            group = [target for target in targets if isinstance(target, EigenvectorTarget) == is_slow]
            if not group or (is_slow and fallback):
                continue
            imputation = None if imputation_key is None else propose_imputation(source.adata, imputation_key)
            if isinstance(imputation, Unverified):
                failure = imputation
            elif chain := _search_source(context, source, group, imputation):
                chain = _add_gene_selection(context, chain, refits_genes=refits_genes)
                if not refits_genes or chain.selection is None or chain.selection[0].get_status() == "redone":
                    return chain
                fallback = fallback or chain
    return fallback or failure


def _list_stored_matrices(adata: AnnData) -> list[StoredMatrix]:
    stored = [StoredMatrix(matrices.describe_matrix(name), matrix, adata) for name, matrix in adata.layers.items()]
    if adata.raw is not None:
        obs = adata.obs if isinstance(adata.obs, pd.DataFrame) else adata.obs.to_memory()
        raw_adata = AnnData(obs=obs, var=adata.raw.var, uns=adata.uns)
        stored.append(StoredMatrix("raw.X", adata.raw.X, raw_adata))
    return stored


def _rank_by_precedence(source: StoredMatrix) -> tuple[int, bool, bool]:
    """Order matrices as an analysis creates them: all genes before fewer, and counts before logarithms and scaling."""
    return -source.matrix.shape[1], not has_integer_values(source.matrix), _has_negative_values(source.matrix)


def _has_negative_values(matrix: Any) -> bool:
    return bool(matrices.take_rows(matrix, np.arange(min(20, matrix.shape[0]))).min(initial=0) < 0)


def _search_source(
    context: ReplayContext, source: StoredMatrix, targets: Sequence[Target], imputation: Any
) -> ExpressionChain | None:
    """Return the chain from `source` with the smallest error, if that is at most MAX_ERROR."""
    gene_map = _map_genes(context.adata.var_names, source.adata.var_names)
    if gene_map is None:
        return None
    matrix = matrices.load_matrix(source.matrix)
    start = ExpressionChain(source, (Expression(matrix.tocsr() if sp.issparse(matrix) else matrix),))
    candidates = [propose(context, targets[0].coordinates) for propose in GENE_STEP_PROPOSERS]
    # Combinations with fewer steps come first.
    combinations = sorted((tuple(filter(None, steps)) for steps in product(*candidates)), key=len)
    best_error, best_chain = MAX_ERROR, None
    for chain in _iterate_cell_chains(context, start, imputation):
        for target in targets:
            gene_indices = gene_map[target.gene_indices]
            tested = Expression(chain.values[-1].matrix[:, gene_indices[target.tested_indices]])
            for gene_steps in combinations if np.prod(tested.matrix.shape) <= MAX_DENSE_ENTRIES else [()]:
                value = tested
                for step in gene_steps:
                    value = step.get_fastest_variant().apply(value, context.all_cells)
                # A longer chain must be clearly better: some steps, such as scaling twice, change nothing.
                if (error := target.measure_error(value.matrix)) < best_error:
                    best_error, best_chain = error / 2, replace(chain, gene_indices=gene_indices, gene_steps=gene_steps)
                    if error < ROUNDING_ERROR:
                        return best_chain
    return best_chain


def _iterate_cell_chains(context: ReplayContext, start: ExpressionChain, imputation: Any) -> Iterator[ExpressionChain]:
    def iterate_extensions(chain: ExpressionChain) -> Iterator[ExpressionChain]:
        if _has_negative_values(matrix := chain.values[-1].matrix):
            yield chain
            return
        for steps in product(*(propose(context, matrix) for propose in CELL_STEP_PROPOSERS)):
            yield chain.extend(steps, context)

    if imputation is None:
        yield from iterate_extensions(start)
        return
    for chain in iterate_extensions(start):
        if is_imputation_input(start.source.adata, imputation.key, chain.values[-1].matrix):
            yield from iterate_extensions(chain.extend([imputation], context))
            return


def _map_genes(names: pd.Index, source_names: pd.Index) -> np.ndarray | None:
    """Return the index in `source_names` of each of `names`, or None if they cannot be matched."""
    if names.equals(source_names):
        return np.arange(len(names))
    return source_names.get_indexer(names) if source_names.is_unique and names.isin(source_names).all() else None


def _add_gene_selection(context: ReplayContext, chain: ExpressionChain, *, refits_genes: bool) -> ExpressionChain:
    gene_indices, matrix = np.asarray(chain.gene_indices), chain.values[-1].matrix
    if len(gene_indices) == matrix.shape[1] and "highly_variable" not in chain.source.adata.var:
        return chain
    fixed_step = FixedGenesStep(gene_indices)
    if refits_genes and len(gene_indices) < matrix.shape[1]:
        # Genes without any counts have no loadings, although no step removed them.
        if not abs(matrix[:, np.setdiff1d(np.arange(matrix.shape[1]), gene_indices)]).max():
            return chain
        for index, value in enumerate(chain.values):
            if step := detect_gene_selection(context, value, gene_indices):
                return replace(chain, selection=(step, index))
        fixed_step = replace(fixed_step, status="unverified")
    return replace(chain, selection=(fixed_step, len(chain.cell_steps)))
