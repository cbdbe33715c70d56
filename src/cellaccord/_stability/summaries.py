"""Statistics per cell, run, cluster and pair of clusters, from the labels of all runs."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .contingency import ContingencyTable, compare_labels, find_group_argmax
from .verdicts import MAX_DISSOLVED_JACCARD, MIN_CELLS, VERDICT_RULE, Verdict, assign_verdicts, find_specific_groups

QUARTILES = {"q25": 0.25, "median": 0.5, "q75": 0.75}
MAX_PENDING_RUNS = 16
# A contingency table with more entries is multiplied as a sparse matrix, whose overhead dominates for small ones.
MAX_DENSE_ENTRIES = 10_000


@dataclass(frozen=True)
class Summary:
    """All statistics of a set of runs. `destinations` holds cluster codes, or -1 for a cell that never leaves."""

    cells: dict[str, np.ndarray]
    destinations: np.ndarray
    runs: pd.DataFrame
    clusters: pd.DataFrame
    pairs: np.ndarray
    overall: dict[str, Any]


def summarize_runs(
    reference: np.ndarray, names: Sequence[str], labels: np.ndarray, *, leave_out: bool = False
) -> Summary:
    """Score `labels`, cells x runs with -1 for a cell that is not sampled, against the codes in `reference`.

    With `leave_out`, run r omits group r. Such runs are not random, so they have no standard errors.
    """
    cell_totals, cluster_totals = _CellTotals(len(reference), len(names)), _ClusterTotals(len(names))
    run_rows = []
    for run_labels in labels.T:
        cell_indices, table = compare_labels(reference, np.ascontiguousarray(run_labels), len(names))
        cell_totals.add_run(cell_indices, table)
        cluster_totals.add_run(table, MIN_CELLS if leave_out else 1)
        run_rows.append(_summarize_run(table, run_labels))
    with warnings.catch_warnings(), np.errstate(invalid="ignore", divide="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)  # a mean over no eligible run is NaN
        cells = cell_totals.compute_statistics()
        clusters = cluster_totals.compute_statistics(reference, cells, leave_out=leave_out)
        pairs = cluster_totals.preserved_pairs / cluster_totals.sampled_pairs
        quartiles = np.nanquantile(cells["score"], list(QUARTILES.values())).tolist()
    if leave_out:
        cells["se"][:] = np.nan
    runs = pd.DataFrame(run_rows, index=np.arange(len(run_rows)).astype(str).astype(object))
    overall = {
        **dict(zip(QUARTILES, quartiles, strict=True)),
        "iqr": quartiles[2] - quartiles[0],
        "mean_ari": float(runs["ari"].mean()),
        "n_cells": len(reference),
        "n_cells_scored": int(np.count_nonzero(cells["n_runs"])),
        "n_cells_never_eligible": int(np.sum(cells["n_runs"] == 0)),
        "n_runs": len(runs),
        "n_scores": int(cells["n_runs"].sum()),
        "n_ineligible": int((runs["n_cells"] - runs["n_eligible"]).sum()),
        "verdict_rule": VERDICT_RULE,
    }
    clusters = clusters.set_axis(pd.Index(names, dtype=object))
    return Summary(cells, cell_totals.find_destinations(), runs, clusters, pairs, overall)


def compute_run_scores(reference: np.ndarray, labels: np.ndarray, dtype: type[np.floating]) -> np.ndarray:
    """Return the balanced score of each cell in each run; NaN where it is not sampled or not eligible."""
    scores = np.full(labels.shape, np.nan, dtype)
    for run_index in range(labels.shape[1]):
        cell_indices, table = compare_labels(reference, labels[:, run_index])
        scores[cell_indices, run_index] = table.compute_balanced_scores()[table.entry_indices]
    return scores


def _summarize_run(table: ContingencyTable, labels: np.ndarray) -> dict[str, Any]:
    scores = table.compute_balanced_scores()
    eligible_count = int(table.counts[~np.isnan(scores)].sum())
    return {
        "n_cells": int(np.sum(labels >= 0)),
        "n_eligible": eligible_count,
        "n_clusters": np.count_nonzero(np.bincount(labels[labels >= 0])),
        "n_missing_clusters": int(np.sum(table.reference_sizes == 0)),
        "n_singleton_clusters": int(np.sum(table.reference_sizes == 1)),
        "ari": table.compute_ari(),
        "mean_score": np.nansum(scores * table.counts) / eligible_count if eligible_count else np.nan,
    }


class _CellTotals:
    """Running sums per cell."""

    def __init__(self, cell_count: int, cluster_count: int) -> None:
        self.sums = np.zeros((cell_count, 8))
        self.destination_counts = sp.csr_array((cell_count, cluster_count), dtype=np.int32)
        # The cells and destinations that are not counted yet. Adding a sparse matrix for each run would be slow.
        self.pending_moves: list[np.ndarray] = []

    def add_run(self, cell_indices: np.ndarray, table: ContingencyTable) -> None:
        scores = table.compute_balanced_scores()
        terms = [~np.isnan(scores), scores, scores**2, *table.compute_score_components(), np.ones_like(scores)]
        terms += [table.compute_element_centric(), table.compute_jaccard()]
        entry_indices = np.full(len(self.sums), len(scores))  # cells that are not sampled select a last row of zeros
        entry_indices[cell_indices] = table.entry_indices
        self.sums += np.vstack([np.nan_to_num(np.column_stack(terms)), np.zeros(len(terms))]).take(
            entry_indices, axis=0
        )

        matches = table.match_run_clusters()[table.run_codes]
        moved = np.flatnonzero((matches != table.reference_codes)[table.entry_indices])
        if len(self.pending_moves) == MAX_PENDING_RUNS:
            self._count_pending_moves()
        self.pending_moves.append(np.array([cell_indices[moved], matches[table.entry_indices[moved]]]))

    def _count_pending_moves(self) -> None:
        moves, self.pending_moves = np.hstack([np.empty((2, 0), int), *self.pending_moves]), []
        shape = self.destination_counts.shape
        self.destination_counts += sp.csr_array((np.ones(moves.shape[1], np.int32), tuple(moves)), shape=shape)

    def compute_statistics(self) -> dict[str, np.ndarray]:
        self._count_pending_moves()
        eligible_counts, total, squares, together, apart, sampled_counts, element_centric, jaccard = self.sums.T
        deviation = np.sqrt(np.maximum(squares - total**2 / eligible_counts, 0) / (eligible_counts - 1))
        deviation[eligible_counts < 2] = np.nan
        statistics = {
            "score": total / eligible_counts,
            "std": deviation,
            "se": deviation / np.sqrt(eligible_counts),
            "together": together / eligible_counts,
            "apart": apart / eligible_counts,
            "element_centric": element_centric / sampled_counts,
            "jaccard": jaccard / sampled_counts,
            "leaves": self.destination_counts.sum(axis=1) / sampled_counts,
        }
        statistics = {name: values.astype(np.float32) for name, values in statistics.items()}
        return statistics | {"n_runs": eligible_counts.astype(np.int32)}

    def find_destinations(self) -> np.ndarray:
        self._count_pending_moves()
        counts = self.destination_counts.tocoo()
        most_frequent = find_group_argmax(counts.row, counts.data)
        destinations = np.full(len(self.sums), -1)
        destinations[counts.row[most_frequent]] = counts.col[most_frequent]
        return destinations


class _ClusterTotals:
    """Statistics of each reference cluster in each run, and running sums per pair of clusters."""

    def __init__(self, cluster_count: int) -> None:
        self.run_statistics: list[np.ndarray] = []
        self.preserved_pairs, self.sampled_pairs, self.merged_counts = np.zeros((3, cluster_count, cluster_count))

    def add_run(self, table: ContingencyTable, min_cell_count: int) -> None:
        """Add a run. It gives no statistics to a cluster of which it has under `min_cell_count` cells."""
        sizes = table.reference_sizes
        entries = table.find_best_matches()
        entries = entries[sizes[table.reference_codes[entries]] >= min_cell_count]
        clusters, matches = table.reference_codes[entries], table.run_codes[entries]
        statistics = np.full((5, len(sizes)), np.nan)
        statistics[0] = sizes
        statistics[1:, clusters] = (
            np.bincount(table.reference_codes, table.compute_balanced_scores() * table.counts)[clusters]
            / sizes[clusters],
            table.compute_jaccard()[entries],
            table.counts[entries] / sizes[clusters],
            table.counts[entries] / table.run_sizes[matches],
        )
        self.run_statistics.append(statistics)

        shape = len(sizes), max(len(table.run_sizes), 1)
        counts = sp.coo_array((table.counts * 1.0, (table.reference_codes, table.run_codes)), shape)
        counts = counts.toarray() if shape[0] * shape[1] <= MAX_DENSE_ENTRIES else counts.tocsr()
        self.merged_counts[clusters] += counts[:, matches].T
        together, pairs = counts @ counts.T - np.diag(sizes), np.outer(sizes, sizes) - np.diag(sizes)
        self.preserved_pairs += np.where(np.eye(len(sizes), dtype=bool), together, pairs - together)
        self.sampled_pairs += pairs

    def compute_statistics(
        self, reference: np.ndarray, cells: dict[str, np.ndarray], *, leave_out: bool
    ) -> pd.DataFrame:
        sampled_counts, scores, jaccard, recall, precision = np.stack(self.run_statistics, axis=1)
        cell_groups = pd.DataFrame(cells)[reference >= 0].groupby(reference[reference >= 0])

        def compute_standard_error(values: np.ndarray) -> Any:
            return (
                np.nan if leave_out else np.nanstd(values, axis=0, ddof=1) / np.sqrt(np.sum(~np.isnan(values), axis=0))
            )

        table = pd.DataFrame(
            {
                "n_cells": cell_groups.size(),
                "n_cells_scored": cell_groups["score"].count(),
                "mean_drawn": sampled_counts.mean(axis=0),
                "min_drawn": sampled_counts.min(axis=0).astype(int),
                "n_runs_missing": np.sum(sampled_counts == 0, axis=0),
                "n_runs_singleton": np.sum(sampled_counts == 1, axis=0),
                "score": cell_groups["score"].mean(),
                "score_se": compute_standard_error(scores),
                **{f"score_{name}": cell_groups["score"].quantile(level) for name, level in QUARTILES.items()},
                "together": cell_groups["together"].mean(),
                "apart": cell_groups["apart"].mean(),
                "jaccard": np.nanmean(jaccard, axis=0),
                "jaccard_se": compute_standard_error(jaccard),
                **{f"jaccard_{name}": np.nanquantile(jaccard, level, axis=0) for name, level in QUARTILES.items()},
                "dissolved": np.sum(jaccard <= MAX_DISSOLVED_JACCARD, axis=0) / np.sum(~np.isnan(jaccard), axis=0),
                "specific_run": find_specific_groups(sampled_counts, cell_groups.size().to_numpy())
                if leave_out
                else -1,
            }
        )
        median_counts = np.nanmedian(np.where(np.isnan(jaccard), np.nan, sampled_counts), axis=0)
        table["verdict"] = assign_verdicts(
            table, median_counts, np.nanmean(recall, axis=0) < np.nanmean(precision, axis=0)
        )
        np.fill_diagonal(self.merged_counts, -1)
        table["merge_target"] = np.where(table["verdict"] == Verdict.MERGES, self.merged_counts.argmax(axis=1), -1)
        return table
