"""METEOR's 5.3 million paraphrases, indexed once per user and memory-mapped afterwards."""

import gzip
from array import array
from collections import defaultdict
from contextlib import suppress
from functools import cache
from itertools import count, islice

import numpy as np
from platformdirs import user_cache_path

from captionrl.data.official_files import official_file
from captionrl.errors import UserError
from captionrl.files import load_arrays, save_arrays
from captionrl.metrics.base import Tables
from captionrl.metrics.kernels import EMPTY, find_slot, kernel, table_size

INDEX_VERSION = 1
NO_WORDS = 0  # The root of the trie of phrases.


@cache
def paraphrase_index() -> Tables:
    """The arrays of the index.

    words:                   the table's words, as lines of UTF-8. A word's id is its line number.
    edges, phrases:          a hash table from a phrase and one more word to the longer phrase.
    target_starts, targets:  each phrase's paraphrases, in the file's order, which breaks ties in the search.
    """
    folder = user_cache_path("captionrl") / f"meteor-paraphrases-{INDEX_VERSION}"
    with suppress(UserError, OSError, ValueError, EOFError):  # Not there yet, or cut short by a clean-up.
        return load_arrays(folder, INDEX_VERSION)
    index = _build_index()
    with suppress(OSError):  # Without a writable cache every process builds its own.
        save_arrays(folder, index, INDEX_VERSION)
    return index


def _build_index() -> Tables:
    line_ids: dict[bytes, int] = defaultdict(count().__next__)
    sides = array("i"), array("i")
    with gzip.open(official_file("meteor/data/paraphrase-en.gz")) as file:
        lines: list[bytes] = []
        # An entry is three lines: a probability, which METEOR ignores, a phrase, and its paraphrase.
        while block := file.read(1 << 22) + file.readline():
            lines += block.splitlines()
            whole = len(lines) - len(lines) % 3
            for offset, side in enumerate(sides, 1):
                side.extend(map(line_ids.__getitem__, islice(lines, offset, whole, 3)))
            del lines[:whole]

    word_ids: dict[bytes, int] = defaultdict(count().__next__)
    trie: dict[int, int] = defaultdict(count(NO_WORDS + 1).__next__)
    phrase_of_line = np.empty(len(line_ids), np.int32)
    for number, line in enumerate(line_ids):
        phrase = NO_WORDS
        for word in line.split():
            phrase = trie[phrase << 32 | word_ids[word]]
        phrase_of_line[number] = phrase

    sources, targets = (phrase_of_line[np.asarray(side)] for side in sides)
    edges, phrases = _hash_table(np.fromiter(trie, np.int64))
    return {
        "words": np.frombuffer(b"\n".join(word_ids), np.uint8),
        "edges": edges,
        "phrases": phrases,
        "target_starts": np.cumsum(np.bincount(sources + 1, minlength=len(trie) + 2), dtype=np.int32),
        "targets": targets[np.argsort(sources, kind="stable")],
    }


@kernel
def _hash_table(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    edges = np.full(table_size(len(keys)), EMPTY, np.int64)
    phrases = np.full(len(edges), EMPTY, np.int32)
    for number, key in enumerate(keys):
        slot = find_slot(edges, key)
        edges[slot], phrases[slot] = key, NO_WORDS + 1 + number
    return edges, phrases
