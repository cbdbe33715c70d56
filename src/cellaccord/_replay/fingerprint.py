"""A hash of everything that determines the labels of a run, so that a stored run is reused only while it is valid."""

import inspect
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .._adata import matrices
from .._adata.registry import list_score_outputs
from .._execution.cache import get_library_version
from .pipeline import Pipeline


def compute_fingerprint(pipeline: Pipeline) -> str:
    """Hash the pipeline, its data and the package version. Saving and loading the AnnData does not change the hash."""
    parts = pipeline.source.value, pipeline.steps, pipeline.clusterer, pipeline.label_steps
    return joblib.hash(repr((get_library_version("cellaccord"), _Canonicalizer().convert(parts))))


class _Canonicalizer:
    """Converts a value to nested lists of strings, in which arrays are replaced by their hashes."""

    def __init__(self) -> None:
        self._ancestor_ids: set[int] = set()

    def convert(self, value: Any) -> Any:
        if id(value) in self._ancestor_ids:
            return "cycle"
        self._ancestor_ids.add(id(value))
        try:
            return self._convert_by_type(value)
        finally:
            self._ancestor_ids.remove(id(value))

    def _convert_by_type(self, value: Any) -> Any:
        match value:
            case None | str() | bytes() | int() | float():
                return repr(value)
            case np.generic():
                return repr(value.item())
            case list() | tuple():
                return [self.convert(item) for item in value]
            case set() | frozenset():
                return sorted(repr(self.convert(item)) for item in value)
            case dict():
                return sorted(repr(self.convert(item)) for item in value.items())
            case pd.Index() | pd.Series() | pd.DataFrame():  # strings and their categorical form have the same hash
                return self.convert(pd.util.hash_pandas_object(value, index=False).to_numpy())
            case np.ndarray():
                return joblib.hash(np.ascontiguousarray(value))
            case sp.sparray() | sp.spmatrix():
                matrix = matrices.load_matrix(value).tocsr()
                return self.convert((matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data))
            case AnnData():
                return self.convert(_list_adata_elements(value))
            case ModuleType() | type():
                return value.__name__
            case CodeType():
                return self.convert((value.co_code, value.co_consts, value.co_names))
            case FunctionType():
                return self._convert_function(value)
            case partial():
                return self.convert((value.func, value.args, value.keywords))
        if inspect.ismethod(value):
            return self.convert((value.__func__, value.__self__))
        if is_dataclass(value) and type(value).__module__.startswith("cellaccord."):
            return [type(value).__name__, *(self.convert(getattr(value, field.name)) for field in fields(value))]
        return self._convert_instance(value)

    def _convert_function(self, function: FunctionType) -> Any:
        """Cover the code, defaults and closure, and the globals that it names, except functions of other modules."""
        captured = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # the variable is not assigned yet
                captured.append(cell.cell_contents)
        for name in sorted(_list_global_names(function.__code__) & function.__globals__.keys()):
            value = function.__globals__[name]
            is_imported = callable(value) and getattr(value, "__module__", None) not in (
                function.__module__,
                "functools",
            )
            captured.append(name if is_imported and inspect.isroutine(value) else value)
        return self.convert((function.__code__, function.__defaults__, function.__kwdefaults__, captured))

    def _convert_instance(self, value: Any) -> Any:
        methods = {name: item for name, item in vars(type(value)).items() if isinstance(item, FunctionType)}
        if "__call__" in methods and hasattr(value, "__dict__"):
            return self.convert((type(value), methods, vars(value)))
        try:
            return joblib.hash(value)
        except Exception:  # noqa: BLE001  # a lock, a connection or an open file cannot be pickled
            return type(value).__name__


def _list_global_names(code: CodeType) -> set[str]:
    nested = (_list_global_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*nested)


def _list_adata_elements(adata: AnnData) -> dict[str, Any]:
    """Return all that a user's function could read, except uns and the scores of earlier runs."""
    elements = {"X": adata.X, "raw": getattr(adata.raw, "X", None), "cells": adata.obs_names, "genes": adata.var_names}
    for slot in ("layers", "obs", "var", "obsm", "varm", "obsp"):
        container = getattr(adata, slot)
        names = set(container) - {None} - list_score_outputs(adata, slot)
        elements |= {f"{slot} {name}": container[name] for name in names}
    return elements
