"""The passes of each back end against dense NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp

from cellaccord._arrays.backend import get_backend
from cellaccord._arrays.normalization import Scale
from cellaccord._arrays.statistics import compute_gene_statistics, compute_matrix_statistics
from cellaccord._arrays.views import mask_cells, mask_genes

# More cells than one block has on either device.
CELL_COUNT, GENE_COUNT = 17_000, 90


@pytest.fixture(params=[np.float32, np.float64])
def dense(request):
    rng = np.random.default_rng(0)
    values = rng.poisson(rng.gamma(0.5, 2, GENE_COUNT), (CELL_COUNT, GENE_COUNT)).astype(request.param)
    values[[0, 5, -1]], values[7] = 0, 3
    return values


@pytest.fixture
def rows(dense, device):
    return get_backend(device).create_rows(sp.csr_matrix(dense), 2)


def collect_blocks(rows, function=lambda block: block):
    return sp.vstack(list(rows.map(lambda block: function(block).to_csr(GENE_COUNT))), format="csr")


def test_statistics(dense, rows):
    statistics = compute_matrix_statistics(rows)
    np.testing.assert_array_equal(statistics.totals, dense.sum(axis=1))
    np.testing.assert_array_equal(statistics.observed_counts, np.count_nonzero(dense, axis=1))
    assert statistics[2:] == (0, dense.max(), True)
    scale = Scale.from_totals(statistics.totals, 100)
    logged = np.log2(1 + 100 * dense.astype(float) / np.maximum(dense.sum(axis=1, keepdims=True), 1))
    expected = logged.mean(axis=0), logged.var(axis=0), np.count_nonzero(dense, axis=0), logged.sum(axis=1)
    for actual, reference in zip(compute_gene_statistics(rows, scale, CELL_COUNT), expected, strict=True):
        np.testing.assert_allclose(actual, reference, rtol=1e-5)


@pytest.mark.parametrize("fraction", [0, 0.5])
def test_masks(dense, rows, fraction):
    rng = np.random.default_rng(1)
    cell_mask, gene_mask = rng.random(CELL_COUNT) < fraction, rng.random(GENE_COUNT) < 0.5
    masked = mask_genes(mask_cells(rows, cell_mask), gene_mask)
    expected = dense * np.outer(cell_mask, gene_mask)
    np.testing.assert_array_equal(collect_blocks(masked).toarray(), expected)
    assert compute_matrix_statistics(masked).maximum == expected.max()


def test_group_moments(dense, rows, device):
    groups = np.random.default_rng(1).choice([-1, 0, 1, 3], CELL_COUNT)
    actual = get_backend(device).sum_group_moments(rows, groups, 5, range(10, 70), 2)
    members, values = (groups == np.arange(5)[:, None]).astype(float), dense[:, 10:70]
    np.testing.assert_array_equal(actual, np.dstack([members @ table for table in (values > 0, values, values**2)]))


def test_projections(dense, device):
    backend, rng = get_backend(device), np.random.default_rng(1)
    rows = backend.create_rows(dense.astype(np.float32), 2)
    basis, coordinates = (rng.random((size, 70), np.float32) for size in (GENE_COUNT, CELL_COUNT))
    projected = np.vstack(list(rows.map(lambda block: backend.project_rows(block, basis))))
    np.testing.assert_allclose(projected, dense @ basis, rtol=1e-5)
    transposed = sum(rows.map(lambda block: backend.project_transposed(block, coordinates[block.rows], GENE_COUNT)))
    np.testing.assert_allclose(transposed, dense.T @ coordinates, rtol=1e-4)


def test_filling(dense, rows, device):
    rng = np.random.default_rng(1)
    table = rng.random((4, GENE_COUNT), np.float32) * (np.arange(GENE_COUNT) < np.c_[[0, 32, 50, GENE_COUNT]])
    groups, multipliers = rng.integers(4, size=CELL_COUNT), 1 + rng.random(CELL_COUNT, np.float32)
    fill_rows = get_backend(device).fill_rows
    actual = collect_blocks(
        rows, lambda block: fill_rows(block, sp.csr_matrix(table), groups[block.rows], multipliers[block.rows])
    )
    assert actual.has_canonical_format
    assert actual.dtype == dense.dtype
    np.testing.assert_array_equal(actual.toarray(), np.where(dense > 0, dense, table[groups] * multipliers[:, None]))


def test_nearest_centroids(device):
    rng = np.random.default_rng(0)
    centroids, labels = rng.standard_normal((30, 20), np.float32), rng.integers(30, size=70_000)
    points = centroids[labels] + rng.standard_normal((len(labels), 20), np.float32) / 10
    np.testing.assert_array_equal(get_backend(device).find_nearest_centroids(points, centroids, 2), labels)


def test_neighbors_across_tiles(device):
    points = np.arange(20_000.0)[:, None] ** 1.01  # the left neighbor is nearer than the right one
    cells = np.arange(1, 9000)
    neighbors = get_backend(device).search_neighbors(points, cells, 3, 2)[1]
    np.testing.assert_array_equal(neighbors, cells[:, None] + [0, -1, 1])
