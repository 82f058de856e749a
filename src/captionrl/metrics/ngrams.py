"""Counts n-grams exactly, for BLEU, ROUGE-N and CIDEr.

An image's references and candidates are counted together, when they are scored. That takes about a microsecond
a caption, stays within the processor's cache, and leaves almost nothing to store.
"""

from collections import namedtuple

import numpy as np

from captionrl.data.references import References
from captionrl.metrics.base import Metric, Tables
from captionrl.metrics.kernels import (
    EMPTY,
    first_slot,
    group_by_image,
    kernel,
    pack,
    reference_tables,
    row_lengths,
    table_size,
)

ORDERS = 4
ROOT = 0  # The n-gram of no words.

# Candidates beside the prepared references. Group g is rows[group_starts[g]:group_starts[g + 1]], of one image.
Batch = namedtuple("Batch", "tokens lengths images rows group_starts reference_tokens caption_starts image_starts")

# N-grams are numbered so that prefixes come first; keys[i] packs n-gram i's prefix and last word. The distinct
# n-grams of n + 1 words in caption c, and their counts, lie from starts[c * ORDERS + n] to the next start.
Counts = namedtuple("Counts", "keys ngrams counts starts lengths")


class NgramMetric(Metric):
    """A metric that compares words as they are spelled and, as a reward, counts EOS as a word."""

    @classmethod
    def prepare(cls, references: References, as_reward: bool) -> Tables:
        return reference_tables(references, count_eos=as_reward)

    def batch(self, tokens: np.ndarray, images: np.ndarray) -> Batch:
        tables = self.tables
        lengths = row_lengths(tokens, bool(tables["count_eos"][0]))
        references = tables["tokens"], tables["caption_starts"], tables["image_starts"]
        return Batch(tokens, lengths, images, *group_by_image(images), *references)


@kernel
def count_ngrams(tokens: np.ndarray, lengths: np.ndarray) -> Counts:
    """Count the n-grams of captions that lie end to end in `tokens`."""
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
    known, entries, begin = 1, 0, 0
    for caption in range(len(lengths)):
        for order in range(ORDERS):
            first_entry = starts[caption * ORDERS + order] = entries
            for position in range(begin, begin + lengths[caption] - order):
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
        begin += lengths[caption]
    starts[-1] = entries
    return Counts(keys[:known], ngrams, counts, starts, lengths)


@kernel
def count_group(batch: Batch, group: int) -> tuple[Counts, np.ndarray, int, int]:
    """Count one image's references, then its candidates.

    Returns the counts, the candidates' rows, the number of the image's first reference, and how many it has.
    """
    rows = batch.rows[batch.group_starts[group] : batch.group_starts[group + 1]]
    image = batch.images[rows[0]]
    first = batch.image_starts[image]
    references = batch.image_starts[image + 1] - first
    begin, end = batch.caption_starts[first], batch.caption_starts[first + references]
    lengths = np.empty(references + len(rows), np.int64)
    tokens = np.empty(end - begin + len(rows) * batch.tokens.shape[1], np.int32)
    for reference in range(references):
        lengths[reference] = batch.caption_starts[first + reference + 1] - batch.caption_starts[first + reference]
    filled = end - begin
    for position in range(filled):
        tokens[position] = batch.reference_tokens[begin + position]
    for index, row in enumerate(rows):
        lengths[references + index] = batch.lengths[row]
        for position in range(batch.lengths[row]):
            tokens[filled] = batch.tokens[row, position]
            filled += 1
    return count_ngrams(tokens[:filled], lengths), rows, first, references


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
