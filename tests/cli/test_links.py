import os
import shutil

import h5py
import numpy as np
import pytest
from cli.command_helpers import assert_rejected_without_changes, read_store, read_tree, run_command, write_store
from helpers import to_dense


def link_externally(input_path, linked_path):
    with h5py.File(input_path, "r+") as file:
        for name in ("X", "obs", "layers", "uns"):
            del file[name]
            file[name] = h5py.ExternalLink(linked_path.name, name)


def link_virtually(input_path, linked_path):
    with h5py.File(input_path, "r+") as file:
        layout = h5py.VirtualLayout(file["X/data"].shape, file["X/data"].dtype)
        layout[:] = h5py.VirtualSource(linked_path.name, "X/data", layout.shape)
        del file["X/data"]
        file.create_virtual_dataset("X/data", layout)


def link_symbolically(input_path, linked_path):
    for name in ("X", "obs", "layers"):
        shutil.rmtree(input_path / name)
        (input_path / name).symlink_to(f"../{linked_path.name}/{name}")
    (input_path / "var/zarr.json").unlink()
    (input_path / "var/zarr.json").symlink_to(linked_path / "var/zarr.json")


@pytest.fixture(params=[(link_externally, ".h5ad"), (link_virtually, ".h5ad"), (link_symbolically, ".zarr")])
def linked_paths(request, counts, tmp_path):
    """Return an input, and the store that it links to."""
    create_links, suffix = request.param
    options = {"compression": "gzip"} if suffix == ".h5ad" else {}
    paths = [write_store(counts, tmp_path / f"{name}{suffix}", **options) for name in ("in", "linked")]
    create_links(*paths)
    return paths


def remove_store(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.parametrize("output_name", ["results/out.h5ad", "results/out.zarr", None])
def test_output_is_self_contained_and_link_target_is_unchanged(counts, linked_paths, tmp_path, output_name):
    input_path, linked_path = linked_paths
    (tmp_path / "results").mkdir()
    output_path = tmp_path / (output_name or input_path.name)
    initial_tree = read_tree(linked_path)
    run_command("impute", input_path, output_path)
    assert read_tree(linked_path) == initial_tree
    remove_store(linked_path)
    result = read_store(output_path)
    np.testing.assert_array_equal(to_dense(result.X), to_dense(counts.X))
    assert result.obs["group"].tolist() == counts.obs["group"].tolist()
    assert result.obs["ccimpute_n_imputed"].sum() == result.layers["ccimpute"].nnz - counts.X.nnz > 0


def test_link_target_is_rejected_as_output(linked_paths, tmp_path):
    assert_rejected_without_changes(tmp_path, "which IN=", "impute", *linked_paths, "--overwrite")


def test_missing_link_target_is_reported(linked_paths, tmp_path):
    input_path, linked_path = linked_paths
    remove_store(linked_path)
    assert_rejected_without_changes(tmp_path, linked_path.name, "impute", input_path, tmp_path / "out.h5ad")


@pytest.mark.parametrize("is_soft", [True, False])
def test_second_name_of_element_keeps_its_content(counts, tmp_path, is_soft):
    path = write_store(counts, tmp_path / "in.h5ad")
    with h5py.File(path, "r+") as file:
        file["uns/initial_obs"] = h5py.SoftLink("/obs") if is_soft else file["obs"]
    run_command("impute", path, path)
    result = read_store(path)
    assert list(result.uns["initial_obs"]) == list(counts.obs)
    assert list(result.obs) == [*counts.obs, "ccimpute_n_imputed"]


def test_circular_links_are_rejected(counts, tmp_path):
    file_path, store_path = (write_store(counts, tmp_path / name) for name in ("in.h5ad", "in.zarr"))
    with h5py.File(file_path, "r+") as file:
        file["uns/root"] = h5py.SoftLink("/")
    (store_path / "uns/root").symlink_to("..")
    for path in (file_path, store_path):
        assert_rejected_without_changes(tmp_path, "circular", "impute", path, path)


@pytest.mark.parametrize("name", ["in.h5ad", "in.zarr"])
def test_in_place_update_does_not_change_hard_linked_backup(counts, tmp_path, name):
    (data_directory := tmp_path / "data").mkdir()
    path = write_store(counts, data_directory / name)
    shutil.copytree(data_directory, tmp_path / "backup", copy_function=os.link)
    initial_tree = read_tree(tmp_path / "backup")
    run_command("impute", path, path)
    assert read_tree(tmp_path / "backup") == initial_tree
