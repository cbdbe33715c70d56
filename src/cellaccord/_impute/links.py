"""Expand the agreement between groups into the cell x cell consensus matrix, with at most `max_links` entries."""

import numpy as np
import scipy.sparse as sp

from .._execution import memory
from .._execution.kernels import compile_kernel
from .._execution.threads import map_in_threads
from .consensus import Consensus

# The peak memory of the complete matrix, and of the selection and symmetrization of the strongest links.
COMPLETE_BYTES_PER_LINK, LIMITED_BYTES_PER_LINK = 12, 24
ROWS_PER_TASK = 8192


def build_consensus_matrix(consensus: Consensus, max_links: int, thread_count: int) -> tuple[sp.csr_matrix, int | None]:
    """Return the symmetric matrix, and None if it is complete, else the number of links chosen for each cell."""
    groups, agreement = consensus.groups, consensus.agreement
    cell_count = len(groups.group_indices)
    fractions = sp.csr_matrix(agreement, dtype=np.float32, copy=True)
    fractions.data /= np.float32(groups.labels.shape[1])
    row_lengths = (agreement > 0) @ groups.sizes - (agreement.diagonal() > 0)
    group_order = np.argsort(groups.group_indices, kind="stable").astype(np.int32)
    group_starts = np.concatenate([[0], np.cumsum(groups.sizes)])

    entry_count = int(row_lengths @ groups.sizes)
    byte_count = (
        COMPLETE_BYTES_PER_LINK * entry_count if entry_count <= max_links else LIMITED_BYTES_PER_LINK * max_links
    )
    memory.check_available_memory(byte_count, "The consensus matrix", f"Pass a smaller max_links than {max_links:,}.")
    if entry_count <= max_links:
        members = sp.csr_matrix((np.ones(cell_count, np.float32), group_order, group_starts))
        group_rows = fractions @ members
        group_rows.sort_indices()
        matrix = group_rows[groups.group_indices]
        _zero_diagonal(matrix.indptr, matrix.indices, matrix.data)
        matrix.eliminate_zeros()
        return matrix, None

    link_count = max_links // (2 * cell_count)  # each link is stored at both of its ends
    strength_order = np.lexsort((-fractions.data, np.repeat(np.arange(len(groups.sizes)), np.diff(fractions.indptr))))
    indptr = np.concatenate([[0], np.cumsum(np.minimum(row_lengths, link_count)[groups.group_indices])])
    neighbors = fractions.indptr, fractions.indices[strength_order], fractions.data[strength_order]
    selected_links = sp.csr_matrix(
        (*_select_links(indptr, group_order, group_starts, *neighbors), indptr), shape=(cell_count, cell_count)
    )
    reversed_links = selected_links.T.tocsr()

    def symmetrize_rows(start: int) -> sp.csr_matrix:
        rows = slice(start, start + ROWS_PER_TASK)
        return selected_links[rows].sorted_indices().maximum(reversed_links[rows])

    parts = map_in_threads(symmetrize_rows, range(0, cell_count, ROWS_PER_TASK), thread_count)
    return sp.vstack(list(parts), format="csr"), link_count


@compile_kernel
def _zero_diagonal(indptr: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            if indices[entry] == row:
                values[entry] = 0


@compile_kernel
def _select_links(
    indptr: np.ndarray,
    group_order: np.ndarray,
    group_starts: np.ndarray,
    neighbor_starts: np.ndarray,
    neighbors: np.ndarray,
    link_weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Take each cell's links from its strongest groups. Ties rotate through the group, which bounds each degree."""
    indices, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
    for group in range(len(group_starts) - 1):
        for order_index in range(group_starts[group], group_starts[group + 1]):
            cell = group_order[order_index]
            entry, stop = indptr[cell], indptr[cell + 1]
            link = neighbor_starts[group]
            while entry < stop:
                first, last = group_starts[neighbors[link]], group_starts[neighbors[link] + 1]
                other = first + (order_index - first) % (last - first)
                for _ in range(last - first):
                    if other != order_index and entry < stop:
                        indices[entry], values[entry] = group_order[other], link_weights[link]
                        entry += 1
                    if entry == stop:
                        break
                    other = other + 1 if other + 1 < last else first
                link += 1
    return values, indices
