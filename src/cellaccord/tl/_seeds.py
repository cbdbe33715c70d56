"""The control: the same cells under other seeds."""

from anndata import AnnData

from .. import _validation
from .._adata.references import ColumnKey
from .._replay.context import ReplayContext
from .._replay.engines import Engine
from .._replay.experiment import Run, assemble_labels, create_executor, run_experiment, validate_run_count
from .._replay.inference import create_plan, predict_clusterer
from .._replay.recipes import RecipeArgument, resolve_recipe
from .._replay.scoring import ScoringRequest
from .._stability.sampling import generate_seeds


def seed_stability(
    adata: AnnData,
    key: ColumnKey = "leiden",
    *,
    recipe: RecipeArgument = None,
    n_runs: int = 50,
    engine: Engine = "library",
    key_added: str | None = None,
    rng: _validation.Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    """Rerun a clustering on all cells with other seeds, and score it as :func:`subsample_stability` does.

    What is lost here is the optimizer's own noise. What subsampling loses beyond it is due to the cells.

    Parameters
    ----------
    adata, key, n_runs, engine, n_jobs, progress, copy
        As in :func:`subsample_stability`.
    recipe
        As there. A function must take a ``seed`` argument, with a default.
    key_added
        Prefix of everything written; by default ``f"{key}_seed_stability"``.
    rng
        Seed or generator, from which the runs' seeds are drawn.

    Returns
    -------
    None, or the copy. The fields are those of :func:`subsample_stability`, and the table of runs lists the seeds.

    Examples
    --------
    >>> import cellaccord as ca
    >>> adata = ca.datasets.pbmc()
    >>> ca.tl.kmeans(adata, 5, use_rep="X", n_init=1)
    >>> ca.tl.seed_stability(adata, "kmeans", n_runs=5)
    >>> ca.get.stability_runs(adata, "kmeans_seed_stability")["n_cells"].tolist()
    [700, 700, 700, 700, 700]
    """
    request = ScoringRequest.from_arguments(adata, key, key_added, "seeds", copy)
    context, given_recipe = ReplayContext.from_arguments(adata, n_jobs, engine=engine), resolve_recipe(recipe)
    n_runs, seed = validate_run_count(n_runs, adata.n_obs), _validation.resolve_seed(rng)
    clusterer = predict_clusterer(context, request.key, given_recipe)
    if not clusterer.accepts_seed:
        raise TypeError("The recipe has no seed to vary. Write it as `def recipe(adata, seed=0)`.")

    with create_executor(n_jobs, clusterer, adata.n_obs, n_runs) as executor:
        plan = create_plan(context, request.key, request.reference, given_recipe, None, adata.n_obs)
        seeds, full_run = generate_seeds(seed, n_runs), Run.from_indices(plan.pipeline, context.all_cells)
        runs = [full_run._replace(param_sets=[{"seed": run_seed}]) for run_seed in seeds]
        labels = assemble_labels(adata.n_obs, runs, run_experiment(runs, executor, progress=progress))
        return request.store_result(labels, {"engine": engine, "rng": seed}, plan.to_record(), {"seed": seeds})
