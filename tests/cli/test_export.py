import h5py
import numpy as np
import pytest
import scipy.sparse as sp
from cli.command_helpers import get_command_error, read_store, run_command, write_store
from helpers import to_dense

import cellaccord as ca
from cellaccord.cli import _exporting


@pytest.mark.parametrize("convert", [sp.csr_matrix, sp.csc_matrix, to_dense])
@pytest.mark.parametrize(
    ("input_name", "output_name"), [("in.h5ad", "out.h5ad"), ("in.zarr", "out.h5ad"), ("in.h5ad", "out.zarr")]
)
def test_streamed_export_equals_export_in_memory(counts, tmp_path, monkeypatch, convert, input_name, output_name):
    monkeypatch.setattr(_exporting, "MAX_BLOCK_ENTRIES", 5000)
    counts.varm["loadings"], counts.varp["graph"] = np.ones((300, 2)), sp.eye(300, format="csr")
    counts.raw = counts.copy()
    counts.X = convert(counts.X.astype(np.float64))
    ca.pp.ccimpute(counts, 3)
    stdout = run_command("export-cellxgene", write_store(counts, tmp_path / input_name), tmp_path / output_name)
    assert "--disable-diffexp" in stdout
    exported, expected = read_store(tmp_path / output_name), ca.get.for_cellxgene(counts)
    assert (getattr(exported.X, "format", None), exported.X.dtype) == (getattr(expected.X, "format", None), np.float32)
    for slot in ("layers", "obsp", "varp", "obsm", "varm"):
        assert set(getattr(exported, slot)) == set(getattr(expected, slot))
        for key, matrix in getattr(expected, slot).items():
            np.testing.assert_allclose(to_dense(getattr(exported, slot)[key]), to_dense(matrix), atol=1e-4)
    assert (exported.raw.X != counts.raw.X).nnz == 0
    assert set(exported.raw.varm) == set(counts.raw.varm)
    assert sorted(path.name for path in tmp_path.iterdir()) == [input_name, output_name]


def test_impute_does_not_take_exported_values_as_observed(counts, tmp_path):
    ca.pp.ccimpute(counts)
    run_command("export-cellxgene", write_store(counts, tmp_path / "in.h5ad"), path := tmp_path / "export.h5ad")
    assert "X_before_export" in get_command_error("impute", path, path)


def test_export_keeps_compression_and_drops_bookkeeping_on_request(analyzed, tmp_path):
    input_path = write_store(analyzed, tmp_path / "in.h5ad", compression="gzip")
    run_command("export-cellxgene", input_path, tmp_path / "out.h5ad", "--no-bookkeeping")
    with h5py.File(tmp_path / "out.h5ad") as file:
        assert file["X/data"].compression == file["layers/X_before_export/data"].compression == "gzip"
        assert "leiden_stability_verdict" in file["obs"]
        assert "leiden_stability_reference" not in file["obs"]
