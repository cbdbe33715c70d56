import os
import warnings
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest
import scanpy as sc
from helpers import run_leiden

import cellaccord as ca

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(params=["cpu"])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def data_directory():
    if "CELLACCORD_DATA" not in os.environ:
        pytest.skip("CELLACCORD_DATA is not set")
    return Path(os.environ["CELLACCORD_DATA"])


@pytest.fixture(scope="session")
def _counts():
    return ca.datasets.simulate(150, 300, shares=(0.5, 0.3, 0.2), de_strength=1.2)


@pytest.fixture
def counts(_counts):
    return _counts.copy()


@pytest.fixture
def logged(counts):
    sc.pp.normalize_total(counts, target_sum=1e4)
    sc.pp.log1p(counts)
    return counts


@pytest.fixture(scope="session")
def _clustered():
    adata = ca.datasets.pbmc()
    sc.pp.pca(adata, n_comps=20)
    sc.pp.neighbors(adata)
    run_leiden(adata)
    return adata


@pytest.fixture
def clustered(_clustered):
    return _clustered.copy()


@pytest.fixture(scope="session")
def _analyzed(_clustered):
    adata = _clustered.copy()
    ca.tl.subsample_stability(adata, n_runs=6)
    ca.tl.seed_stability(adata, n_runs=4)
    ca.tl.stability_sweep(adata, resolutions=[0.3, 2], n_runs=4)
    ca.tl.score_separation(adata)
    ca.pp.ccimpute(adata)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        ca.tl.imputation_audit(adata, groupby="cell_type", tsne=False)
    return adata


@pytest.fixture
def analyzed(_analyzed):
    return _analyzed.copy()
