"""Harmony, by scanpy or by harmonypy. Neither records its input, its batch column or its seed."""

import warnings
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Literal, override

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.acc import A

from ..._adata import matrices
from ..._adata.representations import Representation
from ..._execution.threads import limit_all_threads
from ..._validation import format_names
from ..context import ReplayContext
from ..detection import Unverified, Verified
from ..pipeline import Step

MAX_CANDIDATES = 3
SEEDS = 0, 42
# Errors are relative to the norm of the stored correction. With a wrong input or batch column they are 1 or more.
MAX_EXACT_ERROR, MAX_ERROR = 1e-3, 0.7
# An unknown seed is accepted if the error is at most this multiple of the difference between two seeds.
SEED_NOISE_FACTOR = 1.5


@dataclass(frozen=True, eq=False)
class HarmonyStep(Step):
    """Harmony with its library's default parameters."""

    name = "Harmony"

    flavor: Literal["harmony2", "harmony1", "harmonypy"]
    batch_codes: dict[str, np.ndarray]
    seed: int
    is_seed_known: bool = True

    @override
    def apply(self, value: np.ndarray, cell_indices: np.ndarray) -> Any:
        obs = pd.DataFrame(
            {name: pd.Categorical(codes[cell_indices]) for name, codes in self.batch_codes.items()},
            index=np.arange(len(cell_indices)).astype(str),
        )
        if not (names := [name for name in obs if obs[name].nunique() > 1]):
            return value  # leave_out has removed all batches but one
        if self.flavor == "harmonypy":
            import harmonypy

            result = harmonypy.run_harmony(value, obs, names, verbose=False, random_state=self.seed, ncores=1)
            return np.ascontiguousarray(result.Z_corr)
        import scanpy as sc

        adata = AnnData(obs=obs, obsm={"points": value})
        batch = [A.obs[name] for name in names]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*converge")
            return sc.pp.harmony_integrate(
                adata, batch, use=A.obsm["points"], out=True, flavor=self.flavor, rng=self.seed
            )

    @override
    def describe(self) -> str:
        library = "harmonypy" if self.flavor == "harmonypy" else f"scanpy, flavor={self.flavor!r}"
        seed = f"seed={self.seed}" + ("" if self.is_seed_known else " (the original seed is unknown)")
        return f"{library}, batch={format_names(self.batch_codes)}, {seed}"


def detect_harmony(context: ReplayContext, representation: Representation) -> Verified | Unverified:
    """Run Harmony on the likeliest inputs and batch columns, and compare it with the stored coordinates."""
    target = replace(representation, n_pcs=None).read(context.adata)
    candidates = _rank_candidates(context, representation, target)
    flavors: list[Any] = ["harmony2", *(["harmonypy"] if find_spec("harmonypy") else []), "harmony1"]
    with limit_all_threads():
        for source, points, batch_codes in candidates:
            if step := _match_step(
                context, [HarmonyStep(name, batch_codes, SEEDS[0]) for name in flavors], points, target
            ):
                return Verified(step, source)
    if not candidates:
        return Unverified("it is not a correction of another obsm entry")
    tried = format_names(dict.fromkeys(name for _, _, batch_codes in candidates for name in batch_codes))
    return Unverified(
        f"Harmony with default parameters on {tried} does not reproduce it; batch_key= selects other columns"
    )


def _match_step(
    context: ReplayContext, steps: list[HarmonyStep], points: np.ndarray, target: np.ndarray
) -> HarmonyStep | None:
    """Return the step that reproduces `target`, exactly or within the variation between seeds."""

    def measure_error(first: np.ndarray, second: np.ndarray) -> float:
        return float(np.linalg.norm(first - second) / np.linalg.norm(target - points))

    trials = []
    for step in steps:
        output = step.apply(points, context.all_cells)
        if (error := measure_error(output, target)) < MAX_EXACT_ERROR:
            return step
        trials.append((error, step, output))
    error, step, output = min(trials, key=lambda trial: trial[0])
    if error > MAX_ERROR:
        return None
    reseeded_step = replace(step, seed=SEEDS[1])
    reseeded_output = reseeded_step.apply(points, context.all_cells)
    if measure_error(reseeded_output, target) < MAX_EXACT_ERROR:
        return reseeded_step
    is_within_noise = error <= SEED_NOISE_FACTOR * measure_error(output, reseeded_output)
    return replace(step, is_seed_known=False) if is_within_noise else None


def _rank_candidates(
    context: ReplayContext, representation: Representation, target: Any
) -> list[tuple[Representation, np.ndarray, dict[str, np.ndarray]]]:
    """Return inputs and batch columns, ordered by how much of the correction is a shift of entire batches."""
    if not isinstance(target, np.ndarray):
        return []
    batch_sets = [{name: codes} for name, codes in context.list_batch_candidates().items()]
    if context.batch_keys:
        batch_sets = [context.list_batch_candidates()]
    inputs = []
    for name, element in context.adata.obsm.items():
        if name == representation.obsm or len(element.shape) != 2 or element.shape[1] < target.shape[1]:
            continue
        points = matrices.load_matrix(element)
        if isinstance(points, np.ndarray) and points.dtype.kind == "f":
            points = np.ascontiguousarray(points[:, : target.shape[1]])
            if 0 < (distance := np.linalg.norm(target - points)) < np.linalg.norm(points - points.mean(axis=0)):
                inputs.append((distance, Representation(name, n_pcs=target.shape[1]), points))
    scored = [
        (max(_compute_f_ratio(target - points, codes) for codes in batch_codes.values()), source, points, batch_codes)
        for _, source, points in inputs
        for batch_codes in batch_sets
    ]
    return [candidate[1:] for candidate in sorted(scored, key=lambda candidate: -candidate[0])[:MAX_CANDIDATES]]


def _compute_f_ratio(values: np.ndarray, codes: np.ndarray) -> float:
    """Return the mean square between the groups in `codes`, divided by the mean square within them."""
    values = values - values.mean(axis=0)
    group_sums, sizes = pd.DataFrame(values).groupby(codes).sum().to_numpy(), np.bincount(codes)
    between = np.sum(group_sums**2 / sizes[:, None])
    within = max(np.sum(values**2) - between, 1e-30)
    return float(between / max(len(sizes) - 1, 1) / (within / max(len(codes) - len(sizes), 1)))
