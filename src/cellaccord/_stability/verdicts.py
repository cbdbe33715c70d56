"""The verdict of each cluster."""

from enum import StrEnum

import numpy as np
import pandas as pd

# Hennig's thresholds for the Jaccard index of a cluster with its best match.
MIN_STABLE_JACCARD, MAX_DISSOLVED_JACCARD = 0.75, 0.5
MIN_CELLS = 10
BORDERLINE_STANDARD_ERRORS = 2
# A cluster is specific to a group if the other groups have at most this fraction of its cells, and at most this
# multiple of their fraction of all cells.
MAX_OUTSIDE_FRACTION, MAX_OUTSIDE_RATIO = 0.1, 0.25
VERDICT_RULE = (
    f"specific to X: with leave_out, group X has at least {1 - MAX_OUTSIDE_FRACTION:.0%} of its cells. "
    f"too few cells to tell: under {MIN_CELLS} of its cells in the median run that has any. "
    f"borderline: its mean Jaccard with its best match is within {BORDERLINE_STANDARD_ERRORS} standard errors of "
    f"{MIN_STABLE_JACCARD}. holds: that mean is at least {MIN_STABLE_JACCARD}. "
    "Otherwise splits if the best match loses a larger fraction of the cluster than it gains from others, "
    "or else merges with the cluster that adds most to the best match."
)


class Verdict(StrEnum):
    """The stored verdicts, in order of precedence."""

    SPECIFIC = "specific"
    TOO_FEW_CELLS = "too few cells to tell"
    BORDERLINE = "borderline"
    HOLDS = "holds"
    SPLITS = "splits"
    MERGES = "merges"


VERDICT_DTYPE = pd.CategoricalDtype(pd.Index([verdict.value for verdict in Verdict], dtype=object))


def find_specific_groups(sampled_counts: np.ndarray, cluster_sizes: np.ndarray) -> np.ndarray:
    """Return the group that each cluster is specific to, or -1. Row r of `sampled_counts` leaves out group r."""
    outside_fractions = sampled_counts / cluster_sizes
    expected_fractions = sampled_counts.sum(axis=1, keepdims=True) / cluster_sizes.sum()
    is_specific = outside_fractions <= np.minimum(MAX_OUTSIDE_FRACTION, MAX_OUTSIDE_RATIO * expected_fractions)
    return np.where(is_specific.any(axis=0) & (cluster_sizes >= MIN_CELLS), is_specific.argmax(axis=0), -1)


def assign_verdicts(clusters: pd.DataFrame, median_counts: np.ndarray, is_splitting: np.ndarray) -> pd.Categorical:
    """Return the first verdict that applies to each cluster."""
    conditions = [
        clusters["specific_run"] >= 0,
        ~(median_counts >= MIN_CELLS),
        abs(clusters["jaccard"] - MIN_STABLE_JACCARD) < BORDERLINE_STANDARD_ERRORS * clusters["jaccard_se"],
        clusters["jaccard"] >= MIN_STABLE_JACCARD,
        is_splitting,
        np.ones(len(clusters), bool),
    ]
    return pd.Categorical.from_codes(np.argmax(conditions, axis=0), dtype=VERDICT_DTYPE)
