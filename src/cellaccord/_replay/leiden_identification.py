"""Identification of the call of `scanpy.tl.leiden` behind a column. scanpy records neither its flavor nor its graph."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .._cluster.native_leiden import NativeLeiden
from .._cluster.registry import LEIDEN_FLAVORS
from .._neighbors.graph import Graph
from .._stability.contingency import compare_labels
from .agreement import MIN_OBJECTIVE_TOLERANCE, Agreement, SeedComparison, compare_with_seeds
from .pipeline import Pipeline, Source
from .recipes import LeidenRecipe


class Trial(NamedTuple):
    """A candidate with its labels. `is_consistent` says that the recorded modularity does not contradict it."""

    recipe: LeidenRecipe
    labels: np.ndarray
    agreement: Agreement
    is_consistent: bool
    # The reference joins some of its clusters.
    is_refinement: bool


@dataclass(frozen=True, eq=False)
class LeidenEvidence:
    """The reference, the library's own cluster numbers if the names still are those, and the recorded modularity."""

    reference: np.ndarray
    numbers: np.ndarray | None
    modularity: float | None
    read_graph: Callable[[str], Graph]

    @classmethod
    def from_clustering(
        cls, clustering: pd.Categorical, modularity: float | None, read_graph: Callable[[str], Graph]
    ) -> Self:
        """Read the numbers from names such as "3", or "0-1,3" after `restrict_to`."""
        reference, names = (
            clustering.codes.astype(np.int64),
            [name.rpartition(",")[2] for name in clustering.categories],
        )
        is_numeric = all(name.isdecimal() and len(name) < 7 for name in names)
        return cls(
            reference, np.array([*map(int, names), -1])[reference] if is_numeric else None, modularity, read_graph
        )

    def run_candidates(self, bases: Sequence[LeidenRecipe], graph_key_groups: Sequence[Sequence[str]]) -> list[Trial]:
        """Run the variants of `bases` that fit the recorded modularity, until one is exact. That one is the last.

        If none fits, as after joining clusters in place, the default of each library is run on the first group.
        """
        variants = [variant for base in dict.fromkeys(bases) for variant in self._list_variants(base)]
        trials = []
        for graph_keys in graph_key_groups:
            for variant, graph_key in product(variants, graph_keys):
                if self._fits_modularity(recipe := replace(variant, graph_key=graph_key)):
                    trials.append(self._run_trial(recipe, is_consistent=True))
                    if trials[-1].agreement.exact:
                        return trials
        if trials:
            return trials
        for base, graph_key in product(bases, graph_key_groups[0]):
            # scanpy's default for leidenalg is n_iterations=-1, and its documentation uses igraph with 2.
            flavors: Any = ("igraph", "leidenalg") if base.n_iterations > 0 else ("leidenalg", "igraph")
            for flavor in flavors:
                trials.append(self._run_trial(replace(base, flavor=flavor, graph_key=graph_key), is_consistent=False))
                if trials[-1].is_refinement:
                    return trials
        return trials

    def verify_objective(self, base: LeidenRecipe, graph_keys: Sequence[str]) -> tuple[LeidenRecipe, Agreement] | None:
        """Return a variant of `base` whose objective the reference optimizes, without running its library.

        The native kernel needs only that objective. The recorded modularity shows that the labels and the graph are
        unchanged. If it does not also determine the weights and the resolution, no single cell may improve the
        objective, which holds after convergence. A run of the kernel then excludes the optimum of another objective.
        """
        if self.modularity is None or np.any(self.reference < 0):
            return None
        for variant, graph_key in product(self._list_variants(base), graph_keys):
            if not self._fits_modularity(recipe := replace(variant, graph_key=graph_key)):
                continue
            clusterer, graph = recipe.create_clusterer(), self.read_graph(graph_key)
            native = NativeLeiden.from_clusterer(clusterer).with_params(random_refinement=False)
            if not clusterer.records_objective and not native.is_node_optimal(graph, self.reference):
                return None
            objective = native.compute_objective(graph, self.reference)
            # On large graphs, two iterations of any implementation can end well below those of another seed.
            for n_iterations in (2, 1):
                [labels] = native.compute_labels(graph, [{"n_iterations": n_iterations}])
                if (difference := objective - native.compute_objective(graph, labels)) >= -MIN_OBJECTIVE_TOLERANCE:
                    ari = Agreement.from_labels(self.reference, labels).ari
                    return recipe, Agreement(False, ari, modularity_difference=difference)
            return None
        return None

    def compare_with_seeds(self, trial: Trial) -> SeedComparison:
        """Run the trial's recipe with other seeds."""
        graph = self.read_graph(trial.recipe.graph_key)
        pipeline = Pipeline(Source("graph", trial.recipe.graph_key, graph), (), trial.recipe.create_clusterer())
        return compare_with_seeds(pipeline, graph, trial.labels, self.reference)

    def _run_trial(self, recipe: LeidenRecipe, *, is_consistent: bool) -> Trial:
        [labels] = recipe.create_clusterer().compute_labels(self.read_graph(recipe.graph_key))
        is_refinement = compare_labels(self.reference, labels)[1].is_refinement
        return Trial(recipe, labels, Agreement.from_labels(self.reference, labels), is_consistent, is_refinement)

    def _fits_modularity(self, recipe: LeidenRecipe) -> bool:
        if self.modularity is None or np.any(self.reference < 0):
            return True
        graph = self.read_graph(recipe.graph_key)
        return (
            abs(recipe.create_clusterer().compute_recorded_modularity(graph, self.reference) - self.modularity) < 1e-6
        )

    def _list_variants(self, base: LeidenRecipe) -> list[LeidenRecipe]:
        """Return the calls that could have left the record `base`: each library's default, then their variants."""
        ranked = [
            (rank > 0, replace(base, flavor=flavor, **arguments))
            for flavor in self._iterate_flavors(base)
            for rank, arguments in enumerate(LEIDEN_FLAVORS[flavor].unrecorded_variants)
        ]
        return [recipe for _, recipe in sorted(ranked, key=lambda entry: entry[0])]

    def _iterate_flavors(self, base: LeidenRecipe) -> Iterator[Any]:
        """Yield the libraries in order of likelihood. leidenalg always numbers clusters by descending size."""
        codes = self.reference if self.numbers is None else self.numbers
        codes = codes[codes >= 0]
        if np.all(np.diff(np.bincount(codes)) <= 0):
            # igraph numbers clusters in order of appearance, which can be the same order if there are few.
            is_appearance_order = np.all(np.diff(np.unique(codes, return_index=True)[1]) > 0)
            is_igraph_likelier = base.n_iterations > 0 and self.numbers is not None and is_appearance_order
            yield from ("igraph", "leidenalg") if is_igraph_likelier else ("leidenalg", "igraph")
        else:
            yield from ("igraph", "leidenalg") if self.numbers is None else ("igraph",)
        yield from filter(find_spec, ["networkit"])


def select_closest_trial(trials: Sequence[Trial]) -> Trial:
    """Return the likeliest variant on the graph where it agrees best. Variants differ no more than seeds do."""
    first = trials[0].recipe
    same_variant = [trial for trial in trials if replace(trial.recipe, graph_key=first.graph_key) == first]
    return max(same_variant, key=lambda trial: trial.agreement.ari)


def parse_leiden_params(params: Mapping[str, Any]) -> LeidenRecipe:
    """Return the recorded part of a call. With `rng=`, scanpy records no seed."""
    seed = params.get("random_state")
    return LeidenRecipe(
        max(float(params["resolution"]), 1e-9),
        n_iterations=max(int(params["n_iterations"]), -1),
        seed=seed if isinstance(seed, int) and seed >= 0 else 0,
        seeding="random_state" if "random_state" in params else "rng",
    )
