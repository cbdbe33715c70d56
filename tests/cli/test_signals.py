import signal
import time
import weakref
from contextlib import suppress

import numpy as np
import psutil
import pytest
from cli.command_helpers import (
    get_command_error,
    read_store,
    read_tree,
    run_command,
    start_command,
    wait_for_exit,
    wait_until,
    write_store,
)

import cellaccord as ca
from cellaccord.cli import _atomic_output


@pytest.fixture
def input_path(counts, tmp_path):
    return write_store(counts, tmp_path / "in.zarr")


def call_before(monkeypatch, module, function_name, callback):
    function = getattr(module, function_name)
    monkeypatch.setattr(module, function_name, lambda *args, **kwargs: (callback(), function(*args, **kwargs))[1])


def raise_sigterm():
    signal.raise_signal(signal.SIGTERM)


def raise_sigterm_in_finalizer():
    weakref.finalize(set(), raise_sigterm)
    for _ in range(1000):
        time.sleep(0.01)
    pytest.fail("SIGTERM was not delivered again within 10 seconds.")


def discard_sigterm():
    with suppress(KeyboardInterrupt):
        raise_sigterm()


def convert_sigterm():
    try:
        raise_sigterm()
    except KeyboardInterrupt:
        raise SystemError("returned a result with an exception set") from None


@pytest.mark.parametrize("interrupt", [raise_sigterm, raise_sigterm_in_finalizer, discard_sigterm, convert_sigterm])
def test_sigterm_stops_command_and_is_reported(input_path, monkeypatch, interrupt):
    initial_tree, initial_handler = read_tree(input_path), signal.getsignal(signal.SIGTERM)
    call_before(monkeypatch, ca.pp, "ccimpute", interrupt)
    assert get_command_error("impute", input_path, input_path) == "Error: Interrupted by SIGTERM. OUT was not modified."
    assert read_tree(input_path) == initial_tree
    assert [path for path in input_path.parent.iterdir() if path.suffix != ".checkpoint"] == [input_path]
    assert signal.getsignal(signal.SIGTERM) == initial_handler


def test_signal_during_commit_is_ignored(input_path, monkeypatch):
    call_before(monkeypatch, _atomic_output, "_update_consolidated_metadata", raise_sigterm)
    run_command("impute", input_path, input_path)
    assert "ccimpute" in read_store(input_path).layers


def test_sighup_stays_ignored_under_nohup(input_path, monkeypatch):
    call_before(monkeypatch, ca.pp, "ccimpute", lambda: signal.raise_signal(signal.SIGHUP))
    initial_handler = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        run_command("impute", input_path, input_path)
    finally:
        signal.signal(signal.SIGHUP, initial_handler)
    assert "ccimpute" in read_store(input_path).layers


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGHUP])
def test_signal_stops_workers_and_command_resumes(clustered, tmp_path, signal_number):
    input_path, output_path = write_store(clustered, tmp_path / "in.h5ad"), tmp_path / "out.h5ad"
    arguments = ("stability", input_path, output_path, "--n-runs")
    process = start_command(
        *arguments, 900, "--n-jobs", 2, preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL)
    )
    wait_until(lambda: process.poll() is not None or len(list(tmp_path.glob(".*.checkpoint/*.npz"))) >= 20)
    workers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal_number)
    exit_code, stderr_lines = wait_for_exit(process)
    assert exit_code == 1
    assert f"Error: Interrupted by {signal_number.name}. OUT was not modified." in stderr_lines
    assert not any("Traceback" in line for line in stderr_lines)
    assert workers
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, 3)[1])
    assert sorted(path.name for path in tmp_path.iterdir()) == [".out.h5ad.checkpoint", "in.h5ad"]
    run_command(*arguments, 40)
    ca.tl.subsample_stability(clustered, n_runs=40, n_jobs=1)
    np.testing.assert_array_equal(
        read_store(output_path).obsm["leiden_stability_labels"], clustered.obsm["leiden_stability_labels"]
    )
    assert not list(tmp_path.glob(".*"))
