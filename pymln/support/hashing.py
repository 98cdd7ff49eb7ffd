"""The shared parts of the kernels' hash tables, which use open addressing with linear probing.

A table's length is a power of two, and its `mask` is that length less one. Keys are mixed by multiplying with
2**64 over the golden ratio (Fibonacci hashing). Each kernel has its own probing loop, to compare its own keys.
"""

from __future__ import annotations

import numpy as np

from pymln.support.jit import as_int, helper

EMPTY_DIGEST = np.uint64(0)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_HALF_WORD = np.uint64(32)


def table_size(keys: int, slots_per_key: float) -> int:
    """The least power of two above `keys * slots_per_key`. With a slot or more per key, one always stays free."""
    return 1 << int(keys * slots_per_key).bit_length()


@helper
def mix(digest: np.uint64, word: int) -> np.uint64:
    """The digest of a key with one more word. Start from EMPTY_DIGEST."""
    product = (digest ^ np.uint64(word)) * _GOLDEN
    return product ^ (product >> _HALF_WORD)  # a product's low bits depend only on the key's low bits


@helper
def slot_of_digest(digest: np.uint64, mask: int) -> int:
    """Where probing starts for a key of several words."""
    return as_int(digest >> np.uint64(1)) & mask


@helper
def slot_of_key(key: int, mask: int) -> int:
    """Where probing starts for a key that is one integer."""
    return slot_of_digest(mix(EMPTY_DIGEST, key), mask)


@helper
def next_slot(slot: int, mask: int) -> int:
    return (slot + 1) & mask
