"""The same seed gives the same result wherever the package runs."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from jupyter_client.manager import run_kernel

import cellaccord as ca

ANALYSIS = """
import cellaccord as ca, joblib
from cellaccord._execution import executors

def negate_components(adata):
    adata.obsm["X_pca"] = -adata.obsm["X_pca"]

def run_analysis(n_jobs):
    executors.STARTUP_SECONDS, default_seconds = 0, executors.STARTUP_SECONDS  # use workers however small the job
    adata = ca.datasets.pbmc()
    ca.pp.ccimpute(adata, n_jobs=n_jobs)
    ca.tl.standard_leiden(adata, n_jobs=n_jobs)
    ca.tl.imputation_audit(adata, groupby="cell_type", max_cells=150, n_jobs=n_jobs)
    ca.tl.kmeans(adata, 9)
    for key in ("leiden", "kmeans"):
        ca.tl.subsample_stability(adata, key, n_runs=4, n_jobs=n_jobs)
    ca.tl.subsample_stability(adata, preprocess=negate_components, n_runs=2, n_jobs=n_jobs, key_added="own")
    executors.STARTUP_SECONDS = default_seconds
    tables = adata.obs.to_csv(), ca.get.imputation_audit(adata).to_csv()
    return joblib.hash([tables, adata.layers["ccimpute"].data.tobytes()])
"""


@pytest.fixture(scope="module")
def run_analysis():
    exec(ANALYSIS, defined := {})
    return defined["run_analysis"]


@pytest.fixture(scope="module")
def expected(run_analysis):
    return run_analysis(1)


def test_global_random_state_is_neither_used_nor_changed(run_analysis, expected):
    random.seed(5), np.random.seed(5)  # noqa: NPY002
    states = random.getstate(), joblib.hash(np.random.get_state())  # noqa: NPY002
    assert run_analysis(1) == expected
    assert (random.getstate(), joblib.hash(np.random.get_state())) == states  # noqa: NPY002


def test_under_spawn_at_any_thread_count(expected, tmp_path):
    script = tmp_path / "analysis.py"
    main = "import multiprocessing; multiprocessing.set_start_method('spawn'); print(run_analysis(2))"
    script.write_text(f"{ANALYSIS}if __name__ == '__main__': {main}")
    environment = os.environ | {"OMP_NUM_THREADS": "3", "OPENBLAS_NUM_THREADS": "3"}
    assert subprocess.check_output([sys.executable, script], text=True, env=environment).strip() == expected


def test_in_jupyter(expected):
    messages = []
    with run_kernel() as kernel:
        reply = kernel.execute_interactive(
            f"{ANALYSIS}print(run_analysis(2))", output_hook=messages.append, timeout=600
        )
    assert reply["content"]["status"] == "ok", reply["content"]
    assert expected in "".join(message["content"].get("text", "") for message in messages)


def test_from_a_read_only_install_without_a_home(counts, tmp_path):
    """Permissions do not bind root, so files stand where the directories of the compile cache would go."""
    package = shutil.copytree(
        Path(ca.__file__).parent, tmp_path / "cellaccord", ignore=shutil.ignore_patterns("__pycache__")
    )
    for directory in [package, *package.glob("*/")]:
        (directory / "__pycache__").touch()
    counts.write_h5ad(tmp_path / "counts.h5ad")
    code = """
import anndata, cellaccord as ca
ca.pp.ccimpute(adata := anndata.read_h5ad("counts.h5ad"), ensemble="group")
print(ca.__file__, adata.layers["ccimpute"].nnz)
"""
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(package / "__pycache__"))
    output = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment, cwd=tmp_path)
    ca.pp.ccimpute(counts, ensemble="group")
    assert output.strip() == f"{package / '__init__.py'} {counts.layers['ccimpute'].nnz}"
