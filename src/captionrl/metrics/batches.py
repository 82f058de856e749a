"""Rows of candidates beside their references, grouped by image so that work on the references is done once."""

from collections import namedtuple

import numpy as np

from captionrl.data.references import References
from captionrl.data.vocabulary import EOS
from captionrl.metrics.base import Tables
from captionrl.metrics.kernels import kernel

# Group g is rows[group_starts[g]:group_starts[g + 1]], all of one image.
Batch = namedtuple("Batch", "tokens lengths images rows group_starts reference_tokens caption_starts image_starts")


def reference_tables(references: References, count_eos: bool) -> Tables:
    """The references as `make_batch` reads them: with EOS as each caption's last word, if it counts."""
    tokens, starts = references.tokens, references.caption_starts
    if count_eos:
        tokens, starts = np.insert(tokens, starts[1:], EOS), starts + np.arange(len(starts))
    return {
        "tokens": tokens,
        "caption_starts": starts,
        "image_starts": references.image_starts,
        "count_eos": np.array([count_eos]),
    }


def make_batch(tables: Tables, tokens: np.ndarray, images: np.ndarray) -> Batch:
    lengths = row_lengths(tokens, bool(tables["count_eos"][0]))
    rows = np.argsort(images, kind="stable")
    group_starts = np.flatnonzero(np.diff(images[rows], prepend=-1, append=-2))
    references = tables["tokens"], tables["caption_starts"], tables["image_starts"]
    return Batch(tokens, lengths, images, rows, group_starts, *references)


@kernel
def row_lengths(tokens: np.ndarray, count_eos: bool) -> np.ndarray:
    lengths = np.full(len(tokens), tokens.shape[1], np.int64)
    for row in range(len(tokens)):
        for position in range(tokens.shape[1]):
            if tokens[row, position] == EOS:
                lengths[row] = position + count_eos
                break
    return lengths


@kernel
def gather_group(batch: Batch, group: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int, int]:
    """Lay one image's references, then its candidates, end to end.

    Returns the tokens, each caption's start in them, the candidates' rows, the number of the image's first
    reference, and how many it has.
    """
    rows = batch.rows[batch.group_starts[group] : batch.group_starts[group + 1]]
    image = batch.images[rows[0]]
    first = batch.image_starts[image]
    references = batch.image_starts[image + 1] - first
    begin, end = batch.caption_starts[first], batch.caption_starts[first + references]
    starts = np.empty(references + len(rows) + 1, np.int64)
    tokens = np.empty(end - begin + len(rows) * batch.tokens.shape[1], np.int32)
    for reference in range(references + 1):
        starts[reference] = batch.caption_starts[first + reference] - begin
    filled = end - begin
    for position in range(filled):
        tokens[position] = batch.reference_tokens[begin + position]
    for index, row in enumerate(rows):
        for position in range(batch.lengths[row]):
            tokens[filled] = batch.tokens[row, position]
            filled += 1
        starts[references + index + 1] = filled
    return tokens[:filled], starts, rows, first, references
