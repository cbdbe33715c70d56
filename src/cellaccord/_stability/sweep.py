"""Statistics of each setting of a sweep, and the rule that recommends one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .contingency import compare_labels
from .merging import Geometry, merge_by_distance
from .separation import DEFAULT_ALPHA, PvalueBounds
from .verdicts import MIN_STABLE_JACCARD

# The distance between the two halves of a uniform gradient.
MAX_REDUNDANT_DISTANCE = 12**0.5
PENALTY = 2
ONE_CLUSTER, UNSTABLE, NO_GAP = "one cluster", "no stable cluster", "no gap"
RECOMMENDATION_RULE = (
    f"A setting qualifies if, at every fraction, a stable cluster (mean Jaccard of {MIN_STABLE_JACCARD} or more) is "
    "separated from an adjacent one by a significant gap in density, which one population or a gradient does not have. "
    f"Its support is the number of stable clusters, minus {PENALTY} for each unstable cluster and for each redundant "
    "one, which is no farther from another than the two halves of a gradient are. "
    "The qualifying setting with the most support is recommended; among equals, the one with the highest ARI."
)


def summarize_setting(
    reference: np.ndarray, runs: list[tuple[np.ndarray, np.ndarray]]
) -> tuple[dict[str, float], np.ndarray]:
    """Return the statistics of one setting, and each cluster's mean Jaccard index, from each run's cells and labels."""
    sizes = np.bincount(reference)
    aris, scores, jaccards = [], [], np.full((len(runs), len(sizes)), np.nan)
    for run_index, (cell_indices, labels) in enumerate(runs):
        table = compare_labels(reference[cell_indices], labels)[1]
        entries = table.find_best_matches()
        jaccards[run_index, table.reference_codes[entries]] = table.compute_jaccard()[entries]
        aris.append(table.compute_ari())
        scores.append(pd.Series(table.compute_balanced_scores()[table.entry_indices]).mean())
    mean_jaccard = pd.DataFrame(jaccards).mean()
    statistics = {
        "n_clusters": int(np.count_nonzero(sizes)),
        "ari": float(np.mean(aris)),
        "ari_se": pd.Series(aris).sem(),
        "score": pd.Series(scores).mean(),
        "min_jaccard": mean_jaccard.min(),
        "holding": sizes[mean_jaccard >= MIN_STABLE_JACCARD].sum() / len(reference),
        "n_stable": int(np.sum(mean_jaccard >= MIN_STABLE_JACCARD)),
    }
    return statistics, mean_jaccard.to_numpy()


@dataclass(frozen=True, eq=False)
class SettingGeometry:
    """The number of redundant clusters of a setting, and the tests of its gaps."""

    redundant_count: int
    gaps: PvalueBounds

    @classmethod
    def from_points(cls, points: np.ndarray, graph: sp.csr_array, codes: np.ndarray, thread_count: int) -> Self:
        """Measure the clusters 0, 1, ... in `codes`."""
        gaps = PvalueBounds.from_points(points, graph, codes, thread_count)
        geometry = Geometry(gaps.tester.moments, gaps.tester.edge_weights)
        return cls(len(merge_by_distance(geometry, None, MAX_REDUNDANT_DISTANCE, is_complete=False).merges), gaps)

    def summarize(self, jaccards: np.ndarray) -> dict[str, float]:
        """Return the setting's columns, given the mean Jaccard index of each cluster."""
        pvalue = self.gaps.find_smallest_pvalue(jaccards >= MIN_STABLE_JACCARD)
        return {"n_redundant": self.redundant_count, "gap_pvalue": pvalue}


def recommend_setting(table: pd.DataFrame, setting_columns: list[str]) -> pd.DataFrame:
    """Add the columns of the rule. Within each graph, the rows are in ascending order of `setting_columns[0]`."""
    table = table.copy()
    # A null with one cluster has an ARI of 1. The next setting that splits it gives the ARI expected by chance.
    null_ari = table["null_ari"].where(table["null_n_clusters"] > 1)
    table["null_ari"] = (
        null_ari.groupby([table[name] for name in ("fraction", *setting_columns[1:])]).bfill().fillna(0.0)
    )
    table["excess"] = (table["ari"] - table["null_ari"]) / np.maximum(1 - table["null_ari"], 0.01)
    table["support"] = table["n_stable"] - PENALTY * (table["n_clusters"] - table["n_stable"] + table["n_redundant"])

    settings = table.groupby(setting_columns, sort=False).ngroup()
    # Each setting is another chance to find a gap where there is none.
    has_any_gap = table["gap_pvalue"].min() * settings.nunique() <= DEFAULT_ALPHA
    has_gap = has_any_gap & (table["gap_pvalue"] <= DEFAULT_ALPHA)
    failures = np.select(
        [table["n_clusters"] == 1, table["n_stable"] == 0, ~has_gap], [ONE_CLUSTER, UNSTABLE, NO_GAP], ""
    )
    table["failure"] = pd.Series(failures, table.index, dtype=str)
    table["qualifies"] = (table["failure"] == "").groupby(settings).transform("all")
    candidates = table[["support", "ari"]][table["qualifies"]].groupby(settings).mean()
    table["recommended"] = settings.isin(candidates.sort_values(["support", "ari"], kind="stable").index[-1:])
    return table
