"""Every getter and plot after the AnnData was modified."""

import pandas as pd
import pytest
import scanpy as sc
from anndata import concat
from helpers import READERS, run_leiden

import cellaccord as ca


def recluster_cells(adata):
    run_leiden(adata, resolution=0.2)
    return adata


def mix_with_other_analysis(adata):
    """As many cells as before, half of them from another analysis."""
    other = adata.copy()
    sc.pp.neighbors(other, 5)
    run_leiden(other)
    ca.pp.ccimpute(other, 2)
    ca.tl.subsample_stability(other, n_runs=6, rng=1)
    ca.tl.stability_sweep(other, resolutions=[0.1, 1], n_runs=2)
    other.obs_names += "-other"
    return concat([adata[:350], other[350:]], uns_merge="first", merge="first")


EDITS = {
    "subset": (lambda adata: adata[:500].copy(), ("stability", "audit")),
    "doubled": (lambda adata: concat([adata, adata], uns_merge="first", merge="first", index_unique="-"), ("",)),
    "mixed": (mix_with_other_analysis, ("",)),
    "reordered": (lambda adata: adata[::-1, ::-1].copy(), ()),
    "reclustered": (recluster_cells, ("stability",)),
}


@pytest.mark.parametrize("edit", EDITS)
def test_each_reader_follows_an_edit_or_raises_stale_error(analyzed, edit):
    change, stale = EDITS[edit]
    expected = ca.get.consensus(analyzed)
    changed = change(analyzed)
    for reader in READERS:
        name = {ca.pl.imputation: "audit", ca.get.pipeline_steps: "stability steps"}.get(reader, reader.__name__)
        unaffected = name == "for_cellxgene" or (edit, name) in [
            ("reclustered", "stability_sweep"),
            ("mixed", "imputed_mask"),
        ]
        if any(part in name for part in stale) and not unaffected:
            with pytest.raises(ca.get.StaleResultError):
                reader(changed)
        else:
            reader(changed)
    if "" not in stale:
        pd.testing.assert_frame_equal(ca.get.consensus(changed), expected.loc[changed.obs_names, changed.obs_names])
