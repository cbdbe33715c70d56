import os
import stat

import anndata as ad
import pytest
import zarr
from cli.command_helpers import run_command, write_store


@pytest.fixture
def group_id():
    """Return a group, other than the primary one, that this process can assign to its files."""
    group_ids = {4321} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    return min(group_ids, default=None) or pytest.skip("The user has no supplementary group.")


def set_permissions(root, group_id):
    for path in (root, *root.rglob("*")):
        os.chown(path, -1, group_id)
        path.chmod(0o2750 if path.is_dir() else 0o640)


def assert_permissions(root, group_id):
    for path in (root, *root.rglob("*")):
        expected_mode = 0o2750 if path.is_dir() else 0o640
        assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (expected_mode, group_id), path


@pytest.mark.parametrize("name", ["in.h5ad", "in.zarr"])
def test_replaced_output_keeps_mode_and_group(counts, tmp_path, group_id, name):
    set_permissions(path := write_store(counts, tmp_path / name), group_id)
    run_command("impute", path, path)
    assert_permissions(path, group_id)


@pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
def test_parent_metadata_keeps_mode_and_group(counts, tmp_path, group_id):
    ad.io.write_elem(zarr.open_group(study_path := tmp_path / "study.zarr", mode="w"), "cells", counts)
    zarr.consolidate_metadata(study_path)
    set_permissions(study_path, group_id)
    run_command("impute", study_path / "cells", study_path / "cells")
    assert_permissions(study_path, group_id)


@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
def test_new_output_inherits_group_of_setgid_directory(counts, tmp_path, group_id, suffix):
    (output_directory := tmp_path / "results").mkdir()
    set_permissions(output_directory, group_id)
    run_command("impute", write_store(counts, tmp_path / f"in{suffix}"), output_directory / f"out{suffix}")
    assert {path.stat().st_gid for path in output_directory.rglob("*")} == {group_id}
