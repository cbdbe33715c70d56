"""CSC matrices on disk."""

import anndata as ad
import numpy as np
import scipy.sparse as sp

from cellaccord._adata import transposition


def test_backed_csc_is_transposed_in_several_reads(counts, tmp_path, monkeypatch):
    monkeypatch.setattr(transposition, "ENTRIES_PER_READ", 1000)
    ad.AnnData(sp.csc_matrix(counts.X)).write_h5ad(tmp_path / "csc.h5ad")
    matrix = transposition.transpose_to_temporary_csr(ad.read_h5ad(tmp_path / "csc.h5ad", backed="r").X)
    assert not matrix.data.flags.owndata
    for name in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(matrix, name), getattr(counts.X, name))
