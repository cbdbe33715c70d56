"""Memory limits."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
from helpers import assert_raises_without_mutation

import cellaccord as ca
from cellaccord._execution import memory


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_work_above_the_memory_limit_is_refused(tmp_path):
    code = """
import resource, sys, anndata, h5py, numpy as np, psutil, pytest, scipy.sparse as sp, cellaccord as ca
adata = anndata.AnnData(sp.csr_matrix(np.random.default_rng(0).poisson(1.0, (300_000, 4)), dtype="f4"))
adata.obs["leiden"] = np.arange(adata.n_obs) % 5
ca.pp.ccimpute(adata[:50].copy()), ca.tl
file = h5py.File(sys.argv[1], "w")

def create_backed_adata(cell_count):  # of 400 million unwritten entries
    group = file.create_group(str(len(file)))
    group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": (cell_count, 20_000)})
    for name, size, dtype in ("data", 4 * 10**8, "f4"), ("indices", 4 * 10**8, "i4"), ("indptr", cell_count + 1, "i4"):
        group.create_dataset(name, (size,), dtype)
    return anndata.AnnData(anndata.io.sparse_dataset(group))

resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**30, resource.RLIM_INFINITY))
with pytest.raises(MemoryError, match="needs about .* GB.*exact=False"):
    ca.pp.ccimpute(adata, exact=True)
with pytest.raises(MemoryError, match="needs about .* GB.*smaller n_runs"):
    ca.tl.subsample_stability(adata, n_runs=5000)
with pytest.raises(MemoryError, match="imputed layer needs about .* GB.*streams"):
    ca.pp.ccimpute(create_backed_adata(300_000))
with pytest.raises(MemoryError, match="in 48 components needs about .* GB.*one by one"):
    ca.pp.ccimpute(create_backed_adata(600_000), write_layer_to=file)
with pytest.raises(MemoryError, match="Loading the matrix needs about"):
    ca.tl.kmeans(anndata.AnnData(file.create_dataset("dense", (300_000, 20_000), "f4")), 2, use_rep="X")
print("refused")
"""
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "large.h5"], text=True).strip() == "refused"


@pytest.mark.parametrize(
    ("membership", "limit_path", "statistics"),
    [
        ("0::/slurm/job_1/step_0", "slurm/job_1/memory.max", "anon 1000000000"),
        ("0::/", "memory.max", "anon 1000000000"),
        ("5:cpu:/\n4:memory:/slurm/job_1/step_0", "memory/slurm/job_1/memory.limit_in_bytes", "total_rss 1000000000"),
    ],
    ids=["v2 ancestor", "v2 root", "v1 ancestor"],
)
def test_smallest_cgroup_limit_on_the_path_applies(tmp_path, monkeypatch, membership, limit_path, statistics):
    (path := tmp_path / limit_path).parent.joinpath("step_0").mkdir(parents=True)
    path.write_text("1500000000\n")
    path.with_name("memory.stat").write_text(f"file 400000000\n{statistics}\n")
    (path.parent / "step_0" / path.name).write_text("max\n" if path.name == "memory.max" else "9223372036854771712\n")
    (tmp_path / "cgroup").write_text(membership)
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP_PATH", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr("psutil.Process.memory_info", lambda process: SimpleNamespace(rss=0, vms=0))
    assert ca.get_available_memory() == 500_000_000


def test_consensus_matrix_that_does_not_fit_names_max_links(monkeypatch):
    adata = ca.datasets.simulate(2000, 20)
    monkeypatch.setattr(memory, "get_available_memory", lambda: 5_000_000)
    with assert_raises_without_mutation(adata, "smaller max_links", MemoryError):
        ca.pp.ccimpute(adata, ensemble="group")
    ca.pp.ccimpute(adata, ensemble="group", max_links=100_000)
    assert 0 < adata.obsp["ccimpute_consensus"].nnz <= 100_000
