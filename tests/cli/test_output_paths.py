import os

import anndata as ad
import numpy as np
import pytest
import zarr
from cli.command_helpers import assert_rejected_without_changes, read_store, run_command, write_store

import cellaccord as ca


@pytest.fixture
def store_directory(counts, tmp_path):
    """Return a directory with in.h5ad, in.zarr, and study.zarr, which has an array and a nested table."""
    write_store(counts, tmp_path / "in.h5ad")
    write_store(counts, tmp_path / "in.zarr")
    study = zarr.open_group(tmp_path / "study.zarr", mode="w")
    study.create_array("image", data=np.ones((4, 4)))
    ad.io.write_elem(study.create_group("tables"), "cells", counts)
    (tmp_path / "study_link").symlink_to("study.zarr")
    (tmp_path / "table_link").symlink_to("study.zarr/tables/cells")
    (tmp_path / "study.zarr/file_link").symlink_to("../in.h5ad")
    return tmp_path


@pytest.mark.parametrize(
    ("input_name", "output_name", "expected_message"),
    [
        ("study.zarr/tables/cells", "study.zarr", "contains IN"),
        ("table_link", "study_link", "contains IN"),
        ("study.zarr/file_link", "study.zarr", "contains IN"),
        ("in.zarr", "in.zarr/X", "is inside IN"),
        ("in.zarr", "in.zarr/obs/zarr.json", "is inside IN"),
        ("in.zarr", "in.zarr/new.zarr", "is inside IN"),
        ("in.h5ad", "in.zarr/layers", "inside the zarr store"),
        ("in.h5ad", "study_link/image", "inside the zarr store"),
        ("in.h5ad", "table_link", "inside the zarr store"),
        ("in.h5ad", "in.h5ad/out.h5ad", "Cannot write OUT"),
        ("in.h5ad", "missing/out.h5ad", "Cannot write OUT"),
        ("in.h5ad", ".", "is a directory"),
    ],
)
def test_overlapping_or_invalid_output_is_rejected(store_directory, input_name, output_name, expected_message):
    paths = store_directory / input_name, store_directory / output_name
    for command in ("impute", "export-cellxgene"):
        assert_rejected_without_changes(store_directory, expected_message, command, *paths, "--overwrite")


def test_existing_output_requires_overwrite(store_directory):
    paths = store_directory / "in.h5ad", store_directory / "in.zarr"
    assert_rejected_without_changes(store_directory, "--overwrite", "impute", *paths)
    run_command("impute", *paths, "--overwrite")
    assert "ccimpute" in ad.read_zarr(paths[1]).layers


@pytest.mark.parametrize("command", ["report", "export-cellxgene"])
def test_lossy_conversion_never_replaces_input(counts, tmp_path, command):
    ca.pp.ccimpute(counts)
    input_path = write_store(counts, tmp_path / "data.html")
    (link_path := tmp_path / "link.html").symlink_to(input_path)
    for output_path in (input_path, link_path):
        assert_rejected_without_changes(tmp_path, "is IN", command, input_path, output_path, "--overwrite")


def test_named_pipe_is_not_replaced(counts, tmp_path):
    os.mkfifo(pipe_path := tmp_path / "pipe")
    input_path = write_store(counts, tmp_path / "in.h5ad")
    assert_rejected_without_changes(tmp_path, "regular file", "impute", input_path, pipe_path, "--overwrite")


def test_store_without_suffix_stays_a_store_with_its_extra_files(counts, tmp_path):
    counts.write_zarr(path := tmp_path / "sample")
    (path / "README").write_text("text")
    run_command("impute", path, path)
    assert (path / "README").read_text() == "text"
    assert "ccimpute" in read_store(path).layers


def test_output_symlink_is_preserved(counts, tmp_path):
    (link_path := tmp_path / "link.h5ad").symlink_to(path := write_store(counts, tmp_path / "data.h5ad"))
    run_command("impute", link_path, link_path)
    assert link_path.is_symlink()
    assert "ccimpute" in read_store(path).layers


def test_checkpoint_and_lock_paths_lose_no_user_file(counts, tmp_path):
    (checkpoint_directory := tmp_path / ".out.h5ad.checkpoint").mkdir()
    input_path = write_store(counts, checkpoint_directory / "in.h5ad")
    (lock_path := tmp_path / ".out.h5ad.lock").write_text("text")
    run_command("impute", input_path, tmp_path / "out.h5ad")
    assert list(checkpoint_directory.iterdir()) == [input_path]
    assert lock_path.read_text() == "text"
    (tmp_path / ".other.h5ad.checkpoint").symlink_to(checkpoint_directory)
    assert_rejected_without_changes(tmp_path, "reserved", "impute", input_path, tmp_path / "other.h5ad")
