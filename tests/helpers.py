import warnings
from contextlib import contextmanager

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import scipy.sparse as sp
from anndata import AnnData

import cellaccord as ca


def run_leiden(adata, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sc.tl.leiden(adata, **{"flavor": "igraph", "n_iterations": 2, **options})


def to_dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else np.asarray(matrix)


def impute_matrix(matrix, *args, **options):
    adata = AnnData(matrix)
    ca.pp.ccimpute(adata, *args, **options)
    return to_dense(adata.layers["ccimpute"])


def simulate_blobs(sizes, spread=8, n_axes=10, seed=0):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    points = rng.normal(size=(len(groups), n_axes)) + spread * np.eye(n_axes)[groups]
    adata = AnnData(points.astype(np.float32))
    adata.obs["group"] = pd.Categorical(groups.astype(str))
    return adata


def create_labeled_adata(**columns):
    frame = pd.DataFrame(columns)
    return AnnData(obs=frame.set_axis([f"cell{index}" for index in frame.index]))


def load_labeled_dataset(path):
    """Read one of the labelled data sets, on the scale that the paper uses."""
    adata = ad.read_h5ad(path)
    if "demuxlet_cls" in adata.obs:
        adata = adata[adata.obs["demuxlet_cls"] == "SNG"].copy()
    sc.pp.filter_genes(adata, min_cells=1)
    adata.X = adata.X.astype(np.float64)
    sc.pp.normalize_total(adata, target_sum=1e4 if "UMI" in adata.uns["source"]["units"] else 1e6)
    sc.pp.log1p(adata, base=2)
    return adata


def take_snapshot(adata):
    slots = {slot: dict(getattr(adata, slot)) for slot in ("uns", "obsm", "obsp", "layers", "varm")}
    return repr(slots), adata.obs.to_csv(), adata.var.to_csv(), None if adata.X is None else to_dense(adata.X).tobytes()


@contextmanager
def assert_raises_without_mutation(adata, match, error=ValueError):
    before = take_snapshot(adata)
    with pytest.raises(error, match=match):
        yield
    assert take_snapshot(adata) == before


def make_read_only_csr(x):
    x = x.copy()
    for array in (x.data, x.indices, x.indptr):
        array.flags.writeable = False
    return x


def make_noncanonical_csr(x):
    """Every entry as two halves, rows reversed, and a stored zero in each."""
    rows = [x[row] for row in range(x.shape[0])]
    genes = [np.r_[row.indices[::-1], row.indices, 0] for row in rows]
    values = [np.r_[row.data[::-1] / 2, row.data / 2, 0] for row in rows]
    return sp.csr_matrix((np.concatenate(values), np.concatenate(genes), np.cumsum([0, *map(len, genes)])), x.shape)


def make_int64_csr(x):
    x = x.copy()
    x.indices, x.indptr = x.indices.astype(np.int64), x.indptr.astype(np.int64)
    return x


MATRIX_FORMATS = {
    "dense": to_dense,
    "fortran": lambda x: np.asfortranarray(to_dense(x)),
    "csc": sp.csc_matrix,
    "csr_array": sp.csr_array,
    "csc_array": sp.csc_array,
    "float64": lambda x: x.astype(np.float64),
    "int32": lambda x: x.astype(np.int32),
    "uint16": lambda x: to_dense(x).astype(np.uint16),
    "read-only": make_read_only_csr,
    "noncanonical": make_noncanonical_csr,
    "wide indices": make_int64_csr,
}


def list_runs(adata, key="leiden"):
    """Return the mask of the sampled cells and their labels, for each run."""
    return [(run >= 0, run[run >= 0]) for run in adata.obsm[f"{key}_stability_labels"].T]


def score_all_cells(adata, key="leiden", **options):
    """Return the record of one run on all cells. Its mean_ari is 1 if the run repeats the original pipeline."""
    ca.tl.subsample_stability(adata, key, n_runs=1, fraction=1, n_jobs=1, **options)
    return adata.uns[f"{key}_stability"]


# The getters and plots that read the default imputation, stability result or sweep.
READERS = [
    getattr(module, name)
    for module in (ca.get, ca.pl)
    for name in module.__all__
    if name.startswith(("stability", "imput", "consensus", "pipeline", "for_"))
]
