"""Agglomeration of clusters by their co-clustering in runs, by their distance, or by both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._execution.threads import limit_library_threads
from . import adjacency
from .contingency import compare_labels
from .discriminant import FoldMoments, compute_distance, list_cluster_members

DEFAULT_MIN_CO_CLUSTERING = 0.1
DEFAULT_MIN_DISTANCE = 3.25
# The distance that a split needs rises by CO_CLUSTERING_PENALTY per unit of co-clustering above FREE_CO_CLUSTERING.
CO_CLUSTERING_PENALTY, FREE_CO_CLUSTERING = 4.0, 0.2

# Maps arrays of co-clustering values and of distances to strengths. The weakest split is removed first.
type StrengthFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class PairCounts:
    """Pairs of cells that runs put together, and that they sampled: sets of runs x clusters x clusters."""

    together: np.ndarray
    sampled: np.ndarray

    @classmethod
    def from_runs(cls, codes: np.ndarray, run_sets: Sequence[np.ndarray]) -> Self:
        """Count the pairs in each set of runs, which is cells x runs with -1 for a cell that is not sampled."""
        codes, cluster_count = codes.astype(np.int64), int(codes.max()) + 1
        together, sampled = np.zeros((2, len(run_sets), cluster_count, cluster_count))
        for set_index, labels in enumerate(run_sets):
            for run_labels in labels.T:
                # The first row and column collect the code -1.
                width = int(run_labels.max()) + 2
                counts = np.bincount((codes + 1) * width + run_labels + 1, minlength=(cluster_count + 1) * width)
                overlaps = counts.reshape(-1, width)[1:, 1:].astype(np.float64)
                sizes = overlaps.sum(axis=1)
                together[set_index] += overlaps @ overlaps.T - np.diag(sizes)
                sampled[set_index] += np.outer(sizes, sizes) - np.diag(sizes)
        return cls(together, sampled)

    @classmethod
    def from_fractions(cls, pairs: np.ndarray, sizes: np.ndarray) -> Self:
        """Convert the fractions of pairs that runs kept together (on the diagonal) and kept apart (off it)."""
        sampled = (np.outer(sizes, sizes) - np.diag(sizes)) * ~np.isnan(pairs)
        fractions = np.nan_to_num(np.where(np.eye(len(sizes), dtype=bool), pairs, 1 - pairs))
        return cls((fractions * sampled)[None], sampled[None].astype(np.float64))

    def compute_co_clustering(self, code: int) -> np.ndarray:
        """Return c(A, B) / sqrt(c(A, A) c(B, B)) of cluster A = `code` and each B, averaged over the sets of runs."""
        together, sampled = (np.einsum("sii->si", counts) for counts in (self.together, self.sampled))
        within = np.divide(together, sampled, out=np.ones_like(together), where=sampled > 0)
        between = self.together[:, code] / np.maximum(self.sampled[:, code], 1)
        return np.minimum(between / np.sqrt(np.maximum(within[:, [code]] * within, 1e-12)), 1).mean(axis=0)


@dataclass(frozen=True, eq=False)
class Geometry:
    """The moments of each cluster's coordinates, and the edge weights between clusters."""

    moments: list[FoldMoments]
    edge_weights: np.ndarray

    @classmethod
    def from_points(cls, points: np.ndarray, graph: sp.csr_array, codes: np.ndarray) -> Self:
        """Summarize the clusters 0, 1, ... in `codes`."""
        with limit_library_threads():
            moments = [FoldMoments.from_points(points[indices]) for indices in list_cluster_members(codes)]
        return cls(moments, adjacency.sum_edge_weights(graph, codes))


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A binary tree, and its cut. As in SciPy, row i of `merges` joins two nodes into the node `leaf_count + i`."""

    merges: pd.DataFrame
    # For each leaf, the code of its cluster after the applied merges. Codes are in order of their first leaf.
    groups: np.ndarray


def merge_by_co_clustering(counts: PairCounts, sizes: np.ndarray, min_co_clustering: float) -> Hierarchy:
    """Join the pair with the highest co-clustering, while that is at least `min_co_clustering`."""
    return build_hierarchy(sizes, counts, None, lambda co_clustering, _: 1 - co_clustering, 1 - min_co_clustering)


def merge_by_distance(
    geometry: Geometry, counts: PairCounts | None, min_distance: float, *, is_complete: bool = True
) -> Hierarchy:
    """Join the closest adjacent pair, while its distance minus a co-clustering penalty is at most `min_distance`."""

    def compute_strength(co_clustering: np.ndarray, distances: np.ndarray) -> np.ndarray:
        return distances - CO_CLUSTERING_PENALTY * np.fmax(co_clustering - FREE_CO_CLUSTERING, 0)

    sizes = np.array([moments.counts.sum() for moments in geometry.moments])
    with limit_library_threads():
        return build_hierarchy(sizes, counts, geometry, compute_strength, min_distance, is_complete=is_complete)


def build_hierarchy(
    sizes: np.ndarray,
    counts: PairCounts | None,
    geometry: Geometry | None,
    compute_strength: StrengthFunction,
    threshold: float,
    *,
    is_complete: bool = True,
) -> Hierarchy:
    """Remove the weakest split repeatedly. Merges are applied until a strength exceeds `threshold`.

    With `is_complete`, the tree continues above that cut until one cluster is left.
    """
    state = _Agglomeration(sizes, counts, geometry, compute_strength)
    leaf_count, rows, is_applied = len(sizes), [], True
    nodes, groups, sizes = np.arange(leaf_count), np.arange(leaf_count), sizes.copy()
    for merge_index in range(leaf_count - 1):
        first, second, is_adjacent = state.find_weakest_split()
        co_clustering, distance, strength = state.statistics[:, first, second]
        is_applied = is_applied and is_adjacent and strength <= threshold
        if not (is_applied or is_complete):
            break
        sizes[first] += sizes[second]
        rows.append((nodes[first], nodes[second], sizes[first], co_clustering, distance, strength, is_applied))
        nodes[first] = leaf_count + merge_index
        if is_applied:
            groups[groups == second] = first
        state.merge_pair(first, second)
    dtypes = {"left": int, "right": int, "n_cells": int, "co_clustering": float, "distance": float, "strength": float}
    merges = pd.DataFrame(rows, columns=[*dtypes, "merged"]).astype(dtypes | {"merged": bool})
    return Hierarchy(merges, np.unique(groups, return_inverse=True)[1])


def name_groups(names: Sequence[str], groups: np.ndarray) -> list[str]:
    """Return a distinct name for each group, which joins the names of its clusters with "+"."""
    joined = ["+".join(names[index] for index in indices) for indices in list_cluster_members(groups)]
    return joined if len(set(joined)) == len(joined) else [f"{name} [{code}]" for code, name in enumerate(joined)]


class _Agglomeration:
    """The current clusters. A merged cluster has the lower of its two codes."""

    def __init__(
        self,
        sizes: np.ndarray,
        counts: PairCounts | None,
        geometry: Geometry | None,
        compute_strength: StrengthFunction,
    ) -> None:
        self.counts = counts and PairCounts(counts.together.copy(), counts.sampled.copy())
        self.geometry = geometry and Geometry(list(geometry.moments), geometry.edge_weights.copy())
        self.compute_strength = compute_strength
        self.is_active, self.requires_adjacency = np.ones(len(sizes), bool), geometry is not None
        # The co-clustering, the distance and the strength. A pair that is not a candidate has an infinite strength.
        self.statistics = np.full((3, len(sizes), len(sizes)), np.inf)
        self._update_all_clusters()

    def find_weakest_split(self) -> tuple[int, int, bool]:
        """Return two codes in ascending order, and whether any adjacent pair was left."""
        strengths = self.statistics[2]
        if np.isinf(strengths.flat[index := strengths.argmin()]):
            self.requires_adjacency = False
            self._update_all_clusters()
            index = strengths.argmin()
        first, second = sorted(divmod(int(index), len(strengths)))
        return first, second, self.requires_adjacency or self.geometry is None

    def merge_pair(self, first: int, second: int) -> None:
        matrices: list[Any] = [] if self.counts is None else [self.counts.together, self.counts.sampled]
        if self.geometry is not None:
            self.geometry.moments[first] += self.geometry.moments[second]
            matrices.append(self.geometry.edge_weights)
        for matrix in matrices:
            for view in (matrix, matrix.swapaxes(-1, -2)):
                view[..., first] += view[..., second]
                view[..., second] = 0
        self.is_active[second] = False
        self.statistics[:, [first, second]] = self.statistics[:, :, [first, second]] = np.inf
        self._update_cluster(first, self.is_active & (np.arange(len(self.is_active)) != first))

    def _update_all_clusters(self) -> None:
        for code in np.flatnonzero(self.is_active):
            self._update_cluster(int(code), self.is_active & (np.arange(len(self.is_active)) > code))

    def _update_cluster(self, code: int, is_candidate: np.ndarray) -> None:
        if self.geometry is not None and self.requires_adjacency:
            connectivity = adjacency.compute_connectivity(self.geometry.edge_weights)[code]
            is_candidate = is_candidate & (connectivity > adjacency.MIN_CONNECTIVITY)
        others = np.flatnonzero(is_candidate)
        co_clustering, distances = np.full((2, len(others)), np.nan)
        if self.counts is not None:
            co_clustering = self.counts.compute_co_clustering(code)[others]
        if self.geometry is not None:
            moments = self.geometry.moments
            distances = np.array([compute_distance(moments[code], moments[other]) for other in others])
        values = co_clustering, distances, self.compute_strength(co_clustering, distances)
        self.statistics[:, code, others] = self.statistics[:, others, code] = values


def relabel_runs(codes: np.ndarray, groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Replace each cluster of each run by the group of the cluster in `codes` that it overlaps most; -1 stays."""
    new_labels = np.full(labels.shape, -1, np.int32)
    for run_index, run_labels in enumerate(labels.T):
        # A cluster of only unlabeled cells gets a code that no labeled cell has.
        matches = np.full(run_labels.max() + 1, groups.max() + 1)
        known = compare_labels(codes, run_labels)[1].match_run_clusters()
        matches[np.flatnonzero(known >= 0)] = groups[known[known >= 0]]
        new_labels[:, run_index] = np.append(matches, -1)[run_labels]
    return new_labels
