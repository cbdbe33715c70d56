import pytest
from cli.command_helpers import get_command_error, read_store, start_command, wait_for_exit, write_store
from filelock import FileLock

import cellaccord as ca


def test_commands_on_one_file_run_in_sequence_and_keep_both_results(counts, tmp_path):
    path = write_store(counts, tmp_path / "data.h5ad")
    with FileLock(tmp_path / ".data.h5ad.lock"):
        processes = [start_command("impute", path, path, "--key-added", key) for key in ("first", "second")]
        first_lines = [process.stderr.readline() for process in processes]
    assert [wait_for_exit(process)[0] for process in processes] == [0, 0]
    assert all(line.startswith("Waiting for another command") for line in first_lines)
    assert {"first", "second"} <= set(read_store(path).layers)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("input_name", "output_name", "modified_name"),
    [("in.h5ad", "out.h5ad", "out.h5ad"), ("in.zarr", "in.zarr", "in.zarr"), ("in.zarr", "out.zarr", "in.zarr")],
)
def test_write_by_another_program_is_not_lost(counts, tmp_path, monkeypatch, input_name, output_name, modified_name):
    ccimpute = ca.pp.ccimpute

    def impute_and_modify_file(*args, **kwargs):
        ccimpute(*args, **kwargs)
        counts.uns["note"] = "text"
        write_store(counts, tmp_path / modified_name)

    monkeypatch.setattr(ca.pp, "ccimpute", impute_and_modify_file)
    input_path = write_store(counts, tmp_path / input_name)
    assert "Another process modified" in get_command_error("impute", input_path, tmp_path / output_name)
    assert read_store(tmp_path / modified_name).uns["note"] == "text"
    assert {path.name for path in tmp_path.glob("[!.]*")} == {input_name, modified_name}
