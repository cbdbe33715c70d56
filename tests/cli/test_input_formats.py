import gzip

import anndata as ad
import h5py
import mudata
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from cli.command_helpers import (
    assert_rejected_without_changes,
    get_command_error,
    read_store,
    run_command,
    write_store,
)
from helpers import impute_matrix, to_dense

import cellaccord as ca

FEATURE_TYPES = ["Gene Expression"] * 295 + ["Antibody Capture"] * 5
GENE_NAMES = ["repeated", "repeated", *(f"gene{index}" for index in range(298))]
GENE_IDS = [f"id{index}" for index in range(300)]


def write_10x_hdf5(adata, path):
    matrix = sp.csr_matrix(adata.X, dtype=np.int32)
    arrays = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr, "shape": matrix.shape[::-1]}
    strings = {"features/name": GENE_NAMES, "features/id": GENE_IDS, "features/feature_type": FEATURE_TYPES}
    arrays |= {name: np.array(values, "S") for name, values in (strings | {"barcodes": [*adata.obs_names]}).items()}
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(f"matrix/{name}", data=array, compression="gzip")
    return path


def write_10x_directory(adata, directory, prefix="", suffix=".gz"):
    directory.mkdir(exist_ok=True)
    with (gzip.open if suffix else open)(directory / f"{prefix}matrix.mtx{suffix}", "wb") as file:
        scipy.io.mmwrite(file, sp.coo_matrix(adata.X.T))
    for name, columns in {"features": [GENE_IDS, GENE_NAMES, FEATURE_TYPES], "barcodes": [[*adata.obs_names]]}.items():
        pd.DataFrame(columns).T.to_csv(directory / f"{prefix}{name}.tsv{suffix}", sep="\t", header=False, index=False)
    return directory


@pytest.mark.parametrize(
    "write_input",
    [write_10x_hdf5, write_10x_directory, lambda adata, path: write_10x_directory(adata, path, "sample1_", "")],
)
def test_10x_input_keeps_all_feature_types_and_is_never_replaced(counts, tmp_path, write_input):
    input_path = write_input(counts, tmp_path / "cellranger")
    run_command("impute", input_path, tmp_path / "out.h5ad", "-k", 3)
    result = read_store(tmp_path / "out.h5ad")
    np.testing.assert_array_equal(to_dense(result.X), to_dense(counts.X))
    assert result.var["feature_types"].tolist() == FEATURE_TYPES
    assert result.var_names[:2].tolist() == ["repeated", "repeated-1"]
    assert result.obs_names.tolist() == counts.obs_names.tolist()
    assert result.layers["ccimpute"].nnz > result.X.nnz
    for output_path in (input_path, *input_path.glob("*")):
        assert_rejected_without_changes(tmp_path, "OUT=", "impute", input_path, output_path, "--overwrite")


def test_10x_directory_with_several_samples_is_rejected(counts, tmp_path):
    for prefix in ("a_", "b_"):
        write_10x_directory(counts, tmp_path, prefix)
    assert "'a_matrix.mtx.gz', 'b_matrix.mtx.gz'" in get_command_error("impute", tmp_path, tmp_path / "out.h5ad")


@pytest.mark.filterwarnings("ignore")
def test_mudata_error_shows_how_to_pass_one_modality(counts, tmp_path):
    container = mudata.MuData({"adt": ad.AnnData(obs=counts.obs[[]], X=np.ones((150, 2))), "rna": counts})
    container.write_h5mu(file_path := tmp_path / "data.h5mu")
    container.write_zarr(store_path := tmp_path / "data.zarr")
    expected_call = f"mudata.read_h5ad({str(file_path)!r}, 'rna')"
    assert_rejected_without_changes(tmp_path, expected_call, "impute", file_path, tmp_path / "out.h5ad")
    assert mudata.read_h5ad(file_path, "rna").shape == counts.shape
    modality_path = store_path / "mod" / "rna"
    assert_rejected_without_changes(tmp_path, f"Pass {modality_path} as IN", "impute", store_path, store_path)
    run_command("impute", modality_path, modality_path)
    assert "ccimpute" in mudata.read_zarr(store_path)["rna"].layers


@pytest.mark.filterwarnings("ignore")
def test_legacy_files_are_converted(data_directory, tmp_path):
    legacy_path = data_directory / "wild" / "scanpy_pbmc68k_reduced_legacy.h5ad"
    run_command("impute", legacy_path, tmp_path / "out.h5ad", "--use-raw")
    assert read_store(tmp_path / "out.h5ad").obs["ccimpute_n_imputed"].sum() > 0
    seurat_path, output_path = data_directory / "wild" / "seuratdisk_pbmc_small.h5ad", tmp_path / "out.zarr"
    assert "use_rep='X_pca'" in get_command_error("stability", seurat_path, output_path, "--key", "RNA_snn_res.1")
    run_command("stability", seurat_path, output_path, "--cluster", "--n-runs", 2)
    assert read_store(output_path).obs["leiden_stability"].mean() > 0.5


@pytest.mark.filterwarnings("ignore")
def test_seuratdisk_raw_gene_names_become_the_index(counts, tmp_path):
    counts.raw = counts.copy()
    path = write_store(counts[:, 100:].copy(), tmp_path / "in.h5ad")
    with h5py.File(path, "r+") as file:
        del file["raw/var"], file.attrs["encoding-type"], file.attrs["encoding-version"]
        file["raw/var/_index"] = counts.var_names.to_numpy(object)
    run_command("impute", path, path, "--use-raw", "-k", 3)
    result = read_store(path)
    assert result.raw.var_names.tolist() == counts.var_names.tolist()
    np.testing.assert_array_equal(to_dense(result.layers["ccimpute"]), impute_matrix(counts.X[:, 100:], 3))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("is_legacy", [False, True])
@pytest.mark.parametrize("output_name", ["out.h5ad", "out.zarr"])
def test_slash_in_column_name_is_preserved(counts, tmp_path, is_legacy, output_name):
    counts.obs["G1/S"] = np.arange(150)
    with ad.settings.override(disallow_forward_slash_in_h5ad=False):
        input_path = write_store(counts, tmp_path / "in.h5ad")
    if is_legacy:
        with h5py.File(input_path, "r+") as file:
            file.attrs.clear()
    run_command("impute", input_path, tmp_path / output_name)
    result = read_store(tmp_path / output_name)
    assert result.obs["G1/S"].tolist() == list(range(150))
    assert result.obs["ccimpute_n_imputed"].sum() == result.layers["ccimpute"].nnz - result.X.nnz > 0


def test_unreadable_input_is_rejected_with_its_cause(counts, tmp_path):
    (tmp_path / "truncated.h5ad").write_bytes(write_store(counts, tmp_path / "valid.h5ad").read_bytes()[:5000])
    (tmp_path / "text.h5ad").write_text("cell,gene")
    (tmp_path / "directory").mkdir()
    h5py.File(tmp_path / "empty.h5ad", "w").close()
    expected_causes = {
        "missing.h5ad": "does not exist",
        "truncated.h5ad": "truncated file",
        "text.h5ad": "cannot be opened",
        "empty.h5ad": "has no obs and var",
        "directory": "neither zarr metadata nor a matrix.mtx",
    }
    for name, expected_cause in expected_causes.items():
        assert_rejected_without_changes(tmp_path, expected_cause, "impute", tmp_path / name, tmp_path / "out.h5ad")


def test_input_that_exceeds_available_memory_is_not_loaded(clustered, tmp_path, monkeypatch):
    monkeypatch.setattr(ca, "get_available_memory", lambda: 1000)
    arguments = ("stability", write_store(clustered, tmp_path / "in.h5ad"), tmp_path / "out.h5ad")
    assert_rejected_without_changes(tmp_path, "Loading IN=", *arguments, "--preprocess", "scanpy:pp.pca")
