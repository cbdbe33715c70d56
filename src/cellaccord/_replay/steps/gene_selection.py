"""`scanpy.pp.highly_variable_genes`, or a fixed set of genes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, override

import numpy as np
import pandas as pd
from anndata.acc import A

from ..._adata.scanpy_records import convert_scalar
from ..._arrays.dispersion import select_dispersed_genes
from ..context import ReplayContext
from ..expression import Expression, is_csr, wrap_matrix
from ..pipeline import Step
from .normalization import has_integer_values

if TYPE_CHECKING:
    from ..._adata.step_tables import StepStatus

MAX_BATCH_CANDIDATES = 4
# Genes with equal dispersions can be selected in either order.
MIN_JACCARD = 0.99


@dataclass(frozen=True, eq=False)
class FixedGenesStep(Step):
    """The genes that were selected on all cells."""

    name = "gene selection"

    gene_indices: np.ndarray
    status: StepStatus = "fixed"

    @override
    def apply(self, value: Expression, cell_indices: np.ndarray) -> Expression:
        return replace(value, gene_indices=self.gene_indices)

    @override
    def get_status(self) -> StepStatus:
        return self.status

    @override
    def describe(self) -> str:
        return f"the {len(self.gene_indices):,} genes of the stored PCA"


@dataclass(frozen=True, eq=False)
class VariableGenesStep(Step):
    """The `gene_count` most variable genes; for None, those within scanpy's default cutoffs."""

    name = "gene selection"

    flavor: Any
    gene_count: int | None
    batch_key: str | None
    batch_codes: np.ndarray | None

    @override
    def apply(self, value: Expression, cell_indices: np.ndarray) -> Expression:
        is_plain = self.flavor == "seurat" and self.batch_codes is None
        if is_plain and self.gene_count is not None and is_csr(value.matrix):
            return replace(value, gene_indices=select_dispersed_genes(value.matrix, self.gene_count))
        import scanpy as sc

        obs = {} if self.batch_codes is None else {"batch": pd.Categorical(self.batch_codes[cell_indices])}
        adata = wrap_matrix(value.matrix, **obs)
        sc.pp.highly_variable_genes(
            adata,
            n_top_genes=self.gene_count,
            flavor=self.flavor,
            batch=A.obs["batch"] if obs else None,
            check_values=False,
        )
        return replace(value, gene_indices=np.flatnonzero(adata.var["highly_variable"]))

    @override
    def describe(self) -> str:
        count = "default cutoffs" if self.gene_count is None else f"n_top_genes={self.gene_count}"
        return f"flavor={self.flavor!r}, {count}" + ("" if self.batch_key is None else f", batch={self.batch_key!r}")


def detect_gene_selection(context: ReplayContext, value: Expression, gene_indices: np.ndarray) -> Step | None:
    """Return the step that selects `gene_indices` from `value`, which has all cells."""
    best_jaccard, best_step = MIN_JACCARD, None
    for step in _propose_steps(context, value.matrix, len(gene_indices)):
        selected = np.asarray(step.apply(value, context.all_cells).gene_indices)
        jaccard = len(np.intersect1d(selected, gene_indices)) / len(np.union1d(selected, gene_indices))
        if jaccard == 1:
            return step
        if jaccard >= best_jaccard:
            best_jaccard, best_step = jaccard, step
    return best_step


def _propose_steps(context: ReplayContext, matrix: Any, gene_count: int) -> Iterator[VariableGenesStep]:
    adata = context.adata
    flavor = str(convert_scalar(adata.uns.get("hvg", {}).get("flavor", "seurat")))
    if flavor.startswith("seurat_v3"):
        if not has_integer_values(matrix) or not find_spec("skmisc"):
            return
    elif flavor not in ("seurat", "cell_ranger") or has_integer_values(matrix) or matrix.min() < 0 or matrix.max() > 50:
        return  # these flavors read logarithms
    batches: list[tuple[str | None, np.ndarray | None]] = [(None, None)]
    if "highly_variable_nbatches" in adata.var:
        min_count = np.asarray(adata.var["highly_variable_nbatches"]).max()
        candidates = [
            (name, codes) for name, codes in context.list_batch_candidates().items() if codes.max() + 1 >= min_count
        ]
        batches = [*sorted(candidates, key=lambda candidate: candidate[1].max())[:MAX_BATCH_CANDIDATES], *batches]
    # A count that is not round is more likely the result of the cutoffs than an argument.
    counts = (
        [gene_count] if flavor.startswith("seurat_v3") else [gene_count, None][:: 1 if gene_count % 50 == 0 else -1]
    )
    for batch_key, batch_codes in batches:
        for count in counts:
            yield VariableGenesStep(flavor, count, batch_key, batch_codes)
