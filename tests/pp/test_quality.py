"""What imputation does to known structure."""

import numpy as np
import pytest
import scipy.sparse as sp
from anndata import AnnData, read_h5ad
from helpers import assert_raises_without_mutation, impute_matrix, load_labeled_dataset, to_dense
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, silhouette_score

import cellaccord as ca


@pytest.mark.parametrize(
    ("name", "flavor", "give_k", "min_ari"),
    [
        ("blakeley", "paper", True, 0.93),
        ("pollen", "paper", True, 0.95),
        ("pollen", "pooled", False, 0.95),
        ("usoskin_subset", "pooled", False, 0.85),
    ],
)
def test_ari_on_real_data(data_directory, name, flavor, give_k, min_ari):
    adata = load_labeled_dataset(data_directory / f"{name}.h5ad")
    k = adata.obs["label"].nunique()
    components = PCA(min(50, adata.n_obs - 1), random_state=0).fit_transform(
        impute_matrix(adata.X, k if give_k else None, flavor=flavor)
    )
    # With 50 starts, k-means ends in a local optimum on pollen for most seeds.
    labels = KMeans(k, n_init=1000, random_state=0).fit_predict(components)
    assert adjusted_rand_score(adata.obs["label"], labels) >= min_ari


@pytest.mark.parametrize("flavor", ["paper", "bioconductor"])
def test_published_flavors_estimate_k_by_tracy_widom(logged, flavor):
    n_cells, n_genes = logged.shape
    roots = np.sqrt([n_genes - 1, n_cells])
    bound = roots.sum() ** 2 + 3.273 * roots.sum() * np.sum(1 / roots) ** (1 / 3)
    expected = np.sum(np.linalg.eigvalsh(np.corrcoef(to_dense(logged.X))) * (n_genes - 1) > bound)
    ca.pp.ccimpute(logged, flavor=flavor, n_starts=2)
    assert logged.uns["ccimpute"]["params"]["n_clusters"] == expected > 1


@pytest.mark.parametrize(
    "options", [{"depth_spread": 0.6}, {"depth_spread": 0.5, "depth": 1000, "dropout_midpoint": None}]
)
def test_depth_alone_gains_no_structure(options):
    adata = ca.datasets.simulate(800, 1500, shares=[1], **options)
    x = sp.csr_matrix(adata.X.multiply(1e4 / adata.X.sum(axis=1))).log1p()
    adata.X = x
    ca.pp.ccimpute(adata)
    assert adata.uns["ccimpute"]["params"]["n_clusters"] == 1

    def silhouette(values):
        components = PCA(10, random_state=0).fit_transform(to_dense(values))
        return silhouette_score(components, KMeans(2, n_init=5, random_state=0).fit_predict(components))

    assert silhouette(adata.layers["ccimpute"]) < silhouette(x) + 0.02


def simulate_with_markers(sizes, n_markers=40, seed=0):
    """Each group has its own block of genes that the others lack."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    means = np.tile(rng.gamma(0.6, 3, 1200), (len(sizes), 1))
    means[:, : len(sizes) * n_markers] = np.kron(np.eye(len(sizes)), np.full(n_markers, 6)) + 0.02
    values = rng.poisson(means[groups] * rng.lognormal(0, 0.3, (len(groups), 1)))
    return sp.csr_matrix(values * (rng.random(values.shape) > 0.25), dtype=np.float32), groups


@pytest.mark.parametrize("sizes", [(2000, 1700, 1250, 50), (4950, 50)])
@pytest.mark.parametrize("seed", range(3))
def test_a_rare_group_keeps_its_markers_and_gains_none(sizes, seed):
    x, groups = simulate_with_markers(sizes, seed=seed)
    after, rare = impute_matrix(x), groups == len(sizes) - 1
    own, theirs = slice(40 * len(sizes) - 40, 40 * len(sizes)), slice(40 * len(sizes) - 40)
    assert np.all(after[rare, own] > 0)
    np.testing.assert_array_equal(after[rare, theirs], to_dense(x)[rare, theirs])
    assert np.mean(after[~rare, own] != to_dense(x)[~rare, own]) < 1e-4


def test_a_shallow_group_gets_no_genes_that_it_lacks():
    values = np.random.default_rng(0).poisson(2, (200, 400)).astype(np.float32)
    values[:100, :100] = 0
    adata = AnnData(values, obsm={"members": np.repeat([[0], [1]], 100, axis=0)})
    ca.pp.ccimpute(adata, ensemble="members")
    assert not adata.layers["ccimpute"][:100, :100].any()
    assert adata.layers["ccimpute"][:, 100:].all()


@pytest.mark.parametrize("n_clusters", [None, 9])
def test_cd14_is_not_imputed_in_fcgr3a_monocytes(data_directory, n_clusters):
    adata = read_h5ad(data_directory / "pbmc3k.h5ad")
    ca.pp.ccimpute(adata, n_clusters)
    detected = adata[:, "CD14"].to_df("ccimpute")["CD14"].gt(0).groupby(adata.obs["label"], observed=True).mean()
    assert detected["CD14+ Mono"] > 0.9
    assert detected["FCGR3A+ Mono"] < 0.25


def test_part_of_a_cluster_gets_no_gene_that_it_lacks_unless_it_is_shallow():
    rng = np.random.default_rng(0)
    parts = np.repeat([0, 1, 2], [400, 60, 60])
    rates = np.tile([[0.8], [0.8], [0.5]], 200)
    rates[1, :5] = 0.15
    adata = AnnData(5.0 * (rng.random((520, 200)) < rates[parts]), obsm={"members": np.outer(parts, [0, 0, 1])})
    ca.pp.ccimpute(adata, ensemble="members")
    expected = np.ones(adata.shape, bool)
    expected[parts == 1, :5] = adata.X[parts == 1, :5] > 0
    np.testing.assert_array_equal(adata.layers["ccimpute"] > 0, expected)


def test_a_poorly_captured_cluster_votes_with_the_rest_of_its_type():
    rng = np.random.default_rng(0)
    values = rng.poisson(5, (300, 400)) * (rng.random((300, 400)) < np.repeat([[0.4], [0.9], [0.9]], 100, axis=0))
    adata = AnnData(values, obsm={"members": np.repeat([[0], [1], [1]], 100, axis=0)})
    ca.pp.ccimpute(adata, ensemble="members")
    assert adata.layers["ccimpute"].all()


@pytest.mark.parametrize("flavor", ["pooled", "paper"])
def test_batch_key_keeps_a_treatment_out_of_the_controls(counts, flavor):
    rng = np.random.default_rng(0)
    counts.obs["treated"] = treated = rng.random(counts.n_obs) < 0.75
    counts.X = to_dense(counts.X)
    counts.X[:, :3] = treated[:, None] * 20
    ca.pp.ccimpute(counts, flavor=flavor, ensemble="group", key_added="across")
    ca.pp.ccimpute(counts, flavor=flavor, ensemble="group", batch_key="treated")
    assert counts.layers["across"][~treated, :3].any()
    assert not counts.layers["ccimpute"][~treated, :3].any()
    assert counts.obs["ccimpute_n_imputed"][~treated].sum() > 0
    assert counts.obsp["ccimpute_consensus"][treated][:, ~treated].nnz == 0


def test_imputed_entries_are_enriched_for_true_dropouts():
    adata = ca.datasets.simulate(500, 1000, de_strength=1)
    ca.pp.ccimpute(adata)
    lost, filled = to_dense(adata.layers["dropouts"]) > 0, to_dense(ca.get.imputed_mask(adata))
    assert lost[filled].mean() > 2 * lost[(to_dense(adata.X) == 0) & ~filled].mean()


def test_rare_label_rows_of_a_given_ensemble_join_common_ones(monkeypatch):
    monkeypatch.setattr("cellaccord._impute.group_tree.MAX_LABEL_ROWS", 20)
    x, groups = simulate_with_markers((300, 300))
    subgroups = np.random.default_rng(0).integers(100, size=600) + 100 * groups
    adata = AnnData(x, obsm={"members": np.column_stack([groups, groups, subgroups])})
    ca.pp.ccimpute(adata, ensemble="members")
    assert to_dense(adata.layers["ccimpute"])[groups == 0, :40].mean(axis=0).min() > 4
    assert adata.obs["ccimpute_n_imputed"].min() > 0
    adata.obsm["members"] = subgroups[:, None]
    with assert_raises_without_mutation(adata, "share no cluster"):
        ca.pp.ccimpute(adata, ensemble="members")
