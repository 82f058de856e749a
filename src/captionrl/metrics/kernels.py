"""What the compiled metrics share: the compiler's settings, and open-addressed hash tables."""

import numba
import numpy as np

# numba's cache watches one file at a time. After editing a kernel that other files call, delete their *.nbi files.
kernel = numba.njit(cache=True, nogil=True, error_model="numpy")

EMPTY = -1  # A free slot of a hash table, or a failed search.


@kernel
def table_size(entries: int) -> int:
    """A power of two that leaves an open-addressed table at least half empty."""
    size = 2
    while size < 2 * entries:
        size *= 2
    return size


@kernel
def first_slot(key: int, size: int) -> int:
    """Where linear probing starts, by Fibonacci hashing."""
    return ((key * -0x61C8864680B583EB) >> 32) & (size - 1)


@kernel
def pack(node: int, word: int) -> int:
    """The key of the trie edge that extends a word sequence by one word."""
    return (np.int64(node) << 32) | word  # type: ignore[return-value]


@kernel
def find_slot(keys: np.ndarray, key: int) -> int:
    """The slot of `keys` that holds `key`, or else the free one where it belongs."""
    slot = first_slot(key, len(keys))
    while keys[slot] != key and keys[slot] != EMPTY:
        slot = (slot + 1) & (len(keys) - 1)
    return slot
