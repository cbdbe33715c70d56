"""The runs of a consensus clustering, and the merging of its over-clustering."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._adata.clusterings import MAX_CLUSTERS
from .._execution.cache import DirectoryPath
from .._stability.consensus import Consensus, build_consensus, collapse_gapless_consensus, merge_runs
from .._stability.sampling import sample_cells
from .context import ReplayContext
from .experiment import Run, assemble_labels, create_executor, run_experiment
from .fixed_pipeline import create_fixed_pipeline, select_representation
from .geometry import create_space
from .identification import identify_clustering
from .inference import Plan, ReplayOptions, create_plan
from .recipes import KMeansRecipe, LeidenRecipe, LibraryRecipe

# The last is also the resolution of the over-clustering.
RUN_RESOLUTIONS = 0.4, 1.0, 3.0
RUN_FRACTION = 0.8


def create_consensus_plan(
    context: ReplayContext, key: str, recipe: LeidenRecipe | None, options: ReplayOptions
) -> Plan:
    """Return the plan that over-clusters the graph behind obs[key], or a new graph of a k-means' coordinates."""
    source: LibraryRecipe = recipe or LeidenRecipe()
    if recipe is None and (key != "leiden" or key in context.adata.obs):
        source = identify_clustering(context, key).recipe
    if isinstance(source, KMeansRecipe):
        representation = select_representation(context, source)
        source = LeidenRecipe(use_rep=representation.obsm or "X", n_pcs=representation.n_pcs)
    source = replace(source, resolution=RUN_RESOLUTIONS[-1], flavor="native", n_iterations=2)
    plan = create_plan(context, key, None, source, options, round(RUN_FRACTION * context.adata.n_obs))
    return replace(plan, is_recipe_given=recipe is not None)


def compute_consensus(
    context: ReplayContext,
    plan: Plan,
    run_count: int,
    seed: int,
    min_distance: float,
    *,
    n_jobs: int | None,
    progress: bool,
    checkpoint: DirectoryPath | None,
) -> Consensus:
    """Over-cluster all cells, cluster subsets at each of RUN_RESOLUTIONS, and merge."""
    cell_count, strata = context.adata.n_obs, np.zeros(context.adata.n_obs, np.int64)
    recipe: Any = plan.recipe
    param_sets = [{"resolution": resolution} for resolution in RUN_RESOLUTIONS]
    runs = [
        Run.from_indices(plan.pipeline, sample_cells(strata, RUN_FRACTION, seed, run_index), param_sets)
        for run_index in range(run_count)
    ]
    with create_executor(n_jobs, plan.pipeline.clusterer, cell_count, run_count * len(param_sets)) as executor:
        fixed_pipeline = create_fixed_pipeline(context, recipe)
        space = create_space(context, recipe, fixed_pipeline.source.value)
        leaf_codes = np.unique(fixed_pipeline.compute_labels(context.all_cells)[0], return_inverse=True)[1]
        if leaf_codes.max() >= MAX_CLUSTERS:
            raise ValueError(
                f"The graph gives {leaf_codes.max() + 1:,} clusters; expected at most {MAX_CLUSTERS:,}. "
                "Build it with a larger n_neighbors."
            )
        results = run_experiment(runs, executor, progress=progress, checkpoint=checkpoint)
    run_sets = [
        assemble_labels(cell_count, runs, [[labels[index]] for labels in results]) for index in range(len(param_sets))
    ]
    consensus = build_consensus(leaf_codes, merge_runs(space.points, space.graph, run_sets, min_distance), space.graph)
    return collapse_gapless_consensus(consensus, space.points, space.graph, context.thread_count)
