"""Draw the figure of the README."""

from pathlib import Path

import matplotlib.pyplot as plt

import cellaccord as ca

adata = ca.datasets.pbmc()
ca.tl.standard_leiden(adata)
ca.tl.subsample_stability(adata)
ca.pp.ccimpute(adata)
figure, (left, right) = plt.subplots(1, 2, figsize=(13, 4.6), layout="constrained", width_ratios=(5, 4))
ca.pl.imputation(adata, ["CD3D", "CD4", "CD8B", "CD79A", "FCGR3A", "GZMB"], groupby="cell_type", ax=left)
ca.pl.stability(adata, ax=right)
figure.savefig(Path(__file__).with_name("overview.png"), dpi=110)
