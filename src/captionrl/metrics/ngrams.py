"""Counts n-grams exactly, for BLEU, ROUGE-N and CIDEr.

An image's references and candidates are counted together, when they are scored. That takes about a microsecond
a caption, stays within the processor's cache, and leaves almost nothing to store.
"""

from collections import namedtuple

import numpy as np

from captionrl.data.references import References
from captionrl.metrics.base import Metric, Tables
from captionrl.metrics.batches import Batch, gather_group, reference_tables
from captionrl.metrics.kernels import EMPTY, first_slot, kernel, pack, table_size

ORDERS = 4
ROOT = 0  # The n-gram of no words.

# N-grams are numbered so that prefixes come first; keys[i] packs n-gram i's prefix and last word. The distinct
# n-grams of n + 1 words in caption c, and their counts, lie from starts[c * ORDERS + n] to the next start.
Counts = namedtuple("Counts", "keys ngrams counts starts lengths")


class NgramMetric(Metric):
    """A metric that compares words as they are spelled and, as a reward, counts EOS as a word."""

    @classmethod
    def prepare(cls, references: References, as_reward: bool) -> Tables:
        return reference_tables(references, count_eos=as_reward)


@kernel
def count_ngrams(tokens: np.ndarray, caption_starts: np.ndarray) -> Counts:
    """Count the n-grams of captions that lie end to end in `tokens`."""
    lengths = caption_starts[1:] - caption_starts[:-1]
    most = ORDERS * len(tokens) + 1
    size = table_size(most)
    table = np.zeros(size, np.int32)  # N-gram numbers. ROOT is never stored, so it marks a free slot.
    keys = np.empty(most, np.int64)
    entry_of = np.empty(most, np.int32)  # Each n-gram's latest place in `ngrams`.
    ngrams = np.empty(most, np.int32)
    counts = np.empty(most, np.int32)
    starts = np.empty(len(lengths) * ORDERS + 1, np.int64)
    prefixes = np.empty(len(tokens), np.int32)  # The longest n-gram so far that begins at each position.
    prefixes[:] = ROOT
    keys[ROOT] = EMPTY
    known, entries = 1, 0
    for caption in range(len(lengths)):
        for order in range(ORDERS):
            first_entry = starts[caption * ORDERS + order] = entries
            for position in range(caption_starts[caption], caption_starts[caption + 1] - order):
                key = pack(prefixes[position], tokens[position + order])
                slot = first_slot(key, size)
                while table[slot] != ROOT and keys[table[slot]] != key:
                    slot = (slot + 1) & (size - 1)
                if table[slot] == ROOT:
                    table[slot], keys[known], entry_of[known] = known, key, EMPTY
                    known += 1
                ngram = prefixes[position] = table[slot]
                if entry_of[ngram] >= first_entry:
                    counts[entry_of[ngram]] += 1
                else:
                    entry_of[ngram], ngrams[entries], counts[entries] = entries, ngram, 1
                    entries += 1
    starts[-1] = entries
    return Counts(keys[:known], ngrams, counts, starts, lengths)


@kernel
def count_group(batch: Batch, group: int) -> tuple[Counts, np.ndarray, int, int]:
    """As `gather_group`, with the captions' counts in place of their tokens and starts."""
    tokens, starts, rows, first, references = gather_group(batch, group)
    return count_ngrams(tokens, starts), rows, first, references


@kernel
def reference_counts(found: Counts, references: int) -> np.ndarray:
    """[n-grams that the references use, references]: how often each occurs in each. Later n-grams occur in none."""
    used = 0
    for entry in range(found.starts[references * ORDERS]):
        used = max(used, found.ngrams[entry] + 1)
    held = np.zeros((used, references), np.int32)
    for reference in range(references):
        for entry in range(found.starts[reference * ORDERS], found.starts[(reference + 1) * ORDERS]):
            held[found.ngrams[entry], reference] = found.counts[entry]
    return held
