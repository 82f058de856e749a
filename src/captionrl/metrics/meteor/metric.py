"""The METEOR score of each candidate's best alignment with one of its references."""

import numpy as np

from captionrl.data.references import References
from captionrl.metrics.base import Metric, Tables
from captionrl.metrics.batches import Batch, gather_group, make_batch, reference_tables
from captionrl.metrics.kernels import kernel
from captionrl.metrics.meteor.lexicon import Lexicon, build_lexicon, to_terms
from captionrl.metrics.meteor.matching import (
    CANDIDATE_AT,
    CANDIDATE_WORDS,
    REFERENCE_AT,
    REFERENCE_WORDS,
    STAGE,
    find_spans,
    list_matches,
)
from captionrl.metrics.meteor.search import align

ALPHA, BETA, GAMMA = 0.85, 0.2, 0.6
# Weights are whole numbers, in fifths and in quarters, so that sums are exact and equal alignments tie.
STAGE_WEIGHTS, FULL_WEIGHT = (5, 3, 4, 3), 5
CONTENT_WEIGHT, FUNCTION_WEIGHT = 3, 1


class Meteor(Metric):
    """Statistics: the candidate's matched and whole weight, the reference's, chunks, and matched words of both."""

    keys = ("METEOR",)

    @classmethod
    def prepare(cls, references: References, as_reward: bool) -> Tables:
        return reference_tables(references, count_eos=False) | build_lexicon(references.words)._asdict()

    def statistics(self, tokens: np.ndarray, images: np.ndarray) -> np.ndarray:
        lexicon = Lexicon(*(self.tables[name] for name in Lexicon._fields))
        return _statistics(make_batch(self.tables, tokens, images), lexicon)

    @classmethod
    def scores(cls, statistics: np.ndarray) -> dict[str, np.ndarray]:
        return {"METEOR": _scores(np.ascontiguousarray(statistics, np.float64))}


@kernel
def _score(statistics: np.ndarray) -> float:
    ours, our_total, theirs, their_total, chunks, words = statistics
    if not words:
        return 0.0
    mean = 1 / ((1 - ALPHA) * our_total / ours + ALPHA * their_total / theirs)
    return mean * (1 - GAMMA * (2 * chunks / words) ** BETA)


@kernel
def _scores(statistics: np.ndarray) -> np.ndarray:
    return np.array([_score(row) for row in statistics])


@kernel
def _statistics(batch: Batch, lexicon: Lexicon) -> np.ndarray:
    statistics = np.empty((len(batch.tokens), 6))
    trial = np.empty(6)
    matches = np.empty((256, 5), np.int32)
    for group in range(len(batch.group_starts) - 1):
        words, word_starts, rows, _, references = gather_group(batch, group)
        terms, starts = to_terms(words, word_starts, lexicon.kinds, lexicon.term_starts, lexicon.terms)
        spans = find_spans(terms, starts, references, lexicon)
        weight_before = np.zeros(len(terms) + 1, np.int64)
        for at, term in enumerate(terms):
            weight_before[at + 1] = weight_before[at] + (
                FUNCTION_WEIGHT if lexicon.is_function[term] else CONTENT_WEIGHT
            )

        for index, row in enumerate(rows):
            candidate = references + index
            begin, end = starts[candidate], starts[candidate + 1]
            our_total = FULL_WEIGHT * (weight_before[end] - weight_before[begin])
            best = -1.0
            for reference in range(references):
                their_begin, their_end = starts[reference], starts[reference + 1]
                their_total = FULL_WEIGHT * (weight_before[their_end] - weight_before[their_begin])
                count = list_matches(terms, starts, reference, candidate, lexicon, spans, matches)
                if count > len(matches):
                    matches = np.empty((2 * count, 5), np.int32)
                    list_matches(terms, starts, reference, candidate, lexicon, spans, matches)
                chosen, chunks = align(matches[:count], their_end - their_begin, end - begin)
                ours = theirs = matched = 0
                for match in chosen:
                    weight = STAGE_WEIGHTS[matches[match, STAGE]]
                    at, length = begin + matches[match, CANDIDATE_AT], matches[match, CANDIDATE_WORDS]
                    ours += weight * (weight_before[at + length] - weight_before[at])
                    at, their_length = their_begin + matches[match, REFERENCE_AT], matches[match, REFERENCE_WORDS]
                    theirs += weight * (weight_before[at + their_length] - weight_before[at])
                    matched += length + their_length
                if chunks == 1 and matched == end - begin + their_end - their_begin:
                    chunks = 0  # A complete match has no penalty, and adds none to the corpus's.
                for column, value in enumerate((ours, our_total, theirs, their_total, chunks, matched)):
                    trial[column] = value
                score = _score(trial)
                if score > best:
                    best = score
                    for column in range(6):
                        statistics[row, column] = trial[column]
    return statistics
