"""Stored coordinates, with a test of whether a matrix is their input. The test reads values, never names."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, override

import numpy as np
import scipy.sparse as sp
from anndata import AnnData

from .._adata import matrices, scanpy_records
from .._adata.expression_input import find_expression_features
from .._adata.representations import Representation
from .._arrays.normalization import log_normalize

# The relative error up to which a matrix is accepted as the input. Float32 rounding gives about 1e-5.
MAX_ERROR = 1e-3
COMPONENT_COUNT, GENE_SAMPLE_SIZE, CELL_SAMPLE_SIZE = 5, 64, 200


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """Coordinates that were computed from the genes `gene_indices`."""

    coordinates: Any
    gene_indices: np.ndarray

    @property
    def tested_indices(self) -> np.ndarray:
        """The positions in `gene_indices` of the genes that `measure_error` needs."""
        return _sample_indices(len(self.gene_indices), GENE_SAMPLE_SIZE)

    @abstractmethod
    def measure_error(self, matrix: Any) -> float:
        """Return the relative error if `matrix`, all cells x the tested genes, is taken as the input."""


@dataclass(frozen=True, eq=False)
class MatrixTarget(Target):
    """Coordinates that are an expression matrix."""

    @override
    def measure_error(self, matrix: Any) -> float:
        expected = self.coordinates[:, self.tested_indices]
        return float(abs(matrix - expected).max() / max(abs(expected).max(), 1e-30))


@dataclass(frozen=True, eq=False)
class LoadingsTarget(Target):
    """A PCA with stored loadings. A gene's loadings are its regression on the coordinates, so a few genes suffice."""

    loadings: np.ndarray

    @override
    def measure_error(self, matrix: Any) -> float:
        scores = self.coordinates[:, :COMPONENT_COUNT].astype(np.float64)
        loadings = self.loadings[self.gene_indices[self.tested_indices], : scores.shape[1]]
        estimates = matrix.T @ scores / np.sum(scores**2, axis=0)
        return float(np.linalg.norm(estimates - loadings) / np.linalg.norm(loadings))


@dataclass(frozen=True, eq=False)
class EigenvectorTarget(Target):
    """A PCA without loadings. Its columns are eigenvectors of the cells' Gram matrix, which needs all of its genes."""

    @property
    @override
    def tested_indices(self) -> np.ndarray:
        return np.arange(len(self.gene_indices))

    @override
    def measure_error(self, matrix: Any) -> float:
        scores = self.coordinates[:, :COMPONENT_COUNT].astype(np.float32)
        image = matrix @ (matrix.T @ scores) / np.sum(scores**2, axis=0)
        if is_centered(scores):
            image -= image.mean(axis=0)
        # A randomized solver leaves a larger error in this relation than in the loadings.
        return float(np.linalg.norm(image - scores) / np.linalg.norm(scores)) / 3


class StoredInput(NamedTuple):
    """X or a layer whose PCA the coordinates are. `tl.standard_leiden` first normalizes it to `target_sum`."""

    layer: str | None
    gene_indices: np.ndarray
    target_sum: float | None


def is_centered(coordinates: np.ndarray) -> bool:
    """Return whether each column has mean 0."""
    return bool(np.all(np.abs(coordinates.mean(axis=0, dtype=np.float64)) <= MAX_ERROR * coordinates.std(axis=0).max()))


def is_orthogonal(coordinates: Any) -> bool:
    """Return whether the leading columns are orthogonal, as those of a PCA are on the cells that it was fitted to."""
    if not isinstance(coordinates, np.ndarray):
        return False
    scores = coordinates[:, : 2 * COMPONENT_COUNT].astype(np.float64)
    products = scores.T @ scores
    return bool(np.abs(products - np.diag(np.diag(products))).max() < MAX_ERROR * np.diag(products).mean())


def list_targets(adata: AnnData, representation: Representation, coordinates: Any) -> list[Target]:
    """Return the hypotheses about how `coordinates` were computed from a matrix."""
    if representation.obsm is None:
        return [MatrixTarget(coordinates, np.arange(adata.n_vars))]
    if not is_orthogonal(coordinates):
        return []
    targets: list[Target] = [
        LoadingsTarget(coordinates, _find_used_genes(loadings), loadings)
        for _, loadings in _iterate_loadings(adata, coordinates)
    ]
    gene_sets = [np.flatnonzero(adata.var["highly_variable"])] if "highly_variable" in adata.var else []
    gene_sets += [np.arange(adata.n_vars)]
    return targets + [EigenvectorTarget(coordinates, genes) for genes in gene_sets if len(genes) > 1]


def find_stored_input(adata: AnnData, coordinates: Any) -> StoredInput | None:
    """Project a sample of the cells of each matrix with each set of loadings. This also works for a subset."""
    if sp.issparse(coordinates):
        return None
    cell_indices = _sample_indices(adata.n_obs, CELL_SAMPLE_SIZE)
    expected = coordinates[cell_indices].astype(np.float64)
    samples = {name: matrices.take_rows(matrix, cell_indices) for name, matrix in adata.layers.items()}
    best_error, best_input = MAX_ERROR, None
    for params, loadings in _iterate_loadings(adata, coordinates):
        gene_indices, target_sum = _find_used_genes(loadings), params.get("target_sum")
        # Between equal matrices, the recorded one is preferred.
        for layer in sorted(samples, key=lambda name: name != params.get("layer")):
            if target_sum is not None and samples[layer].min() < 0:
                continue
            values = log_normalize(samples[layer], target_sum, find_expression_features(adata))[:, gene_indices]
            residuals = values @ loadings[gene_indices, : expected.shape[1]] - expected
            if (error := residuals.std(axis=0).max() / max(expected.std(axis=0).max(), 1e-30)) < best_error:
                best_error, best_input = error, StoredInput(layer, gene_indices, target_sum)
    return best_input


def _iterate_loadings(adata: AnnData, coordinates: np.ndarray) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    """Yield the recorded parameters and the values of each varm entry that could hold the loadings."""
    for name, element in adata.varm.items():
        if len(element.shape) == 2 and element.shape[1] >= coordinates.shape[1]:
            loadings = matrices.load_matrix(element)
            if isinstance(loadings, np.ndarray) and loadings.dtype.kind == "f" and np.nan_to_num(loadings).any():
                yield scanpy_records.read_params(adata, "pca" if name == "PCs" else name), np.nan_to_num(loadings)


def _find_used_genes(loadings: np.ndarray) -> np.ndarray:
    return np.flatnonzero(loadings.any(axis=1))


def _sample_indices(count: int, sample_size: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, sample_size).astype(int))
