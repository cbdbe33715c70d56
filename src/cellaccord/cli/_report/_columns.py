"""The columns of the report's tables, with their definitions."""

from .._formatting import format_jaccard
from ._blocks import Column

format_score, format_integer, format_percentage = "{:.2f}".format, "{:,.0f}".format, "{:.0%}".format

CLUSTER_COLUMNS = {
    "n_cells": Column("Cells", "", format_integer),
    "verdict": Column("Verdict"),
    "jaccard": Column(
        "Jaccard",
        "The overlap of the cluster with the most similar cluster of a run, averaged over the runs and rounded down. "
        "1 means that the same cells are found again.",
        format_jaccard,
    ),
    "jaccard_se": Column("SE", "The standard error of that mean.", "{:.3f}".format),
    "seed_jaccard": Column(
        "Jaccard, seeds",
        "The same with all cells and other random seeds. A low value here is noise of the algorithm itself.",
        format_jaccard,
    ),
    "dissolved": Column("Dissolved", "The runs in which the Jaccard index is 0.5 or less.", format_percentage),
    "together": Column(
        "Together", "For an average cell, the fraction of its cluster that stays in one cluster with it.", format_score
    ),
    "apart": Column("Apart", "For an average cell, the fraction of the other cells that stays apart.", format_score),
    "score": Column("Score", "The balanced score: the mean of Together and Apart. Chance gives 0.5.", format_score),
}
VERDICT_DEFINITIONS = {
    "holds": "The Jaccard index is at least 0.75.",
    "borderline": "The Jaccard index is within two standard errors of 0.75.",
    "splits": "The Jaccard index is below 0.75, mainly because the cluster loses cells.",
    "merges with": "The Jaccard index is below 0.75, mainly because cells of the named cluster join it.",
    "specific to": "At least 90% of the cells belong to the named group, so leaving it out removes the cluster.",
    "too few cells": "The median run has fewer than 10 cells of the cluster.",
}
STEP_COLUMNS = {
    "status": Column(
        "In each run",
        "A redone step is computed again from the cells of the run. A fixed step keeps its result on all cells, so its "
        "variability is not measured. An unverified step is fixed because it could not be reproduced.",
    ),
    "detail": Column("Parameters"),
}
SWEEP_COLUMNS = {
    "resolution": Column("Resolution", "", "{:g}".format),
    "k": Column("k", "", format_integer),
    "n_neighbors": Column("Neighbors", "", format_integer),
    "n_pcs": Column("PCs", "", format_integer),
    "fraction": Column("Cells per run", "", format_percentage),
    "n_clusters": Column("Clusters", "", format_integer),
    "n_stable": Column("Stable", "The clusters with a mean Jaccard index of at least 0.75.", format_integer),
    "n_redundant": Column(
        "Redundant", "The clusters that are as close to another as slices of a gradient.", format_integer
    ),
    "support": Column(
        "Support", "The stable clusters, minus a penalty for unstable and redundant ones.", format_integer
    ),
    "ari": Column("ARI", "The mean adjusted Rand index between a run and the clustering of all cells.", format_score),
    "null_ari": Column("Null ARI", "The same for simulated data without clusters.", format_score),
    "qualifies": Column("Qualifies", "", lambda value: "yes" if value else "no"),
    "failure": Column("Reason"),
    "recommended": Column("Recommended", "", lambda value: "yes" if value else ""),
}
SEPARATION_COLUMNS = {
    "cluster_a": Column("Cluster"),
    "cluster_b": Column("Neighbor"),
    "verdict": Column("Verdict"),
    "gap": Column("Gap", "How far the density of cells drops between the two: 0 is no drop, 1 is empty.", format_score),
    "distance": Column("Distance", "The distance between their means, in standard deviations.", "{:.1f}".format),
    "pvalue_adj": Column(
        "Adjusted p",
        "For the hypothesis that there is no gap. It accounts for the clusters being chosen on the same cells.",
        "{:.2g}".format,
    ),
}
CONSENSUS_COLUMNS = {
    "n_cells": Column("Cells", "", format_integer),
    "confidence": Column(
        "Confidence", "For an average cell, the fraction of its cluster in a run that lies in this one.", format_score
    ),
    "composition": Column("Consists of", "The original clusters that contribute at least 5% of its cells."),
}
