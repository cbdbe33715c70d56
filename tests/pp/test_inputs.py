"""Inputs as people bring them: the same result as the clean twin, or an error that names the fix."""

import tracemalloc

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import scipy.sparse as sp
from anndata import AnnData
from helpers import MATRIX_FORMATS, assert_raises_without_mutation, impute_matrix, take_snapshot, to_dense

import cellaccord as ca
from cellaccord._impute.hierarchy import CUTS_PER_SIDE


@pytest.mark.parametrize("form", MATRIX_FORMATS)
def test_every_form_of_a_matrix_gives_the_same_result(counts, form):
    adata = AnnData(MATRIX_FORMATS[form](counts.X))
    stored = adata.X.data.copy() if sp.issparse(adata.X) else adata.X.copy()
    ca.pp.ccimpute(adata, 3)
    assert type(adata.layers["ccimpute"]) is type(adata.X)
    np.testing.assert_allclose(to_dense(adata.layers["ccimpute"]), impute_matrix(counts.X, 3), rtol=1e-6)
    np.testing.assert_array_equal(adata.X.data if sp.issparse(adata.X) else adata.X, stored)


def test_counts_are_imputed_as_their_logarithms(counts):
    per_million = 1e6 / np.asarray(counts.X.sum(axis=1))
    expected = (
        2 ** impute_matrix(np.log2(1 + to_dense(counts.X) * per_million), 3, flavor="bioconductor", n_starts=10) - 1
    ) / per_million
    ca.pp.ccimpute(counts, 3, flavor="bioconductor", n_starts=10)
    assert counts.uns["ccimpute"]["params"]["scale"] == "linear"
    np.testing.assert_allclose(to_dense(counts.layers["ccimpute"]), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("total", "override", "expected"), [(1e6, None, "linear"), (30, None, "linear"), (30, "log", "log")]
)
def test_normalized_values_are_not_read_as_logarithms(counts, total, override, expected):
    sc.pp.normalize_total(counts, target_sum=total)
    ca.pp.ccimpute(counts, 3, scale=override)
    assert counts.uns["ccimpute"]["params"]["scale"] == expected


def test_layer_raw_and_view(logged):
    expected = impute_matrix(logged.X, 3)
    logged.raw = logged
    logged.layers["logged"] = logged.X.copy()
    logged.X = to_dense(logged.X) - 1
    with assert_raises_without_mutation(logged, "negative.*use_raw=True or .*layer='logged'"):
        ca.pp.ccimpute(logged, 3)
    before, view = take_snapshot(logged), logged[:]
    ca.pp.ccimpute(view, 3, use_raw=True)
    assert take_snapshot(logged) == before
    np.testing.assert_array_equal(to_dense(view.layers["ccimpute"]), expected)
    logged.X = None
    with assert_raises_without_mutation(logged, "X is absent.*'logged'"):
        ca.pp.ccimpute(logged, 3)
    np.testing.assert_array_equal(
        to_dense(ca.pp.ccimpute(logged, 3, layer="logged", copy=True).layers["ccimpute"]), expected
    )
    assert "ccimpute" not in logged.layers


@pytest.mark.parametrize("flavor", ["pooled", "bioconductor"])
def test_mask_var_selects_the_genes_that_measure_similarity(logged, flavor):
    logged.var["chosen"] = np.arange(logged.n_vars) % 2 == 0
    alone = logged[:, logged.var["chosen"]].copy()
    gene_mask = None
    if flavor == "pooled":  # depth is measured on all genes, so the others are shuffled instead of removed
        gene_mask, values = logged.var["chosen"].to_numpy(), to_dense(logged.X).copy()
        values[:, ~gene_mask] = np.random.default_rng(0).permuted(values[:, ~gene_mask], axis=1)
        alone = AnnData(values)
    ca.pp.ccimpute(alone, 3, flavor=flavor, n_starts=5, mask_var=gene_mask)
    ca.pp.ccimpute(logged, 3, flavor=flavor, n_starts=5, mask_var="chosen")
    np.testing.assert_array_equal(logged.obsm["ccimpute_labels"], alone.obsm["ccimpute_labels"])
    assert logged.var["ccimpute_n_imputed"][~logged.var["chosen"]].sum() > 0


def test_empty_cells_and_undetected_or_constant_genes_are_unchanged(logged):
    padded = np.pad(to_dense(logged.X), ((0, 2), (0, 2)))
    padded[:-2, -1] = 1.5
    found = impute_matrix(padded, 3)
    np.testing.assert_array_equal(found[-2:], 0)
    np.testing.assert_array_equal(found[:, -2:], padded[:, -2:])
    np.testing.assert_allclose(
        np.delete(found[:-2], -2, axis=1), impute_matrix(np.delete(padded[:-2], -2, axis=1), 3), atol=1e-5
    )


@pytest.mark.parametrize("flavor", ["pooled", "paper", "bioconductor"])
def test_properties_hold_on_tiny_and_degenerate_data(flavor):
    rng = np.random.default_rng(0)
    shapes = [(n_cells, 40) for n_cells in range(2, 13)] + [(60, 7), (600, 7), (30, 2)]
    for index, shape in enumerate(shapes):
        x = np.log1p(rng.poisson(2.0, shape)).astype(np.float32)
        if index % 3 == 0:
            x[len(x) // 2 :] = x[0]
        for k in (None, 1, 2, min(len(x), 12)):
            adata = AnnData(x)
            ca.pp.ccimpute(adata, k, flavor=flavor, n_starts=4)
            layer, consensus = adata.layers["ccimpute"], to_dense(adata.obsp["ccimpute_consensus"])
            np.testing.assert_array_equal(layer[x > 0], x[x > 0])
            assert np.all((layer >= 0) & (layer <= x.max(axis=0) + 1e-6))
            np.testing.assert_array_equal(consensus, consensus.T)
            assert consensus.min() >= 0
            assert consensus.max() <= 1


def test_identical_cells():
    x = np.tile([0, 1.5, 2.5], (5, 1))
    np.testing.assert_array_equal(impute_matrix(x), x)


@pytest.mark.filterwarnings("ignore:Observation names")
def test_duplicate_names_and_obs_columns_as_ensemble(logged):
    expected = ca.pp.ccimpute(logged, ensemble=["group"], copy=True)
    logged.obs["again"] = logged.obs["group"].cat.codes
    logged.obs_names = ["same"] * logged.n_obs
    ca.pp.ccimpute(logged, ensemble=["group", "again"])
    np.testing.assert_array_equal(to_dense(logged.layers["ccimpute"]), to_dense(expected.layers["ccimpute"]))


@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "NaN or infinite.*cell3"), (np.inf, "NaN or infinite"), (-1, "negative")]
)
def test_values_that_are_not_expression(logged, value, message):
    logged.X = to_dense(logged.X)
    logged.X[3, 4] = value
    with assert_raises_without_mutation(logged, message):
        ca.pp.ccimpute(logged)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 151}, "n_clusters=151.*1 to 150"),
        ({"n_clusters": 2.5}, "an integer"),
        ({"flavor": "r"}, "flavor='r'.*'paper'"),
        ({"metric": "cosine"}, "'spearman'"),
        ({"threshold": 65}, "at most 1"),
        ({"layer": "nope"}, "'dropouts'"),
        ({"use_raw": True}, "no .raw"),
        ({"mask_var": np.arange(300)}, "booleans"),
        ({"ensemble": "nope"}, "neither"),
        ({"batch_key": "gaps"}, "missing for 150"),
        ({"key_added": "dropouts"}, "another key_added"),
        ({"key_added": "a/b"}, "slashes"),
        ({"rng": -1}, "rng=-1"),
        ({"n_jobs": 0}, "n_jobs=0"),
    ],
)
def test_invalid_arguments_raise_without_mutation(logged, options, message):
    logged.obs["gaps"] = pd.Categorical([None] * logged.n_obs, ["a"])
    with assert_raises_without_mutation(logged, message, (ValueError, KeyError)):
        ca.pp.ccimpute(logged, **options)


@pytest.mark.parametrize("form", [sp.csr_matrix, sp.csc_matrix, to_dense])
def test_backed_and_lazy_files(counts, tmp_path, form):
    expected, path = impute_matrix(counts.X, 3), tmp_path / "counts.h5ad"
    counts.X = form(counts.X)
    counts.write_h5ad(path)
    backed = ad.read_h5ad(path, backed="r")
    ca.pp.ccimpute(backed, 3)
    np.testing.assert_array_equal(to_dense(backed.layers["ccimpute"]), expected)
    lazy = ad.experimental.read_lazy(path)
    ca.pp.ccimpute(lazy, 3)
    np.testing.assert_allclose(to_dense(lazy.layers["ccimpute"].compute()), expected, rtol=1e-6)
    assert lazy.obs["ccimpute_n_imputed"].sum() == np.count_nonzero(expected) - np.count_nonzero(to_dense(counts.X))


def test_every_cell_of_large_sparse_data_is_treated_and_it_stays_sparse():
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=6000)
    genes = np.hstack([groups[:, None] * 40 + rng.integers(40, size=(6000, 50)), rng.integers(200_000, size=(6000, 9))])
    x = sp.csr_matrix((np.ones(genes.size, "f4"), (np.repeat(np.arange(6000), 59), genes.ravel())), (6000, 200_000))
    tracemalloc.start()
    ca.pp.ccimpute(adata := AnnData(x), 2, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < np.prod(x.shape) * 4 / 5
    labels = adata.obsm["ccimpute_labels"]
    assert labels.min() >= 0
    np.testing.assert_array_equal(labels[:, CUTS_PER_SIDE] == labels[0, CUTS_PER_SIDE], groups == groups[0])
    assert adata.obs["ccimpute_n_imputed"].min() > 0


def test_row_pointers_past_32_bits(counts, tmp_path):
    """The file is sparse on disk: its entries start after 2^31 that are never written or read."""
    import h5py

    from cellaccord._arrays.blocks import LocalRows

    with h5py.File(tmp_path / "huge.h5", "w") as file:
        ad.io.write_elem(file, "X", counts.X)
        for name, values in (("data", counts.X.data), ("indices", counts.X.indices)):
            del file["X"][name]
            file["X"].create_dataset(name, (2**31 + counts.X.nnz,), values.dtype, chunks=(2**16,))[2**31 :] = values
        del file["X/indptr"]
        file["X/indptr"] = counts.X.indptr.astype(np.int64) + 2**31
        blocks = LocalRows(ad.io.sparse_dataset(file["X"]), 2).map(lambda block: block.to_csr(counts.n_vars))
        assert (sp.vstack(list(blocks)) != counts.X).nnz == 0
        adata = AnnData(counts.X)
        ca.pp.ccimpute(adata, 3, write_layer_to=file)
        assert file["ccimpute/indptr"].dtype == np.int64
        np.testing.assert_array_equal(to_dense(ad.io.read_elem(file["ccimpute"])), impute_matrix(counts.X, 3))


def test_resumes_from_a_checkpoint(counts, tmp_path, monkeypatch):
    expected = impute_matrix(counts.X, checkpoint=tmp_path)
    monkeypatch.delattr("cellaccord._impute.embedder.Embedder.compute_factor")
    np.testing.assert_array_equal(impute_matrix(counts.X, checkpoint=tmp_path), expected)
    with pytest.raises(AttributeError, match="compute_factor"):
        impute_matrix(counts.X[::-1], checkpoint=tmp_path)
