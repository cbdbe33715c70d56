import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pytest
import scanpy as sc
from anndata.acc import A
from helpers import create_labeled_adata, to_dense
from matplotlib.colors import to_hex

import cellaccord as ca


def list_labels(ax):
    return [text for text in ax.texts if text.get_gid() != "steps"]


def find_line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


@pytest.mark.parametrize("store", ["h5ad", "zarr"])
def test_getters_and_plots_work_after_file_round_trip(analyzed, tmp_path, store):
    getattr(analyzed, f"write_{store}")(tmp_path / f"data.{store}")
    restored = getattr(ad, f"read_{store}")(tmp_path / f"data.{store}")
    for name in (
        "stability_clusters",
        "stability_runs",
        "stability_scores",
        "stability_pairs",
        "stability_sweep",
        "imputation_audit",
        "consensus",
    ):
        assert getattr(ca.get, name)(restored).to_csv() == getattr(ca.get, name)(analyzed).to_csv()
    assert restored.uns["leiden_stability"]["recipe"] == analyzed.uns["leiden_stability"]["recipe"]
    for name in ca.pl.__all__:
        ax = plt.subplots()[1]
        assert getattr(ca.pl, name)(restored, ax=ax) is ax
        assert ax.has_data()
    ca.tl.subsample_stability(restored, n_runs=7, extend=True)


@pytest.mark.parametrize("kind", ["violin", "box", "hist", "ecdf"])
def test_stability_draws_cluster_medians_jaccard_and_colors(analyzed, kind):
    names = analyzed.obs["leiden"].cat.categories
    analyzed.uns["leiden_colors"] = [f"#0000{index:02x}" for index in range(len(names))]
    analyzed.obs["leiden"] = analyzed.obs["leiden"].cat.rename_categories({"0": r"$\x$", "1": "é" * 90})
    ax = ca.pl.stability(analyzed, kind=kind, measure="together")
    ax.figure.canvas.draw()
    by_cluster = analyzed.obs.groupby("leiden", observed=True)
    np.testing.assert_allclose(
        find_line(ax, "Median cell").get_xdata(), by_cluster["leiden_stability_together"].median()
    )
    np.testing.assert_allclose(
        find_line(ax, "Median, seeds only").get_xdata(), by_cluster["leiden_seed_stability_together"].median()
    )
    np.testing.assert_allclose(
        find_line(ax, "Jaccard, with quartiles").get_xdata(), ca.get.stability_clusters(analyzed)["jaccard"]
    )
    eligible, size = by_cluster["leiden_stability"].agg(["count", "size"]).iloc[0]
    assert ax.get_yticklabels()[0].get_text() == rf"\$\x\$  ({eligible}/{size})"
    shapes = ax.patches or ax.collections[: len(names)]
    assert {to_hex(shape.get_facecolor()) for shape in shapes} == set(analyzed.uns["leiden_colors"])


def test_runs_pairs_and_sweep_draw_their_tables(analyzed):
    np.testing.assert_array_equal(
        find_line(ca.pl.stability_runs(analyzed), "ARI").get_ydata(), ca.get.stability_runs(analyzed)["ari"]
    )
    np.testing.assert_array_equal(
        ca.pl.stability_pairs(analyzed).images[0].get_array(), ca.get.stability_pairs(analyzed)
    )
    ax = ca.pl.stability_sweep(analyzed)
    np.testing.assert_array_equal(
        find_line(ax, "One population").get_ydata(), ca.get.stability_sweep(analyzed)["null_ari"]
    )
    assert "Recommended: 0.3" in ax.get_legend_handles_labels()[1]


def test_embedding_draws_missing_scores_separately_and_lowest_scores_last(analyzed):
    analyzed.obs.loc[analyzed.obs_names[:5], "leiden_stability"] = np.nan
    missing, scored = ca.pl.stability_embedding(analyzed).collections
    assert len(missing.get_offsets()) == analyzed.obs["leiden_stability"].isna().sum()
    np.testing.assert_array_equal(
        scored.get_array(), analyzed.obs["leiden_stability"].dropna().sort_values(ascending=False)
    )
    with pytest.raises(KeyError, match="'X_pca'"):
        ca.pl.stability_embedding(analyzed, basis="umap")


def test_embedding_labels_each_cluster_on_one_of_its_cells(analyzed):
    analyzed.obsm["UMAP"] = points = -analyzed.obsm["X_pca"][:, :2]
    ax = ca.pl.stability_embedding(analyzed, measure="cluster")
    assert ax.get_xlabel() == "UMAP1"
    assert {text.get_text() for text in list_labels(ax)} == set(analyzed.obs["leiden"])
    for text in list_labels(ax):
        assert (points[analyzed.obs["leiden"] == text.get_text()] == text.get_position()).all(axis=1).any()
    assert len(np.unique(ax.collections[0].get_facecolors(), axis=0)) == analyzed.obs["leiden"].nunique()
    assert not list_labels(ca.pl.stability_embedding(analyzed, label_clusters=False))


@pytest.mark.parametrize("name", ["", "_embedding", "_pairs", "_runs", "_sweep"])
def test_caption_lists_redone_and_fixed_steps(analyzed, name):
    ax = getattr(ca.pl, f"stability{name}")(analyzed)
    [caption] = [text for text in ax.texts if text.get_gid() == "steps"]
    assert caption.get_text() == "redone: neighbors, Leiden; fixed: embedding"
    ax.figure.draw_without_rendering()
    assert caption.get_window_extent().y0 >= 0


def test_per_cell_jaccard_is_selectable(analyzed):
    values = analyzed.obs["leiden_stability_jaccard"]
    medians = find_line(ca.pl.stability(analyzed, measure="jaccard"), "Median cell").get_xdata()
    np.testing.assert_allclose(medians, values.groupby(analyzed.obs["leiden"]).median())
    markers = ca.pl.stability_embedding(analyzed, measure="jaccard").collections[-1]
    np.testing.assert_array_equal(markers.get_array(), values.dropna().sort_values(ascending=False))


def test_default_colors_are_available_under_v2_preset(analyzed):
    with sc.settings.override(preset=sc.Preset.ScanpyV2Preview):
        assert ca.pl.stability(analyzed).has_data()


def test_plots_accept_accessors(analyzed):
    for plot in (ca.pl.stability, ca.pl.stability_runs, ca.pl.stability_pairs, ca.pl.stability_sweep):
        assert plot(analyzed, A.obs["leiden"]).has_data()
    assert ca.pl.stability_embedding(analyzed, A.obs["leiden"], basis=A.obsm["X_pca"]).get_xlabel() == "PC1"
    labels = {text.get_text() for text in ca.pl.consensus(analyzed, A.obs["cell_type"]).texts}
    assert labels == set(analyzed.obs["cell_type"])


@pytest.mark.parametrize("padding_length", [25, 200])
def test_long_cluster_names_get_distinct_labels(padding_length):
    padding = "x" * padding_length
    adata = create_labeled_adata(leiden=[f"{padding} {name} {padding}" for name in ("naive", "memory")] * 20)
    ca.tl.score_runs(adata, runs=[adata.obs["leiden"]])
    for plot in (ca.pl.stability, ca.pl.stability_pairs):
        assert len({label.get_text() for label in plot(adata).get_yticklabels()}) == 2


def test_consensus_figure_is_bounded_for_many_groups(counts):
    ca.pp.ccimpute(counts)
    counts.obs["cell"] = counts.obs_names
    ax = ca.pl.consensus(counts, "cell")
    assert max(ax.figure.get_size_inches()) <= 24
    assert len(ax.texts) == 80


def test_consensus_is_ordered_by_group(counts):
    ca.pp.ccimpute(counts, ensemble=["group"])
    ordered = np.sort(counts.obs["group"].cat.codes)
    np.testing.assert_array_equal(ca.pl.consensus(counts, "group").images[0].get_array(), ordered[:, None] == ordered)
    assert ca.pl.consensus(counts, max_cells=20).images[0].get_array().shape == (20, 20)


def test_imputation(analyzed):
    widths = [bar.get_width() for bar in ca.pl.imputation(analyzed).containers[1]]
    expected_widths = ca.get.imputation_audit(analyzed)["imputed"].copy()
    expected_widths[["false_dots", "false_correlations"]] /= 1000  # the table counts these per thousand
    np.testing.assert_allclose(widths, expected_widths)
    gene = analyzed.var["ccimpute_n_imputed"].idxmax()
    filled = ca.pl.imputation(analyzed, gene, groupby="cell_type").collections[2].get_offsets()[:, 0]
    before, after = (
        to_dense(matrix)[:, analyzed.var_names.get_loc(gene)] for matrix in (analyzed.X, analyzed.layers["ccimpute"])
    )
    np.testing.assert_allclose(np.sort(filled), np.sort(after[after != before]))
    widths = [bar.get_width() for bar in ca.pl.imputation(analyzed, groupby="cell_type").patches]
    np.testing.assert_allclose(widths, analyzed.obs.groupby("cell_type", observed=True)["ccimpute_n_imputed"].median())
