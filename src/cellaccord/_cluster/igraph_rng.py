"""The random numbers that scanpy passes to igraph, generated without a Python call for each."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import chain, islice, tee
from operator import itemgetter
from types import SimpleNamespace

import igraph
import numpy as np

CHUNK_SIZE = 8192
# Every run has the same seed. This many chunks of its stream, enough for about 10,000 cells, are cached.
CACHED_CHUNK_COUNT = 10

# igraph has one generator per process.
_generator_lock = threading.Lock()


@contextmanager
def seed_igraph(seed: int, seeding: str) -> Iterator[None]:
    """Seed igraph's process-wide generator, and restore its default on exit."""
    uncached_chunks = islice(_generate_chunks(seed, seeding), CACHED_CHUNK_COUNT, None)
    draws = chain(tee(_get_cached_draws(seed, seeding))[1], chain.from_iterable(uncached_chunks))
    # igraph asks for 32 bits or for a float. Either takes one 64-bit word, so both read the same stream.
    # `next` takes the requested number of bits as its default, and so ignores it.
    generator = SimpleNamespace(
        getrandbits=partial(next, map(itemgetter(0), draws)),
        random=partial(next, map(itemgetter(1), draws)),
        randint=_reject_draw,
        gauss=_reject_draw,
    )
    with _generator_lock:
        igraph.set_random_number_generator(generator)
        try:
            yield
        finally:
            igraph.set_random_number_generator(random)


@lru_cache(maxsize=1)
def _get_cached_draws(seed: int, seeding: str) -> Iterator[tuple[int, float]]:
    """Return an iterator that is never advanced. Its copies share the draws, which are generated on demand."""
    return tee(chain.from_iterable(islice(_generate_chunks(seed, seeding), CACHED_CHUNK_COUNT)))[0]


def _generate_chunks(seed: int, seeding: str) -> Iterator[Iterator[tuple[int, float]]]:
    pcg64, random_state = np.random.PCG64(seed), np.random.RandomState(seed % 2**32)
    while True:
        if seeding == "rng":
            words = pcg64.random_raw(CHUNK_SIZE)
            bits, mantissas = words, words >> 11
        else:
            # The values that RandomState's tomaxint and random derive from two 32-bit words. tomaxint itself is slow.
            high, low = random_state.randint(2**32, size=(CHUNK_SIZE, 2), dtype=np.uint32).astype(np.uint64).T
            bits, mantissas = (high << 32 | low) >> 1, high >> 5 << 26 | low >> 6
        yield zip((bits & 0xFFFFFFFF).tolist(), (mantissas / 2**53).tolist(), strict=True)


def _reject_draw(*_: object) -> float:
    raise RuntimeError(f"igraph {igraph.__version__} draws random numbers in a way that cellaccord cannot replay.")
