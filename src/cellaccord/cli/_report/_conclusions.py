"""The conclusions about one clustering: which clusters to trust, merge or doubt."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

import cellaccord as ca

from ._results import Clustering

MAX_LISTED_ITEMS = 100
# As for the verdict "specific to X": the other groups have at most this fraction of the cluster's cells, and at most
# this multiple of their fraction of all cells.
MAX_OUTSIDE_FRACTION, MAX_OUTSIDE_RATIO, MIN_SPECIFIC_CELLS = 0.1, 0.25, 10


class Conclusion(NamedTuple):
    """A recommendation, the clusters or groups of clusters that it applies to, and its reason."""

    label: str
    css_class: str
    items: Sequence[str]
    reason: str


def list_conclusions(clustering: Clustering) -> Iterator[Conclusion]:
    """Yield the conclusions that apply to at least one cluster. With scores, "Trust" is always yielded."""
    clusters, separation = clustering.clusters, clustering.separation
    if clusters is None:
        clusters = pd.DataFrame({"verdict": [], "merge_group": []}, dtype="str")
    merge_groups = [list(names) for names in clusters.groupby("merge_group", sort=False).groups.values()]
    continuous_groups = []
    if separation is not None:
        pairs = separation.loc[separation["verdict"] == "no gap", ["cluster_a", "cluster_b"]].to_numpy()
        continuous_groups = _find_groups(clusters.index.union(pairs.ravel(), sort=False).unique(), pairs)
    specific_groups = _find_specific_clusters(clustering)
    continuous_names = {name for group in continuous_groups for name in group}
    qualified_names = continuous_names.union(*(groups.index for groups in specific_groups.values()))

    def select_clusters(*verdicts: str) -> list[str]:
        return list(clusters.index[clusters["verdict"].str.startswith(verdicts) & clusters["merge_group"].isna()])

    trusted_names = [name for name in select_clusters("holds") if name not in qualified_names]
    conclusions = [
        Conclusion(
            "Trust",
            "positive",
            trusted_names or ["none"] * (not clusters.empty),
            "Found again in the repeated clusterings. Whether they are slices of a gradient was not tested."
            if separation is None
            else "Found again in the repeated clusterings, and not continuous with any neighbor.",
        ),
        Conclusion(
            "Merge",
            "negative",
            [" + ".join(_truncate(group)) for group in merge_groups],
            "The repeated clusterings join these clusters, or exchange cells between them.",
        ),
        Conclusion(
            "One gradient",
            "neutral",
            [" ~ ".join(_truncate(group)) for group in continuous_groups if group not in merge_groups],
            "No gap in density separates them, so each group is one population or a gradient.",
        ),
        Conclusion(
            "Stable slices",
            "neutral",
            [name for name in select_clusters("holds") if name in continuous_names],
            "They hold, but are parts of a gradient. Use them as regions of it, not as distinct cell types.",
        ),
        Conclusion(
            "Unstable",
            "negative",
            select_clusters("splits", "merges"),
            "The repeated clusterings divide them, or mix them with other cells.",
        ),
        *(
            Conclusion(
                f"From one {column}",
                "neutral",
                [f"{', '.join(_truncate(names))} ({group})" for group, names in groups.groupby(groups).groups.items()],
                f"At least {1 - MAX_OUTSIDE_FRACTION:.0%} of their cells share one value of {column}. "
                "Even if they are stable, they can be a batch effect.",
            )
            for column, groups in specific_groups.items()
        ),
        Conclusion(
            "Borderline",
            "neutral",
            select_clusters("borderline"),
            "Too close to the threshold to decide with this number of runs.",
        ),
        Conclusion("Too small", "neutral", select_clusters("too few cells"), "Too few cells to judge."),
    ]
    for conclusion in conclusions:
        if conclusion.items:
            yield conclusion._replace(items=_truncate(conclusion.items))


def _find_specific_clusters(clustering: Clustering) -> dict[str, pd.Series]:
    """For each group column, map the clusters that come from one group to that group."""
    specific_groups = {}
    for column, counts in clustering.compositions.items():
        sizes, largest_groups = counts.sum(axis=1), counts.idxmax(axis=1)
        expected_outside_fractions = 1 - largest_groups.map(counts.sum() / sizes.sum())
        limits = (MAX_OUTSIDE_RATIO * expected_outside_fractions).clip(upper=MAX_OUTSIDE_FRACTION)
        is_specific = (sizes - counts.max(axis=1) <= limits * sizes) & (sizes >= MIN_SPECIFIC_CELLS) & (limits > 0)
        specific_groups[column] = largest_groups[is_specific]
    for key in clustering.stability_keys:
        if left_out_column := ca.get.result_info(clustering.adata, key).params.get("leave_out"):
            specific_groups[left_out_column] = ca.get.stability_clusters(clustering.adata, key)["specific_to"].dropna()
    return specific_groups


def _find_groups(names: pd.Index, pairs: Iterable[tuple[str, str]]) -> list[list[str]]:
    """Return the connected components of `pairs` that have at least 2 members, in the order of `names`."""
    components = DisjointSet(names)
    for first, second in pairs:
        components.merge(first, second)
    return [sorted(group, key=names.get_loc) for group in components.subsets() if len(group) > 1]


def _truncate(items: Iterable[str]) -> list[str]:
    items = list(items)
    omitted_count = len(items) - MAX_LISTED_ITEMS
    return items if omitted_count <= 1 else [*items[:MAX_LISTED_ITEMS], f"{omitted_count:,} more"]
