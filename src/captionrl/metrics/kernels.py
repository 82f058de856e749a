"""What the compiled metrics share: the compiler's settings, hashing, and rows of token ids."""

import numba
import numpy as np

from captionrl.data.references import References
from captionrl.data.vocabulary import EOS
from captionrl.metrics.base import Tables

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


@kernel
def row_lengths(tokens: np.ndarray, count_eos: bool) -> np.ndarray:
    lengths = np.full(len(tokens), tokens.shape[1], np.int64)
    for row in range(len(tokens)):
        for position in range(tokens.shape[1]):
            if tokens[row, position] == EOS:
                lengths[row] = position + count_eos
                break
    return lengths


def group_by_image(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers sorted by image, and where each image's rows start in them: [rows], [groups + 1]."""
    rows = np.argsort(images, kind="stable")
    return rows, np.flatnonzero(np.diff(images[rows], prepend=-1, append=-2))[: len(rows) + 1]


def reference_tables(references: References, count_eos: bool) -> Tables:
    """The references as the n-gram metrics read them: with EOS as each caption's last word, if it counts."""
    tokens, starts = references.tokens, references.caption_starts
    if count_eos:
        tokens, starts = np.insert(tokens, starts[1:], EOS), starts + np.arange(len(starts))
    return {
        "tokens": tokens,
        "caption_starts": starts,
        "image_starts": references.image_starts,
        "count_eos": np.array([count_eos]),
    }
