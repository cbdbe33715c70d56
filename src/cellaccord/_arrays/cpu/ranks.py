"""Ranking and standardization of sparse rows."""

import numpy as np

from ..._execution.kernels import compile_kernel
from ..backend import Ranking
from ..blocks import Block


def standardize_rows(block: Block, weights: np.ndarray, ranking: Ranking, gene_count: int) -> Block:
    """Rank each row, scale it to unit weighted variance, and multiply it by the square roots of `weights`."""
    tie_of_entry, starts, values, sizes, tie_weights = _group_ties(*block[1:], weights, gene_count)
    scores = values.astype(np.float64)
    if ranking != "none":
        # By row, then by value: positive floats sort as their bits do.
        order = np.argsort(np.repeat(np.arange(block.row_count) << 32, np.diff(starts)) | values.view(np.uint32))
        masses, total = (tie_weights, 1.0) if ranking == "weighted" else (sizes, float(gene_count))
        _rank_ties(starts, order, sizes, masses, total, gene_count - np.diff(block.indptr), scores)
    _scale_to_unit_variance(starts, tie_weights, scores)
    return block._replace(values=_expand_ties(tie_of_entry, scores, block.genes, np.sqrt(weights).astype(np.float32)))


@compile_kernel
def _group_ties(
    indptr: np.ndarray, genes: np.ndarray, values: np.ndarray, gene_weights: np.ndarray, gene_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Group each row's equal values. Return each entry's tie, each row's first, and their values, sizes and weights.

    Normalized counts take few distinct values in a cell, so hashing them leaves little to sort.
    """
    bit_count = 4
    while 1 << bit_count < 2 * gene_count:
        bit_count += 1
    tie_in_slot = np.zeros(1 << bit_count, np.int64)  # counted from 1; a tie of an earlier row marks the slot as free
    starts = np.zeros(len(indptr), np.int64)
    tie_of_entry, tie_values = np.empty(len(values), np.uint32), np.empty(len(values), np.float32)
    sizes, weights = np.empty(len(values)), np.empty(len(values))
    bits = values.view(np.uint32)
    tie_count = 0
    for row in range(len(indptr) - 1):
        first = tie_count
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            slot = np.uint32(np.uint32(bits[entry] * np.uint32(2654435761)) >> np.uint32(32 - bit_count))
            while tie_in_slot[slot] > first and tie_values[np.uint32(tie_in_slot[slot] - 1)] != values[entry]:
                slot = np.uint32((slot + 1) & ((1 << bit_count) - 1))
            if tie_in_slot[slot] <= first:
                tie_values[tie_count], sizes[tie_count], weights[tie_count] = values[entry], 0.0, 0.0
                tie_count += 1
                tie_in_slot[slot] = tie_count
            tie_of_entry[entry] = tie = np.uint32(tie_in_slot[slot] - 1)
            sizes[tie] += 1
            weights[tie] += gene_weights[genes[entry]]
        starts[row + 1] = tie_count
    return tie_of_entry, starts, tie_values[:tie_count], sizes[:tie_count], weights[:tie_count]


@compile_kernel
def _rank_ties(
    starts: np.ndarray,
    order: np.ndarray,
    sizes: np.ndarray,
    masses: np.ndarray,
    total_mass: float,
    zero_counts: np.ndarray,
    ranks: np.ndarray,
) -> None:
    """Write each tie's rank, minus that of its row's zeros."""
    for row in range(len(zero_counts)):
        mass_below = total_mass
        for tie in range(starts[row], starts[row + 1]):
            mass_below -= masses[tie]
        if zero_counts[row]:
            mass_below -= mass_below * (zero_counts[row] + 1) / (2 * zero_counts[row])
        for position in range(starts[row], starts[row + 1]):
            tie = order[position]
            ranks[tie] = mass_below + masses[tie] * (sizes[tie] + 1) / (2 * sizes[tie])
            mass_below += masses[tie]


@compile_kernel
def _scale_to_unit_variance(starts: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    for row in range(len(starts) - 1):
        mean = mean_square = 0.0
        for tie in range(starts[row], starts[row + 1]):
            mean += weights[tie] * scores[tie]
            mean_square += weights[tie] * scores[tie] ** 2
        variance = mean_square - mean**2
        inverse_deviation = 1 / np.sqrt(variance) if variance > 1e-10 * mean_square else 0.0
        for tie in range(starts[row], starts[row + 1]):
            scores[tie] *= inverse_deviation


@compile_kernel
def _expand_ties(
    tie_of_entry: np.ndarray, scores: np.ndarray, genes: np.ndarray, root_weights: np.ndarray
) -> np.ndarray:
    entries = np.empty(len(genes), np.float32)
    for entry in range(len(genes)):
        entries[entry] = scores[tie_of_entry[entry]] * root_weights[genes[entry]]
    return entries
