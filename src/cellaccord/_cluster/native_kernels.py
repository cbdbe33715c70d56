"""The Leiden algorithm (Traag, Waltman and van Eck 2019, doi:10.1038/s41598-019-41695-z) for modularity.

Each level moves single nodes between communities, refines each community into connected parts, and aggregates each
part into one node. The refinement is greedy, which is the paper's limit of zero randomness. With `random_refinement`,
it considers only the part of one random neighbor, which ends in slightly lower optima.

Indices are unsigned, so that numba does not test them for wraparound. The loops over edges have no branches, which the
CPU could not predict: they evaluate a label once per edge, and append to a list by advancing its length conditionally.
"""

from typing import NamedTuple

import numpy as np

from .._execution.kernels import compile_kernel, compile_simd_kernel

# A move must gain this fraction of the node's strength. Smaller gains can be rounding errors, which could cycle.
MIN_RELATIVE_GAIN = 1e-5
# Large graphs are visited in shuffled blocks of consecutive nodes, which the CPU can prefetch.
MIN_BLOCK_COUNT, MAX_BLOCK_SIZE = 1024, 32
# From singletons, communities grow by a few nodes per pass, for dozens of passes. The next level does that faster,
# and the next iteration corrects the single nodes, so the first level ends after this many passes.
INITIAL_PASS_COUNT = 4


class Adjacency(NamedTuple):
    """A symmetric CSR matrix of positive weights, without the diagonal. `strengths` are the row sums with it."""

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    strengths: np.ndarray


@compile_kernel
def build_adjacency(node_count: int, edges: np.ndarray, weights: np.ndarray, loop_factor: float) -> Adjacency:
    """Enter each edge in both directions. A self-loop adds `loop_factor` times its weight to the node's strength."""
    offsets, strengths = np.zeros(node_count + 2, np.uint64), np.zeros(node_count)
    for edge in range(len(edges)):
        source, target = np.uint32(edges[edge, 0]), np.uint32(edges[edge, 1])
        if source == target:
            strengths[source] += loop_factor * weights[edge]
        elif weights[edge] > 0:
            offsets[source + 2] += 1
            offsets[target + 2] += 1
    for node in range(node_count):
        offsets[node + 2] += offsets[node + 1]
    indices, entry_weights = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], np.float32)
    cursors = offsets[1:]
    for edge in range(len(edges)):
        source, target = np.uint32(edges[edge, 0]), np.uint32(edges[edge, 1])
        if source != target and weights[edge] > 0:
            for row, column in ((source, target), (target, source)):
                indices[cursors[row]], entry_weights[cursors[row]] = column, weights[edge]
                cursors[row] += 1
                strengths[row] += weights[edge]
    return Adjacency(offsets[:-1], indices, entry_weights, strengths)


@compile_kernel
def compute_leiden_labels(
    graph: Adjacency, resolution: float, n_iterations: int, random_refinement: bool, rng: np.random.Generator
) -> np.ndarray:
    """Return connected communities, numbered in order of appearance. With `n_iterations=-1`, run until none changes."""
    labels = np.arange(len(graph.strengths)).astype(np.uint32)
    penalty = _compute_penalty(graph, resolution)
    max_pass_count = INITIAL_PASS_COUNT if n_iterations != 1 else -1
    while n_iterations != 0:
        previous_labels, labels = (
            labels,
            _run_iteration(graph, labels.copy(), penalty, max_pass_count, random_refinement, rng),
        )
        _renumber_labels(labels)
        if n_iterations < 0 and np.array_equal(labels, previous_labels):
            break
        n_iterations, max_pass_count = n_iterations - 1, -1
    return labels


@compile_kernel
def is_node_optimal(graph: Adjacency, labels: np.ndarray, resolution: float) -> bool:
    """Return whether no move of a single node raises the modularity."""
    order = np.arange(len(labels)).astype(np.uint32)
    return _move_nodes(graph, labels.copy(), order, _compute_penalty(graph, resolution), np.int64(1)) == 0


@compile_kernel
def _compute_penalty(graph: Adjacency, resolution: float) -> float:
    """Return the factor from the product of two strengths to the weight that the null model expects between them."""
    return resolution / max(graph.strengths.sum(), 1e-300)


@compile_kernel
def _run_iteration(
    graph: Adjacency,
    labels: np.ndarray,
    penalty: float,
    max_pass_count: int,
    random_refinement: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """Improve `labels` on ever coarser graphs. The result is each node's index in the coarsest one."""
    coarse_nodes = np.arange(len(labels)).astype(np.uint32)
    while True:
        order = _shuffle_nodes(len(labels), rng)
        _move_nodes(graph, labels, order, penalty, max_pass_count)
        max_pass_count = -1
        parts = _refine_communities(graph, labels, order, penalty, random_refinement, rng)
        part_count = _renumber_labels(parts)
        if part_count == len(labels) and random_refinement:  # only the greedy refinement shows that no join gains
            parts = _refine_communities(graph, labels, order, penalty, not random_refinement, rng)
            part_count = _renumber_labels(parts)
        if part_count == len(labels):
            return coarse_nodes
        for node in range(len(coarse_nodes)):
            coarse_nodes[node] = parts[coarse_nodes[node]]
        _renumber_labels(labels)
        part_labels = np.empty(part_count, np.uint32)
        for node in range(len(labels)):
            part_labels[parts[node]] = labels[node]
        graph, labels = _aggregate_graph(graph, parts, part_count), part_labels


@compile_simd_kernel
def _move_nodes(graph: Adjacency, labels: np.ndarray, order: np.ndarray, penalty: float, max_pass_count: int) -> int:
    """Move nodes to their best community, and revisit the neighbors that they leave. Return the number of moves.

    With `max_pass_count=-1`, passes over `order` repeat until no node is pending.
    """
    indptr, indices, weights, strengths = graph
    node_count = len(labels)
    totals, sizes = np.zeros(node_count), np.zeros(node_count, np.int32)
    for node in range(node_count):
        totals[labels[node]] += strengths[node]
        sizes[labels[node]] += 1
    empty_labels, empty_count = np.empty(node_count + 1, np.uint32), 0
    for label in range(node_count):
        empty_labels[empty_count] = label
        empty_count += sizes[label] == 0
    link_weights, linked = np.zeros(node_count, np.float32), np.empty(np.diff(indptr).max(), np.uint32)
    is_pending = np.ones(node_count, np.bool_)
    move_count, previous_move_count, pass_count = 0, -1, 0
    while move_count > previous_move_count and pass_count != max_pass_count:
        previous_move_count, pass_count = move_count, pass_count + 1
        for node in order:
            if not is_pending[node]:
                continue
            is_pending[node] = False
            current, strength = labels[node], strengths[node]
            start, degree = indptr[node], indptr[node + 1] - indptr[node]
            for link in range(degree):
                linked[link] = label = labels[indices[start + link]]
                link_weights[label] += weights[start + link]
            node_penalty = penalty * strength
            best = current
            best_gain = link_weights[current] - node_penalty * (totals[current] - strength)
            best_gain += MIN_RELATIVE_GAIN * strength
            for link in range(degree):
                gain = link_weights[linked[link]] - node_penalty * totals[linked[link]]
                best, best_gain = linked[link] if gain > best_gain else best, max(gain, best_gain)
            for link in range(degree):
                link_weights[linked[link]] = 0
            if best_gain < 0 and sizes[current] > 1:
                empty_count -= 1
                best = empty_labels[empty_count]
            if best == current:
                continue
            move_count += 1
            labels[node] = best
            totals[current] -= strength
            totals[best] += strength
            sizes[current] -= 1
            sizes[best] += 1
            empty_labels[empty_count] = current
            empty_count += sizes[current] == 0
            for link in range(degree):
                is_pending[indices[start + link]] |= linked[link] != best
    return move_count


@compile_simd_kernel
def _refine_communities(
    graph: Adjacency, labels: np.ndarray, order: np.ndarray, penalty: float, is_random: bool, rng: np.random.Generator
) -> np.ndarray:
    """Start from singletons, and join each that is still alone to an adjacent part of its community, if that gains."""
    indptr, indices, weights, strengths = graph
    parts, totals = np.arange(len(labels)).astype(np.uint32), strengths.copy()
    is_singleton = np.ones(len(labels), np.bool_)
    link_weights, linked = np.zeros(len(labels), np.float32), np.empty(np.diff(indptr).max(), np.uint32)
    internal_links = np.empty(len(linked), np.uint64)
    for node in order:
        if not is_singleton[node]:
            continue
        start, degree = indptr[node], indptr[node + 1] - indptr[node]
        for link in range(degree):
            linked[link] = part = parts[indices[start + link]]
            link_weights[part] += weights[start + link]
        best, best_gain, node_penalty = node, 0.0, penalty * strengths[node]
        first_link, stop_link = np.uint64(0), degree
        if is_random:
            internal_count = 0
            for link in range(degree):
                internal_links[internal_count] = link
                internal_count += labels[linked[link]] == labels[node]
            if internal_count:
                first_link = internal_links[int(rng.random() * internal_count)]
                stop_link = first_link + np.uint64(1)
        for link in range(first_link, stop_link):
            part = linked[link]
            # A part has the index of its first node, which never leaves it.
            gain = (link_weights[part] - node_penalty * totals[part]) * (labels[part] == labels[node])
            best, best_gain = part if gain > best_gain else best, max(gain, best_gain)
        for link in range(degree):
            link_weights[linked[link]] = 0
        if best != node:
            parts[node], is_singleton[best] = best, False
            totals[best] += strengths[node]
    return parts


@compile_kernel
def _aggregate_graph(graph: Adjacency, parts: np.ndarray, part_count: int) -> Adjacency:
    """Return the graph with one node per part."""
    indptr, indices, weights, strengths = graph
    offsets, part_strengths = np.zeros(part_count + 2, np.uint32), np.zeros(part_count)
    for node in range(len(parts)):
        offsets[parts[node] + 2] += 1
        part_strengths[parts[node]] += strengths[node]
    for part in range(part_count):
        offsets[part + 2] += offsets[part + 1]
    members = np.empty(len(parts), np.uint32)
    for node in range(len(parts)):
        members[offsets[parts[node] + 1]] = node
        offsets[parts[node] + 1] += 1

    capacity = min(len(indices), part_count**2) + 1
    part_indptr = np.zeros(part_count + 1, np.uint64)
    part_indices, part_weights = np.empty(capacity, np.uint32), np.empty(capacity, np.float32)
    link_weights, entry_count = np.zeros(part_count, np.float32), np.uint64(0)
    for part in range(part_count):
        link_weights[part] = 1  # keeps the diagonal out of the row
        for member in range(offsets[part], offsets[part + 1]):
            node = members[member]
            for entry in range(indptr[node], indptr[node + 1]):
                other = parts[indices[entry]]
                part_indices[entry_count] = other
                entry_count += np.uint64(link_weights[other] == 0)
                link_weights[other] += weights[entry]
        link_weights[part] = 0
        for entry in range(part_indptr[part], entry_count):
            part_weights[entry] = link_weights[part_indices[entry]]
            link_weights[part_indices[entry]] = 0
        part_indptr[part + 1] = entry_count
    return Adjacency(part_indptr, part_indices[:entry_count], part_weights[:entry_count], part_strengths)


@compile_kernel
def _shuffle_nodes(node_count: int, rng: np.random.Generator) -> np.ndarray:
    block_size = min(max(node_count // MIN_BLOCK_COUNT, 1), MAX_BLOCK_SIZE)
    starts = np.arange(0, node_count, block_size)
    order, length = np.empty(node_count, np.uint32), 0
    for remaining_count in range(len(starts), 0, -1):
        block = int(rng.random() * remaining_count)
        for node in range(starts[block], min(starts[block] + block_size, node_count)):
            order[length] = node
            length += 1
        starts[block] = starts[remaining_count - 1]
    return order


@compile_kernel
def _renumber_labels(labels: np.ndarray) -> int:
    """Renumber the labels in order of appearance, in place, and return their count."""
    numbers, label_count = np.full(len(labels), -1, np.int32), 0
    for node in range(len(labels)):
        if numbers[labels[node]] < 0:
            numbers[labels[node]] = label_count
            label_count += 1
        labels[node] = numbers[labels[node]]
    return label_count
