import anndata as ad
import h5py
import numpy as np
import pytest
import zarr
from cli.command_helpers import read_store, run_command, write_store
from helpers import impute_matrix, to_dense

import cellaccord as ca


@pytest.mark.parametrize("compat", ["0.13", "0.14"])
@pytest.mark.parametrize("input_name", ["in.h5ad", "in.zarr"])
@pytest.mark.parametrize("output_name", ["out.h5ad", "out.zarr"])
def test_rerun_replaces_and_removes_elements(counts, tmp_path, compat, input_name, output_name):
    counts.layers["observed"] = counts.X.copy()
    ca.pp.ccimpute(counts, 1, layer="observed")
    ca.tl.imputation_audit(counts, tsne=False)
    input_path = write_store(counts, tmp_path / input_name, compat=compat)
    run_command("impute", input_path, output_path := tmp_path / output_name, "--layer", "observed", "-k", 3)
    run_command("impute", output_path, output_path, "--key-added", "second", "-k", 2)
    result = read_store(output_path)
    for key, cluster_count in (("ccimpute", 3), ("second", 2)):
        np.testing.assert_array_equal(to_dense(result.layers[key]), impute_matrix(counts.X, cluster_count))
        assert ca.get.imputed_mask(result, key).nnz == result.var[f"{key}_n_imputed"].sum()
    assert set(counts.uns) - set(result.uns) == {"ccimpute_audit"}
    assert set(counts.var) - set(result.var) == {"ccimpute_zeros_filled"}


@pytest.mark.parametrize("name", ["in.h5ad", "in.zarr"])
def test_stability_reads_graph_from_indexed_layout(clustered, tmp_path, name):
    path = write_store(clustered, tmp_path / name, compat="0.14")
    run_command("stability", path, path, "--n-runs", 2)
    ca.tl.subsample_stability(clustered, n_runs=2)
    np.testing.assert_array_equal(ca.get.stability_scores(read_store(path)), ca.get.stability_scores(clustered))


@pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_nested_table_is_updated_in_all_consolidated_metadata(counts, tmp_path, zarr_format):
    study = zarr.open_group(study_path := tmp_path / "study.zarr", mode="w", zarr_format=zarr_format)
    ad.io.write_elem(study.create_group("tables"), "cells", counts)
    for path in (study_path / "tables", study_path):
        zarr.consolidate_metadata(path)
    run_command("impute", table_path := study_path / "tables/cells", table_path, "-k", 3)
    for path, name in ((study_path, "tables/cells"), (study_path / "tables", "cells")):
        table = ad.io.read_elem(zarr.open_group(path, mode="r", use_consolidated=True)[name])
        np.testing.assert_array_equal(to_dense(table.layers["ccimpute"]), impute_matrix(counts.X, 3))
    assert zarr.open_group(table_path, mode="r").metadata.consolidated_metadata is None
    assert not [path for path in tmp_path.rglob(".*") if not path.name.startswith(".z")]


@pytest.mark.parametrize(("compression", "level"), [("gzip", 7), ("lzf", None), (None, None)])
def test_hdf5_compression_is_preserved(counts, tmp_path, compression, level):
    path = write_store(counts, tmp_path / "in.h5ad", compression=compression, compression_opts=level)
    run_command("impute", path, path, "-k", 3)
    run_command("export-cellxgene", path, export_path := tmp_path / "export.h5ad")
    for output_path in (path, export_path):
        with h5py.File(output_path) as file:
            for name in ("X/data", "layers/ccimpute/indices", "obsp/ccimpute_consensus/data", "obs/ccimpute_n_imputed"):
                assert (file[name].compression, file[name].compression_opts) == (compression, level)
    np.testing.assert_array_equal(to_dense(read_store(path).layers["ccimpute"]), impute_matrix(counts.X, 3))


@pytest.mark.parametrize("compressors", [(zarr.codecs.GzipCodec(level=2),), ()])
def test_zarr_compression_is_preserved(counts, tmp_path, compressors):
    root = zarr.open_group(path := tmp_path / "in.zarr", mode="w")
    ad.io.write_elem(root, "/", counts, dataset_kwargs={"compressors": compressors or None})
    run_command("impute", path, path, "-k", 3)
    for name in ("layers/ccimpute/data", "obsp/ccimpute_consensus/data"):
        assert zarr.open_array(path / name).compressors == compressors
    np.testing.assert_array_equal(to_dense(read_store(path).layers["ccimpute"]), impute_matrix(counts.X, 3))
