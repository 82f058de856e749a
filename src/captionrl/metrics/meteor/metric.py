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
    find_relations,
    find_spans,
    list_matches,
)
from captionrl.metrics.meteor.search import align

ALPHA, BETA, GAMMA = 0.85, 0.2, 0.6
# Weights are whole numbers, in fifths and in quarters, so that sums are exact and equal alignments tie.
STAGE_WEIGHTS, FULL_WEIGHT = (5, 3, 4, 3), 5
CONTENT_WEIGHT, FUNCTION_WEIGHT = 3, 1
COLUMNS = 6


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
    ours, our_total, theirs, their_total = statistics[0], statistics[1], statistics[2], statistics[3]
    chunks, words = statistics[4], statistics[5]
    if not words:
        return 0.0
    mean = 1 / ((1 - ALPHA) * our_total / ours + ALPHA * their_total / theirs)
    return mean * (1 - GAMMA * (2 * chunks / words) ** BETA)


@kernel
def _scores(statistics: np.ndarray) -> np.ndarray:
    return np.array([_score(row) for row in statistics])


@kernel
def _statistics(batch: Batch, lexicon: Lexicon) -> np.ndarray:
    statistics = np.empty((len(batch.tokens), COLUMNS))
    trial = np.empty(COLUMNS)
    matches = np.empty((1024, 5), np.int32)
    for group in range(len(batch.group_starts) - 1):
        words, word_starts, rows, _, references = gather_group(batch, group)
        terms, starts = to_terms(words, word_starts, lexicon.kinds, lexicon.term_starts, lexicon.terms)
        spans = find_spans(terms, starts, references, lexicon)
        numbers, relations = find_relations(terms, starts[references], lexicon)
        weights = np.empty(len(terms), np.int64)
        for at, term in enumerate(terms):
            weights[at] = FUNCTION_WEIGHT if lexicon.is_function[term] else CONTENT_WEIGHT
        stage_weights, ceilings = np.empty_like(weights), np.empty(references)

        for index, row in enumerate(rows):
            candidate = references + index
            # The search is most of the cost. No alignment beats all matches at once in one chunk, so references are
            # searched in the order of that ceiling, until it falls below the best score.
            for reference in range(references):
                count = list_matches(starts, reference, candidate, numbers, relations, spans, matches)
                if count > len(matches):
                    matches = np.empty((2 * count, 5), np.int32)
                    list_matches(starts, reference, candidate, numbers, relations, spans, matches)
                _tally(matches[:count], 1, starts, reference, candidate, weights, stage_weights, trial)
                ceilings[reference] = _score(trial)
            best, best_reference = 0.0, references
            for _ in range(references):
                reference = int(np.argmax(ceilings))
                if ceilings[reference] < best:
                    break
                ceilings[reference] = -1
                count = list_matches(starts, reference, candidate, numbers, relations, spans, matches)
                reference_length = starts[reference + 1] - starts[reference]
                chosen, chunks = align(matches[:count], reference_length, starts[candidate + 1] - starts[candidate])
                _tally(chosen, chunks, starts, reference, candidate, weights, stage_weights, trial)
                score = _score(trial)
                if score > best or (score == best and reference < best_reference):
                    best, best_reference = score, reference
                    for column in range(COLUMNS):
                        statistics[row, column] = trial[column]
    return statistics


@kernel
def _tally(
    matches: np.ndarray,
    chunks: int,
    starts: np.ndarray,
    reference: int,
    candidate: int,
    weights: np.ndarray,
    stage_weights: np.ndarray,
    statistics: np.ndarray,
) -> None:
    """Write the statistics of `matches`. A word in several gets the best stage's weight; `stage_weights` is scratch."""
    matched = unmatched = 0
    for side in range(2):
        caption, column = (reference, REFERENCE_AT) if side else (candidate, CANDIDATE_AT)
        begin, end = starts[caption], starts[caption + 1]
        for at in range(begin, end):
            stage_weights[at] = 0
        for match in range(len(matches)):
            first = begin + matches[match, column]
            for at in range(first, first + matches[match, REFERENCE_WORDS if side else CANDIDATE_WORDS]):
                stage_weights[at] = max(stage_weights[at], STAGE_WEIGHTS[matches[match, STAGE]])
        earned = whole = 0
        for at in range(begin, end):
            earned += stage_weights[at] * weights[at]
            whole += FULL_WEIGHT * weights[at]
            matched += stage_weights[at] > 0
            unmatched += stage_weights[at] == 0
        statistics[2 * side], statistics[2 * side + 1] = earned, whole
    # A complete match in one chunk has no penalty, and adds none to the corpus's.
    statistics[4], statistics[5] = (0 if chunks == 1 and not unmatched else chunks), matched
