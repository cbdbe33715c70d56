import inspect
import logging
import subprocess
import sys

import pytest
from cli.command_helpers import get_command_error, run_command, write_store
from scverse_misc.logging import get_logger

import cellaccord as ca
from cellaccord.cli import main


@pytest.mark.parametrize("arguments", [["--help"], ["impute", "--help"]])
def test_help_imports_no_heavy_library(arguments):
    source_code = (
        f"import sys, cellaccord.cli; cellaccord.cli.main({arguments}, standalone_mode=False); "
        "print({'numpy', 'h5py', 'anndata', 'matplotlib', 'scverse_misc', 'jinja2', 'filelock'} & set(sys.modules))"
    )
    stdout = subprocess.check_output([sys.executable, "-c", source_code], text=True)
    assert "Usage:" in stdout
    assert stdout.splitlines()[-1] == "set()"


def test_version_option_prints_package_version():
    assert ca.__version__ in run_command("--version")


@pytest.mark.parametrize(
    ("command", "function_name"),
    [
        ("impute", "pp.ccimpute"),
        ("audit", "tl.imputation_audit"),
        ("stability", "tl.subsample_stability"),
        ("sweep", "tl.stability_sweep"),
        ("consensus", "tl.find_consensus_clusters"),
    ],
)
def test_commands_expose_all_function_parameters(command, function_name):
    module, name = function_name.split(".")
    parameters = set(inspect.signature(getattr(getattr(ca, module), name)).parameters)
    options = {option.name for option in main.commands[command].params}
    assert parameters - options <= {"adata", "copy", "checkpoint", "write_layer_to"}


def test_log_level_is_info_only_during_command(counts, tmp_path, monkeypatch):
    logger = get_logger("cellaccord")
    initial_level = logger.getEffectiveLevel()

    def raise_log_level(*args, **kwargs):
        raise KeyError(f"level\n{logging.getLevelName(logger.getEffectiveLevel())}")

    monkeypatch.setattr(ca.pp, "ccimpute", raise_log_level)
    path = write_store(counts, tmp_path / "in.h5ad")
    assert get_command_error("impute", path, path) == "Error: level INFO"
    assert logger.getEffectiveLevel() == initial_level
    with pytest.raises(KeyError, match="INFO"):
        run_command("--debug", "impute", path, path)
