import errno
import resource

import anndata as ad
import pytest
import zarr
from cli.command_helpers import get_command_error, read_tree, run_command, start_command, wait_for_exit, write_store

from cellaccord.cli import _stores


def assert_fails_at_size_limit(size_limit, input_path, *arguments):
    initial_tree = read_tree(input_path)
    process = start_command(
        *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))
    )
    exit_code, stderr_lines = wait_for_exit(process)
    assert exit_code == 1, stderr_lines
    [error_line] = [line for line in stderr_lines if not line.startswith("INFO")]
    assert "Cannot write OUT: File too large" in error_line
    assert read_tree(input_path) == initial_tree
    assert [path for path in input_path.parent.iterdir() if path.suffix != ".checkpoint"] == [input_path]


@pytest.mark.parametrize("phase", ["copy", "layer", "metadata"])
def test_hdf5_write_error_gives_one_line_and_no_partial_file(counts, tmp_path, phase):
    (data_directory := tmp_path / "data").mkdir()
    path = write_store(counts, data_directory / "in.h5ad")
    run_command("impute", path, complete_path := tmp_path / "complete.h5ad")
    input_size, output_size = path.stat().st_size, complete_path.stat().st_size
    size_limit = {"copy": input_size // 2, "layer": (input_size + output_size) // 2, "metadata": output_size - 1}[phase]
    assert_fails_at_size_limit(size_limit, path, "impute", path, path)


@pytest.mark.parametrize(("command", "output_name"), [("impute", "out.zarr"), ("export-cellxgene", "out.h5ad")])
def test_conversion_write_error_gives_one_line_and_no_partial_file(counts, tmp_path, command, output_name):
    path = write_store(counts, tmp_path / "in.h5ad")
    assert_fails_at_size_limit(10_000, path, command, path, tmp_path / output_name)


@pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
def test_failed_update_of_parent_metadata_restores_nested_table(counts, tmp_path, monkeypatch):
    def raise_disk_full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    ad.io.write_elem(zarr.open_group(study_path := tmp_path / "study.zarr", mode="w"), "cells", counts)
    zarr.consolidate_metadata(study_path)
    initial_tree = read_tree(study_path)
    monkeypatch.setattr(_stores, "consolidate_metadata", raise_disk_full)
    assert "No space left on device" in get_command_error("impute", study_path / "cells", study_path / "cells")
    assert read_tree(study_path) == initial_tree
