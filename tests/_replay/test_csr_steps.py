"""The steps that replace scanpy on CSR matrices, against scanpy."""

import numpy as np
import pytest
import scanpy as sc
import scipy.sparse as sp
from anndata import AnnData
from helpers import to_dense

import cellaccord as ca
from cellaccord._replay.expression import Expression
from cellaccord._replay.steps.gene_selection import VariableGenesStep
from cellaccord._replay.steps.normalization import NormalizationStep
from cellaccord._replay.steps.scaling import ScalingStep


@pytest.mark.filterwarnings("ignore:Some cells have zero counts")
@pytest.mark.parametrize(
    ("dtype", "target_sum"), [("float32", None), ("float32", 1e4), ("int32", 1e6), ("float64", 1e4)]
)
def test_normalization_has_the_rounding_of_scanpy(counts, dtype, target_sum):
    matrix = sp.vstack([counts.X, sp.csr_matrix((1, counts.n_vars))], format="csr").astype(dtype)
    original, adata = matrix.copy(), AnnData(matrix.copy())
    sc.pp.normalize_total(adata, target_sum=target_sum)
    sc.pp.log1p(adata)
    actual = NormalizationStep(True, target_sum, None).apply(Expression(matrix), np.arange(adata.n_obs)).matrix
    np.testing.assert_array_equal(actual.toarray(), adata.X.toarray(), strict=True)
    assert (matrix != original).nnz == 0


@pytest.mark.filterwarnings("ignore:`n_top_genes`")
@pytest.mark.parametrize(("cell_count", "gene_count"), [(700, 500), (30, 200), (30, 10**6)])
def test_gene_selection_equals_that_of_scanpy(cell_count, gene_count):
    adata = ca.datasets.simulate(cell_count, 3000, depth=1500)
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=gene_count)
    actual = VariableGenesStep("seurat", gene_count, None, None).apply(Expression(adata.X), np.arange(cell_count))
    np.testing.assert_array_equal(actual.gene_indices, np.flatnonzero(adata.var["highly_variable"]))


@pytest.mark.parametrize("convert", [sp.csr_matrix, to_dense])
@pytest.mark.parametrize(("zero_center", "max_value"), [(True, None), (True, 1.0), (False, 1.0)])
def test_fastest_scaling_equals_that_of_scanpy(logged, convert, zero_center, max_value):
    value = Expression(convert(sp.hstack([logged.X, sp.csr_matrix((logged.n_obs, 1), dtype=np.float32)])))
    step, cell_indices = ScalingStep(zero_center, max_value), np.arange(logged.n_obs)
    actual = step.get_fastest_variant().apply(value, cell_indices).matrix
    expected = step.apply(value, cell_indices).matrix
    assert sp.issparse(actual) == sp.issparse(expected)
    np.testing.assert_allclose(to_dense(actual), to_dense(expected), atol=1e-5)
