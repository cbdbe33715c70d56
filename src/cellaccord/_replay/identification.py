"""Identification of the recipe and the label steps behind an obs column."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from .._adata import columns, scanpy_records
from .._adata.hierarchies import ConsensusResult
from .._adata.registry import iterate_results
from .._adata.sweeps import SweepResult
from .._stability.contingency import compare_labels
from .agreement import Agreement, compare_with_seeds
from .context import ReplayContext
from .detection import ReplayError
from .fixed_pipeline import create_fixed_pipeline
from .label_steps import LabelStep, MergeStep, SubclusterStep
from .leiden_identification import LeidenEvidence, Trial, parse_leiden_params, select_closest_trial
from .recipes import LeidenRecipe, LibraryRecipe, parse_recipe_record

MAX_PARENT_CANDIDATES = 3
MIN_CONSENSUS_ARI = 0.6
# A recipe is suggested only if its number of clusters is within this factor of the reference's.
MAX_CLUSTER_COUNT_RATIO = 2


@dataclass(frozen=True, eq=False)
class Identification:
    """A recipe and label steps, with the labels that they give on all cells."""

    recipe: LibraryRecipe
    labels: np.ndarray
    agreement: Agreement
    label_steps: tuple[LabelStep, ...] = ()


def identify_clustering(context: ReplayContext, key: str) -> Identification:
    """Return what reproduces obs[key], or raise ReplayError."""
    return _ColumnIdentifier(context, key, frozenset()).identify()


def read_stored_recipe(context: ReplayContext, key: str) -> LibraryRecipe | None:
    """Return the recipe of a column that a tool of this package wrote."""
    result_type = dict(iterate_results(context.adata)).get(key)
    record = None if result_type is None else result_type.read(context.adata, key).get_recipe_record()
    return None if record is None else parse_recipe_record(record)


@dataclass(frozen=True, eq=False)
class _ColumnIdentifier:
    """`descendants` are the columns whose identification has led to this one, and which cannot be its parents."""

    context: ReplayContext
    key: str
    descendants: frozenset[str]

    @cached_property
    def clustering(self) -> pd.Categorical:
        return columns.read_labels(self.context.adata, self.key)

    @cached_property
    def reference(self) -> np.ndarray:
        return self.clustering.codes.astype(np.int64)

    def identify(self) -> Identification:
        if (recipe := read_stored_recipe(self.context, self.key)) is not None:
            return self._identify_stored_recipe(recipe)
        if (recorded := self._read_leiden_record(self.key)) is None:
            return self._identify_merge() or self._identify_unrecorded(
                f"uns[{self.key!r}] holds no record of how it was made"
            )
        # The names only order the candidates: they can have been changed.
        is_named_as_subclusters = any(re.fullmatch(r".+,\d+", name) for name in self.clustering.categories)
        if is_named_as_subclusters and (identification := self._identify_subclusters(recorded)):
            return identification
        evidence = self._create_evidence()
        # A parent column is replayed, because its labels are the input of the label steps.
        needs_only_objective = self.context.engine == "native" and not self.descendants
        if needs_only_objective and (verified := evidence.verify_objective(recorded, self._group_graph_keys()[0])):
            return Identification(verified[0], self.reference, verified[1])
        trials = evidence.run_candidates([recorded], self._group_graph_keys())
        if identification := self._accept_trials(trials):
            return identification
        if not is_named_as_subclusters and (identification := self._identify_subclusters(recorded)):
            return identification
        if trials and not trials[0].is_consistent and (identification := self._identify_merge()):
            return identification
        return self._identify_unknown_seed(evidence, trials, recorded)

    def _identify_stored_recipe(self, recipe: LibraryRecipe) -> Identification:
        pipeline = create_fixed_pipeline(self.context, recipe)
        data = pipeline.compute_input(self.context.all_cells)
        [labels] = pipeline.cluster_input(data, self.context.all_cells)
        if compare_labels(self.reference, labels)[1].is_refinement:
            return self._merge_labels(
                Identification(recipe, labels, Agreement(True, 1.0)), "its clusters on all cells", labels
            )
        if self.key in ConsensusResult.list_keys(self.context.adata) and self.reference.min() >= 0:
            # The consensus has moved some cells, so its clusters only approximate unions of the recipe's clusters.
            step = MergeStep.from_reference(f"obs[{self.key!r}]", self.reference, self.reference)
            identification = self._append_step(Identification(recipe, labels, Agreement(True, 1.0)), step, None)
            if identification.agreement.ari >= MIN_CONSENSUS_ARI:
                return identification
        comparison = compare_with_seeds(pipeline, data, labels, self.reference)
        if not comparison.is_within_noise:
            reason = f"its recorded recipe no longer reproduces it (ARI {comparison.agreement.ari:.3f})"
            raise self._create_error(reason, recipe)
        return Identification(recipe, labels, comparison.agreement)

    def _identify_merge(self) -> Identification | None:
        """Find a clustering of which the column is a copy or an annotation: another column, or a sweep's setting."""
        candidates: list[tuple[str | LibraryRecipe, np.ndarray]] = [
            (name, labels.codes)
            for name, labels in self._list_other_columns().items()
            if self._read_leiden_record(name) or read_stored_recipe(self.context, name)
        ]
        candidates += self._iterate_sweep_settings()
        parents = [
            (origin, codes) for origin, codes in candidates if compare_labels(self.reference, codes)[1].is_refinement
        ]

        # A copy comes first. Users annotate a column, and a setting of a sweep can refine the annotation by chance.
        def rank_parent(parent: tuple[str | LibraryRecipe, np.ndarray]) -> tuple[bool, bool, int]:
            origin, codes = parent
            return not Agreement.from_labels(self.reference, codes).exact, not isinstance(origin, str), codes.max()

        for origin, codes in sorted(parents, key=rank_parent)[:MAX_PARENT_CANDIDATES]:
            if not isinstance(origin, str):
                with suppress(ReplayError, KeyError):
                    return self._identify_stored_recipe(origin)
            elif parent := self._identify_parent(origin):
                return self._merge_labels(parent, f"obs[{origin!r}]", codes)
        return None

    def _identify_subclusters(self, recorded: LeidenRecipe) -> Identification | None:
        """Find the column and the clusters that `restrict_to` received, and replay Leiden on their subgraph."""
        for name, codes, is_selected in self._rank_subcluster_parents()[:MAX_PARENT_CANDIDATES]:
            parent = self._identify_parent(name)
            if parent is None or not isinstance(parent.recipe, LeidenRecipe):
                continue
            graph = create_fixed_pipeline(self.context, parent.recipe).compute_input(self.context.all_cells)
            selected = np.flatnonzero(is_selected)
            clustering, subgraph = self.clustering[selected].remove_unused_categories(), graph[selected]
            evidence = LeidenEvidence.from_clustering(clustering, self._read_modularity(), {"": subgraph}.__getitem__)
            trials = evidence.run_candidates([recorded], [[""]])
            trial = trials[-1] if trials[-1].agreement.exact else trials[0]
            recipe = trial.recipe
            if not trial.agreement.exact:
                if not trial.is_consistent or not (comparison := evidence.compare_with_seeds(trial)).is_within_noise:
                    continue
                recipe = replace(recipe, seed=recipe.seed if comparison.exact_seed is None else comparison.exact_seed)
            step = SubclusterStep(
                f"obs[{name!r}]", codes.astype(np.int32), np.unique(codes[selected]), recipe.create_clusterer()
            )
            return self._append_step(parent, step, graph)
        return None

    def _rank_subcluster_parents(self) -> list[tuple[str, np.ndarray, np.ndarray]]:
        """Return columns that equal this one outside some of their clusters, with a mask of the other cells."""
        candidates = []
        for name, labels in self._list_other_columns().items():
            table = compare_labels(self.reference, labels.codes)[1]
            is_unchanged = (table.counts == table.reference_sizes[table.reference_codes]) & (
                table.counts == table.run_sizes[table.run_codes]
            )
            # A selected cluster that Leiden did not split differs only by its name.
            has_same_name = self.clustering.categories[table.reference_codes] == labels.categories[table.run_codes]
            is_unchanged &= has_same_name | ~np.any(has_same_name & is_unchanged)
            if is_unchanged.any() and not is_unchanged.all() and self.reference.min() >= 0:
                is_selected = ~np.isin(labels.codes, table.run_codes[is_unchanged])
                candidates.append((name, labels.codes, is_selected))
        # A column without a record is more likely an annotation of the sub-clusters than their parent.
        return sorted(candidates, key=lambda entry: (not self._read_leiden_record(entry[0]), entry[2].sum()))

    def _identify_unrecorded(self, reason: str) -> Identification:
        """Try the records of other columns, which scanpy 1.9 overwrites, at the resolution in the column's name."""
        adata = self.context.adata
        params = scanpy_records.read_params(adata, self.key)
        records = [record for name in adata.uns if (record := self._read_leiden_record(name))]
        resolutions = re.findall(r"\d*\.\d+|\d+$", self.key) or [1.0]
        is_other_method = "resolution" in params and not scanpy_records.is_leiden_record(params)
        if is_other_method and np.size(params["resolution"]):
            resolutions = np.ravel(params["resolution"]).tolist()
        guess = LeidenRecipe(float(resolutions[0]) or 1.0)
        if not self.context.graph_records:
            use_rep = next((name for name in ("X_pca", "pca", *adata.obsm) if name in adata.obsm), "X")
            raise self._create_error("there is no neighbor graph in obsp", replace(guess, use_rep=use_rep))
        guess = replace(guess, graph_key=next(iter(self.context.graph_records)))
        if is_other_method:
            raise self._create_error(
                f"uns[{self.key!r}] is the record of Louvain or another method, not of Leiden", guess
            )
        bases = [*records, *(replace(record, resolution=guess.resolution) for record in records)]
        evidence = replace(self._create_evidence(), modularity=None)
        if identification := self._accept_trials(evidence.run_candidates(bases, self._group_graph_keys()[:1])):
            return identification
        raise self._create_error(reason, guess)

    def _identify_unknown_seed(
        self, evidence: LeidenEvidence, trials: list[Trial], recorded: LeidenRecipe
    ) -> Identification:
        """Accept a recipe that reproduces the column as well as its own seeds reproduce each other."""
        if not trials:
            return self._identify_unrecorded("its graph was removed")
        for name, labels in self._list_other_columns().items():
            if (
                any(Agreement.from_labels(labels.codes, trial.labels).exact for trial in trials)
                and evidence.modularity is None
            ):
                return self._identify_unrecorded(f"the record in uns[{self.key!r}] belongs to obs[{name!r}]")
        trial = select_closest_trial(trials)
        count_ratio = len(np.unique(trial.labels)) / len(self.clustering.categories)
        suggestion = trial.recipe if max(count_ratio, 1 / count_ratio) <= MAX_CLUSTER_COUNT_RATIO else None
        if self.context.has_lost_cells(trial.recipe.graph_key):
            raise self._create_error("cells were removed after the graph was built", trial.recipe)
        if not trial.is_consistent:
            raise self._create_error("the labels or the graph have changed since its record was written", suggestion)
        comparison = evidence.compare_with_seeds(trial)
        if comparison.exact_seed is not None:
            return Identification(
                replace(trial.recipe, seed=comparison.exact_seed), self.reference, Agreement(True, 1.0)
            )
        # A matching modularity shows that neither the labels nor the graph have changed.
        if comparison.is_within_noise or (comparison.is_optimal and evidence.modularity is not None):
            return Identification(trial.recipe, trial.labels, comparison.agreement)
        raise self._create_error(
            f"no recipe reproduces it: the closest has ARI {comparison.agreement.ari_with_seeds:.3f} with it, and "
            f"{comparison.agreement.ari_between_seeds:.3f} between its own seeds. The labels or the graph may have "
            "changed, or Leiden optimized another objective than modularity",
            suggestion,
        )

    def _accept_trials(self, trials: list[Trial]) -> Identification | None:
        """Return the trial that gives the column, directly or after some of its clusters were joined in place."""
        matches = [trial for trial in trials if trial.agreement.exact]
        # A matching modularity shows that no clusters were joined: another seed has split one.
        has_intact_record = self._read_modularity() is not None and any(trial.is_consistent for trial in trials)
        matches += [trial for trial in trials if trial.is_refinement and not has_intact_record]
        if not matches:
            return None
        recipe, labels = matches[0].recipe, matches[0].labels
        return self._merge_labels(
            Identification(recipe, labels, Agreement(True, 1.0)), "its clusters on all cells", labels
        )

    def _merge_labels(self, parent: Identification, parent_name: str, parent_codes: np.ndarray) -> Identification:
        if Agreement.from_labels(self.reference, parent_codes).exact:
            return parent
        return self._append_step(parent, MergeStep.from_reference(parent_name, parent_codes, self.reference), None)

    def _append_step(self, parent: Identification, step: LabelStep, data: object) -> Identification:
        labels = step.apply(parent.labels, data, self.context.all_cells, None)
        return Identification(
            parent.recipe, labels, Agreement.from_labels(self.reference, labels), (*parent.label_steps, step)
        )

    def _identify_parent(self, name: str) -> Identification | None:
        with suppress(ReplayError, KeyError):
            return _ColumnIdentifier(self.context, name, self.descendants | {self.key}).identify()
        return None

    def _list_other_columns(self) -> dict[str, pd.Categorical]:
        excluded = self.descendants | {self.key}
        return {name: labels for name, labels in self.context.label_columns.items() if name not in excluded}

    def _iterate_sweep_settings(self) -> Iterator[tuple[LibraryRecipe, np.ndarray]]:
        adata = self.context.adata
        for prefix in SweepResult.list_keys(adata):
            if f"{prefix}_labels" in adata.obsm:
                recipes = map(parse_recipe_record, SweepResult.read(adata, prefix).list_recipe_records())
                yield from zip(recipes, np.asarray(adata.obsm[f"{prefix}_labels"]).T, strict=False)

    def _group_graph_keys(self) -> list[list[str]]:
        """Return the neighbor graphs, and the other obsp entries that could have been clustered."""
        records = self.context.graph_records
        excluded = {*records, *(record.distances_key for record in records.values())}
        others = [
            key
            for key in self.context.adata.obsp
            if key not in excluded and not key.endswith(("distances", "_consensus"))
        ]
        return [list(records), others]

    def _create_evidence(self) -> LeidenEvidence:
        return LeidenEvidence.from_clustering(self.clustering, self._read_modularity(), self.context.read_graph)

    def _read_leiden_record(self, key: str) -> LeidenRecipe | None:
        params = scanpy_records.read_params(self.context.adata, key)
        return parse_leiden_params(params) if scanpy_records.is_leiden_record(params) else None

    def _read_modularity(self) -> float | None:
        return self.context.adata.uns[self.key].get("modularity") if self._read_leiden_record(self.key) else None

    def _create_error(self, reason: str, suggestion: LibraryRecipe | None) -> ReplayError:
        choices = "" if suggestion is None else f"the recipe, such as recipe={suggestion!r}, or "
        return ReplayError(
            f"Cannot tell how to rerun obs[{self.key!r}]: {reason}. "
            f"Cluster again, or pass {choices}recipe= a function from AnnData to labels.",
            suggestion,
        )
