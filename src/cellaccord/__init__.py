"""Dropout imputation by consensus clustering, and cluster stability under cell subsampling."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import datasets, get, metrics, pl, pp, tl
    from ._execution.memory import get_available_memory
    from .cli._report import write_report

__all__ = ["datasets", "get", "get_available_memory", "metrics", "pl", "pp", "tl", "write_report"]
_FUNCTION_MODULES = {"get_available_memory": "._execution.memory", "write_report": ".cli._report"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that worker processes and `--help` do not pay for anndata and matplotlib.
    if name in _FUNCTION_MODULES:
        return getattr(import_module(_FUNCTION_MODULES[name], __name__), name)
    if name in __all__:
        return import_module(f".{name}", __name__)
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
