import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from cellaccord._cluster.igraph_leiden import IgraphLeiden
from cellaccord._cluster.leidenalg_leiden import LeidenalgLeiden
from cellaccord._cluster.native_leiden import NativeLeiden
from cellaccord._neighbors.config import NeighborsConfig
from cellaccord._neighbors.graph import Graph
from cellaccord._neighbors.table import build_graph

SEEDS = [{"seed": seed} for seed in range(20)]


@pytest.fixture(scope="module")
def graph():
    return build_graph(np.random.default_rng(0).normal(size=(1500, 4)), NeighborsConfig())


def cluster_matrix(matrix, **params):
    return NativeLeiden(**params).compute_labels(Graph.from_matrix(matrix))[0].tolist()


def count_connected_parts(graph, labels):
    entries = graph.to_csr().tocoo()
    entries.data = entries.data * (labels[entries.row] == labels[entries.col])
    entries.eliminate_zeros()
    return connected_components(entries)[0]


def list_partitions(node_count):
    partitions = [[0]]
    for _ in range(node_count - 1):
        partitions = [[*labels, label] for labels in partitions for label in range(max(labels) + 2)]
    return np.array(partitions)


@pytest.mark.parametrize("params", [{}, {"resolution": 0.3}, {"resolution": 3}, {"use_weights": False}])
def test_mean_modularity_matches_igraph(graph, params):
    native, library = (
        np.mean([clusterer.compute_objective(graph, labels) for labels in clusterer.compute_labels(graph, SEEDS)])
        for clusterer in (NativeLeiden(**params), IgraphLeiden(**params))
    )
    assert native == pytest.approx(library, abs=0.003)


def test_random_refinement_matches_leidenalg_modularity(graph):
    library = LeidenalgLeiden(n_iterations=2)
    graph = graph[np.arange(1000)]
    expected, random, greedy = (
        np.mean([library.compute_objective(graph, labels) for labels in clusterer.compute_labels(graph, SEEDS)])
        for clusterer in (library, NativeLeiden.from_clusterer(library), NativeLeiden())
    )
    assert random == pytest.approx(expected, abs=0.003)
    assert random < greedy


@pytest.mark.parametrize("random_refinement", [False, True])
@pytest.mark.parametrize("n_iterations", [1, 2, -1])
@pytest.mark.parametrize("resolution", [0.1, 1, 10])
def test_communities_are_connected(graph, n_iterations, resolution, random_refinement):
    clusterer = NativeLeiden(resolution=resolution, n_iterations=n_iterations, random_refinement=random_refinement)
    sparse_graph = Graph.from_matrix(sp.random_array((400, 400), density=0.004, rng=0))
    for each in (graph, sparse_graph):
        for labels in clusterer.compute_labels(each, SEEDS[:5]):
            assert count_connected_parts(each, labels) == labels.max() + 1


@pytest.mark.parametrize("is_symmetric", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_best_seed_reaches_global_optimum_with_self_loops(seed, is_symmetric):
    matrix = np.random.default_rng(seed).random((7, 7)) ** 4
    graph = Graph.from_matrix(matrix + matrix.T if is_symmetric else matrix)
    clusterer = NativeLeiden(n_iterations=-1)
    optimum = max(clusterer.compute_objective(graph, labels) for labels in list_partitions(7))
    found = max(clusterer.compute_objective(graph, labels) for labels in clusterer.compute_labels(graph, SEEDS))
    assert found == pytest.approx(optimum)


def test_self_loops_count_toward_strength():
    pairs = np.kron(np.eye(2), [[0, 1], [1, 0]])
    assert cluster_matrix(pairs) == [0, 0, 1, 1]
    assert cluster_matrix(pairs + 10 * np.eye(4)) == [0, 1, 2, 3]


@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
def test_weights_decide_at_any_scale(scale):
    ring = np.diag([1, 9, 1], 1) + np.diag([9], 3)
    assert cluster_matrix((ring + ring.T) * float(scale)) == [0, 1, 1, 0]


def test_components_and_isolated_nodes_stay_apart():
    matrix = sp.block_diag([sp.coo_array(1 - np.eye(3)), [[0]], 1 - np.eye(2), [[0]]])
    assert cluster_matrix(matrix, resolution=1e-9) == [0, 0, 0, 1, 2, 2, 3]
    assert cluster_matrix(np.zeros((3, 3)), n_iterations=-1) == [0, 1, 2]


def test_iterations_raise_modularity_until_convergence(graph):
    clusterer = NativeLeiden()
    results = clusterer.compute_labels(graph, [{"n_iterations": count} for count in (0, 2, 3, -1)])
    assert results[0].tolist() == list(range(graph.cell_count))
    assert np.all(np.diff([clusterer.compute_objective(graph, labels) for labels in results]) > 0)
    assert [clusterer.is_node_optimal(graph, labels) for labels in results] == [False, False, False, True]


def test_labels_depend_only_on_seed(graph):
    first, second, repeated = NativeLeiden().compute_labels(graph, [{"seed": 1}, {"seed": 2**40}, {"seed": 1}])
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("weight", [-1.0, np.nan, np.inf])
def test_invalid_weight_raises(weight):
    with pytest.raises(ValueError, match="negative or non-finite"):
        NativeLeiden().compute_labels(Graph(2, np.array([[0, 1]]), np.array([weight])))
