"""Validation of arguments that several public functions share."""

from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import joblib
import numpy as np

type Seed = int | np.integer | np.random.SeedSequence | np.random.Generator | None

# h5ad and zarr store integers of at most 64 bits.
MAX_SEED = 2**63 - 1


def validate_integer(name: str, value: Any, *, minimum: int, maximum: float = np.inf) -> int:
    """Return `value` as an int in [minimum, maximum]."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        limits = f"of at least {minimum}" if maximum == np.inf else f"from {minimum} to {maximum:,}"
        raise ValueError(f"{name}={value!r} is invalid. Pass an integer {limits}.")
    return int(value)


def validate_positive(name: str, value: Any, *, maximum: float = np.inf) -> float:
    """Return `value` as a finite float in (0, maximum]."""
    if isinstance(value, bool) or not isinstance(value, Real) or not (0 < float(value) <= maximum and value < np.inf):
        limit = "" if maximum == np.inf else f" and at most {maximum:g}"
        raise ValueError(f"{name}={value!r} is invalid. Pass a number greater than 0{limit}.")
    return float(value)


def validate_fraction(name: str, value: Any) -> float:
    """Return `value` as a float in [0, 1]."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name}={value!r} is invalid. Pass a number of at least 0 and at most 1.")
    return float(value)


def validate_choice(name: str, value: Any, choices: Collection[Any]) -> Any:
    """Return `value` if it is one of `choices`."""
    if value not in list(choices):
        raise ValueError(f"{name}={value!r} is invalid. Pass one of {format_names(choices)}.")
    return value


def validate_output_key(name: str, value: Any) -> str:
    """Return `value` if h5ad and zarr can store it as a key."""
    if not isinstance(value, str) or not value.strip(".") or "/" in value or "\\" in value:
        raise ValueError(f"{name}={value!r} cannot be stored in h5ad or zarr. Pass a string without slashes.")
    return value


def resolve_seed(rng: Seed) -> int:
    """Return an integer seed that reproduces the call and that can be stored in uns."""
    if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(rng).integers(MAX_SEED + 1))
    return validate_integer("rng", rng, minimum=0, maximum=MAX_SEED)


def resolve_worker_count(n_jobs: int | None) -> int:
    """Return the number of threads or processes. As in joblib, None means all cores, and -2 all but one."""
    if n_jobs is None:
        return joblib.cpu_count()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs={n_jobs!r} is invalid. Pass a non-zero integer, or None for all cores.")
    return int(n_jobs) if n_jobs > 0 else max(joblib.cpu_count() + 1 + int(n_jobs), 1)


def format_names(names: Iterable[Any], max_count: int = 12) -> str:
    """Format the first `max_count` names for an error message."""
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:max_count]) + (", ..." if len(quoted) > max_count else "") if quoted else "none"
