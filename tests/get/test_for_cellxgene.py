import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from anndata.acc import A
from helpers import take_snapshot, to_dense

import cellaccord as ca
from cellaccord.get import _cellxgene


def test_layer_moves_to_x_and_input_is_not_shared(analyzed):
    analyzed.raw = analyzed.copy()
    snapshot = take_snapshot(analyzed)
    exported = ca.get.for_cellxgene(analyzed, A.layers["ccimpute"])
    assert (exported.X.format, exported.X.dtype) == ("csc", np.float32)
    assert (analyzed.layers["ccimpute"] != exported.X).nnz == 0
    assert (exported.layers["X_before_export"] != analyzed.X).nnz == 0
    assert (ca.get.imputed_mask(exported) != ca.get.imputed_mask(analyzed)).nnz == 0
    assert not np.shares_memory(exported.raw.X.data, analyzed.raw.X.data)
    exported.layers["X_before_export"].data[:] = exported.obsm["X_pca"][:] = 0
    assert take_snapshot(analyzed) == snapshot


@pytest.mark.filterwarnings("ignore:Observation names")
def test_names_columns_and_colors_are_converted(counts):
    counts.obs_names = ["duplicate", "duplicate", *counts.obs_names[2:]]
    counts.obs["count"] = pd.array([None, *range(149)], "Int64")
    counts.obs["flag"] = pd.array([None, *[True] * 149], "boolean")
    counts.obs["barcode"] = np.arange(150) + 2**40
    counts.obs["G1/S"] = pd.Categorical([None, *["NA"] * 149])
    counts.obs["a/b"], counts.obs["a_b"] = 1, 2
    counts.uns.update({"G1/S_colors": ["#ff000080"], "count_colors": ["red"], "markers": {"T/NK": A.X}})
    exported = ca.get.for_cellxgene(counts, None)
    assert exported.obs_names.is_unique
    assert exported.obs["count"].dtype == np.float32
    first_row = exported.obs[["flag", "barcode", "G1_S", "a_b_2", "a_b"]].iloc[0].tolist()
    assert first_row == ["(missing)", str(2**40), "(missing)", 1, 2]
    assert exported.uns["G1_S_colors"].tolist() == ["#ff0000", "#d3d3d3"]
    assert "count_colors" not in exported.uns
    assert exported.uns["markers"] == {"T_NK": str(A.X)}


def test_every_embedding_gets_prefixed_array(analyzed):
    points = analyzed.obsm["X_pca"][:, :2]
    analyzed.obsm.update(diffmap=points, pca=-points, UMAP=pd.DataFrame(points, analyzed.obs_names, ["a", "b"]))
    analyzed.obsm.update(X_frame=analyzed.obsm["UMAP"], one_column=points[:, :1], sparse=sp.csr_matrix(points))
    embeddings = {key: value for key, value in ca.get.for_cellxgene(analyzed).obsm.items() if key.startswith("X_")}
    assert set(embeddings) == {"X_pca", "X_pca_2", "X_diffmap", "X_UMAP", "X_frame"}
    assert all(isinstance(value, np.ndarray) for value in embeddings.values())
    np.testing.assert_array_equal(embeddings["X_UMAP"], points)
    np.testing.assert_array_equal(embeddings["X_pca_2"], -points)


def test_fallback_pca_matches_svd_and_can_be_fitted_to_sample(counts, monkeypatch):
    values = np.log1p(to_dense(counts.X))
    left_vectors = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)[0]
    for entry_count, min_correlation in ((150 * 300, 0.9999), (100 * 300, 0.9)):
        monkeypatch.setattr(_cellxgene, "MAX_PCA_BLOCK_ENTRIES", entry_count)
        points = ca.get.for_cellxgene(ad.AnnData(counts.X), None).obsm["X_pca_for_cellxgene"]
        assert abs(np.corrcoef(points[:, 0], left_vectors[:, 0])[0, 1]) > min_correlation


def test_each_cell_gets_verdict_of_its_cluster(analyzed):
    expected = analyzed.obs["leiden"].map(ca.get.stability_clusters(analyzed)["verdict"])
    assert ca.get.for_cellxgene(analyzed).obs["leiden_stability_verdict"].tolist() == expected.tolist()
    assert "leiden_stability_verdict" not in ca.get.for_cellxgene(analyzed[:100]).obs


def test_bookkeeping_columns_can_be_dropped(analyzed):
    columns = set(ca.get.for_cellxgene(analyzed, bookkeeping=False).obs.filter(like="stability"))
    assert columns == {"leiden_stability", "leiden_stability_jaccard", "leiden_stability_verdict"}
