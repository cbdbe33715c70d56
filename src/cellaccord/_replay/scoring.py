"""Scoring of a set of runs, and storage of the result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _validation
from .._adata import objects
from .._adata.clusterings import read_clustering
from .._adata.references import ColumnKey, resolve_key
from .._adata.stability import CurrentStability, StabilityResult, create_stability_entries
from .._adata.step_tables import create_step_table, summarize_step_table
from .._execution.progress import logger
from .._stability.merging import relabel_runs
from .._stability.summaries import summarize_runs
from .label_steps import MergeStep

# The tool that writes each design.
PRODUCERS = {
    "subsample": "subsample_stability",
    "leave_out": "subsample_stability",
    "seeds": "seed_stability",
    "external": "score_runs",
}


@dataclass(frozen=True, eq=False)
class ScoringRequest:
    """The validated arguments that say what is scored and where the result is written."""

    adata: AnnData
    key: str
    clustering: pd.Categorical
    prefix: str
    design: str
    copy: bool
    start_time: datetime = field(default_factory=lambda: logger.info("scoring cluster stability"))

    @classmethod
    def from_arguments(cls, adata: AnnData, key: ColumnKey, key_added: str | None, design: str, copy: bool) -> Self:
        """Raise an error if the column cannot be scored, or if the result would replace another tool's."""
        objects.validate_adata(adata)
        name = resolve_key("key", key, "obs")
        clustering = read_clustering(adata, name)
        if len(clustering.categories) == 1 and design != "external":
            raise ValueError(
                f"obs[{name!r}] has one cluster only, so no cell can be apart from another. "
                "Pass key= a column of 2 or more clusters, or cluster at a higher resolution."
            )
        default_prefix = name + ("_seed_stability" if design == "seeds" else "_stability")
        prefix = _validation.validate_output_key("key_added", default_prefix if key_added is None else key_added)
        StabilityResult.check_writable(adata, prefix, copy=copy)
        if prefix in StabilityResult.list_keys(adata):
            stored_design = adata.uns[prefix]["params"]["design"]
            if PRODUCERS[stored_design] != PRODUCERS[design]:
                raise ValueError(
                    f"uns[{prefix!r}] holds a result of ca.tl.{PRODUCERS[stored_design]}, which "
                    f"ca.tl.{PRODUCERS[design]} does not replace. Pass another key_added."
                )
            if stored_design != design:
                logger.warning("replacing the %s result in uns[%r] by a %s result", stored_design, prefix, design)
        return cls(adata, name, clustering, prefix, design, copy)

    @property
    def reference(self) -> np.ndarray:
        """The code of each cell's cluster, or -1."""
        return self.clustering.codes.astype(np.int64)

    def store_result(
        self,
        labels: np.ndarray,
        params: Mapping[str, Any],
        record: Mapping[str, Any],
        run_columns: Mapping[str, Any] | None = None,
    ) -> AnnData | None:
        """Score `labels`, cells x runs, and write the result. `record` has the recipe, the replay and the steps."""
        summary = summarize_runs(
            self.reference, list(self.clustering.categories), labels, leave_out=self.design == "leave_out"
        )
        for name, values in (run_columns or {}).items():
            summary.runs[name] = pd.Series(values, summary.runs.index, dtype=np.asarray(values).dtype)
        result = StabilityResult(
            params={"key": self.key, "design": self.design, "n_runs": labels.shape[1], **params},
            summary=summary.overall,
            runs=summary.runs,
            clusters=summary.clusters,
            pairs=summary.pairs,
            **record,
        )
        logger.info("steps of each run: %s", summarize_step_table(result.steps))
        adata = objects.get_output_adata(self.adata, self.copy)
        entries = create_stability_entries(self.prefix, self.clustering, labels, summary)
        result.write(adata, self.prefix, entries, self.start_time)
        return adata if self.copy else None


def score_merged_runs(stored: CurrentStability, key: str, merged: pd.Categorical) -> None:
    """Score `merged`, which joins clusters of a stored result, on that result's runs. `key` is its obs column."""
    result, codes = stored.result, stored.clustering.codes.astype(np.int64)
    step = MergeStep.from_reference(f"obs[{stored.key!r}]", codes, merged.codes.astype(np.int64))
    record = {
        "recipe": result.recipe,
        "replay": {**result.replay, "uses_reference": True},
        "steps": create_step_table([*result.steps.itertuples(index=False), (step.name, "redone", step.describe())]),
    }
    run_columns = {"left_out": result.runs["left_out"].to_numpy(object)} if "left_out" in result.runs else None
    request = ScoringRequest(stored.adata, key, merged, f"{key}_stability", result.params["design"], copy=False)
    labels = relabel_runs(codes, step.merged_codes, stored.get_labels())
    request.store_result(labels, {**result.params, "key": key}, record, run_columns)
