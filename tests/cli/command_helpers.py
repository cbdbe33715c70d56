import subprocess
import sys
import time

import anndata as ad
from click.testing import CliRunner

from cellaccord.cli import main

SPECIAL_NAMES = ["T/NK", "<b>", "$x$", "NA", "Müller"]
TIMEOUT_SECONDS = 300


def run_command(*arguments):
    """Run the command in this process, assert that it succeeds, and return its stdout."""
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def get_command_error(*arguments):
    """Run the command in this process, assert that it fails with exit code 1, and return the last line of stderr."""
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (1, "")
    return result.stderr.splitlines()[-1]


def start_command(*arguments, **popen_options):
    command = [sys.executable, "-m", "cellaccord", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **popen_options)


def wait_for_exit(process):
    """Return the exit code and the lines of stderr."""
    try:
        _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    finally:
        process.kill()
    return process.returncode, stderr.splitlines()


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not predicate():
        assert time.monotonic() < deadline, "timeout"
        time.sleep(0.02)


def write_store(adata, path, **options):
    write = adata.write_zarr if path.suffix == ".zarr" else adata.write_h5ad
    write(path, convert_strings_to_categoricals=False, **options)
    return path


def read_store(path):
    return ad.read_zarr(path) if path.is_dir() else ad.read_h5ad(path)


def read_tree(path):
    """Map `path` and each entry below it to its bytes; None for anything but a regular file."""
    return {entry: entry.read_bytes() if entry.is_file() else None for entry in [path, *path.rglob("*")]}


def assert_rejected_without_changes(directory, expected_message, *arguments):
    initial_tree = read_tree(directory)
    assert expected_message in get_command_error(*arguments)
    assert read_tree(directory) == initial_tree
