"""CIDEr-D (Vedantam et al., 2015), which pycocoevalcap and published tables call CIDEr."""

import numpy as np

from captionrl.data.references import References
from captionrl.metrics.base import Tables
from captionrl.metrics.batches import Batch, make_batch, reference_tables
from captionrl.metrics.kernels import EMPTY, find_slot, kernel, pack, table_size
from captionrl.metrics.ngrams import (
    ORDERS,
    ROOT,
    Counts,
    NgramMetric,
    count_group,
    count_ngrams,
    reference_counts,
)

SIGMA = 6.0  # Of the Gaussian penalty on the difference in length.
SCALE = 10.0


class Cider(NgramMetric):
    """Statistics: the score, and 1."""

    keys = ("CIDEr",)

    @classmethod
    def prepare(cls, references: References, as_reward: bool, corpus: References | None = None) -> Tables:
        """Document frequencies come from `corpus`, which has the same word ids, or else from the references."""
        tables = reference_tables(references, as_reward)
        source = tables if corpus is None else reference_tables(corpus, as_reward)
        found = count_ngrams(source["tokens"], source["caption_starts"])
        edges, weights = _weight_trie(found, source["image_starts"])
        if corpus is not None:
            found = count_ngrams(tables["tokens"], tables["caption_starts"])
        inverse_norms = _inverse_norms(found, _look_up(found, 0, edges, weights), 0)
        return {**tables, "edges": edges, "weights": weights, "inverse_norms": inverse_norms}

    def statistics(self, tokens: np.ndarray, images: np.ndarray) -> np.ndarray:
        tables = self.tables
        return _statistics(
            make_batch(self.tables, tokens, images), tables["edges"], tables["weights"], tables["inverse_norms"]
        )

    @classmethod
    def scores(cls, statistics: np.ndarray) -> dict[str, np.ndarray]:
        return {"CIDEr": statistics[:, 0] / statistics[:, 1]}


@kernel
def _weight_trie(found: Counts, image_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A hash table of trie edges, in which a node is named by its slot + 1, and each node's squared idf.

    An n-gram of one image weighs the same as an unseen one, so it needs no node. ROOT holds that weight.
    """
    images = len(image_starts) - 1
    frequency = np.zeros(len(found.keys), np.int32)
    last_image = np.full(len(found.keys), EMPTY, np.int32)
    stored = 0
    for image in range(images):
        for entry in range(found.starts[image_starts[image] * ORDERS], found.starts[image_starts[image + 1] * ORDERS]):
            ngram = found.ngrams[entry]
            if last_image[ngram] != image:
                last_image[ngram] = image
                frequency[ngram] += 1
                stored += frequency[ngram] == 2
    edges = np.full(table_size(stored), EMPTY, np.int64)
    weights = np.full(len(edges) + 1, np.log(images) ** 2)
    nodes = np.zeros(len(found.keys), np.int32)
    for ngram in range(1, len(found.keys)):
        if frequency[ngram] > 1:
            key = pack(nodes[found.keys[ngram] >> 32], found.keys[ngram] & 0xFFFFFFFF)
            slot = find_slot(edges, key)
            edges[slot], nodes[ngram] = key, slot + 1
            weights[slot + 1] = (np.log(images) - np.log(np.float64(frequency[ngram]))) ** 2
    return edges, weights


@kernel
def _look_up(found: Counts, first: int, edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The squared idf of each n-gram in the captions from `first` on."""
    nodes = np.full(len(found.keys), EMPTY, np.int32)
    squares = np.empty(len(found.keys))
    for entry in range(found.starts[first * ORDERS], found.starts[-1]):
        ngram = found.ngrams[entry]
        if nodes[ngram] == EMPTY:
            prefix = found.keys[ngram] >> 32
            node = ROOT
            if prefix == ROOT or nodes[prefix] != ROOT:  # An n-gram is no more frequent than its prefix.
                slot = find_slot(edges, pack(max(nodes[prefix], ROOT), found.keys[ngram] & 0xFFFFFFFF))
                node = ROOT if edges[slot] == EMPTY else slot + 1
            nodes[ngram] = node
    # A second loop, so that the processor can wait for many reads of the large table at once.
    for ngram in range(len(nodes)):
        squares[ngram] = weights[max(nodes[ngram], ROOT)]
    return squares


@kernel
def _inverse_norms(found: Counts, squares: np.ndarray, first: int) -> np.ndarray:
    """[captions from `first` on, ORDERS]: 1 / the length of each tf-idf vector, or 0 where that is 0."""
    inverse = np.zeros((len(found.lengths) - first, ORDERS))
    for caption in range(len(inverse)):
        for order in range(ORDERS):
            part = (first + caption) * ORDERS + order
            total = 0.0
            for entry in range(found.starts[part], found.starts[part + 1]):
                total += found.counts[entry] ** 2 * squares[found.ngrams[entry]]
            if total > 0:
                inverse[caption, order] = 1 / np.sqrt(total)
    return inverse


@kernel
def _statistics(batch: Batch, edges: np.ndarray, weights: np.ndarray, inverse_norms: np.ndarray) -> np.ndarray:
    statistics = np.ones((len(batch.tokens), 2))
    for group in range(len(batch.group_starts) - 1):
        found, rows, first, references = count_group(batch, group)
        held = reference_counts(found, references)
        squares = _look_up(found, references, edges, weights)
        candidate_inverse_norms = _inverse_norms(found, squares, references)
        cosines = np.empty(references)  # Summed over the orders.
        for index, row in enumerate(rows):
            caption = references + index
            cosines[:] = 0
            for order in range(ORDERS):
                for entry in range(found.starts[caption * ORDERS + order], found.starts[caption * ORDERS + order + 1]):
                    ngram = found.ngrams[entry]
                    if ngram < len(held):
                        weight = squares[ngram] * candidate_inverse_norms[index, order]
                        for reference in range(references):
                            clipped = min(found.counts[entry], held[ngram, reference]) * held[ngram, reference]
                            cosines[reference] += clipped * weight * inverse_norms[first + reference, order]
            total = 0.0
            for reference in range(references):
                # pycocoevalcap measures length in bigrams.
                gap = max(found.lengths[caption] - 1, 0) - max(found.lengths[reference] - 1, 0)
                total += cosines[reference] * np.exp(-(gap**2) / (2 * SIGMA**2))
            statistics[row, 0] = SCALE * total / (ORDERS * references)
    return statistics
