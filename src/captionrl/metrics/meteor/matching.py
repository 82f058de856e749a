"""Lists the ways in which the words of a candidate could match those of a reference."""

from collections import namedtuple

import numpy as np

from captionrl.metrics.kernels import EMPTY, find_slot, kernel, pack, table_size
from captionrl.metrics.meteor.lexicon import Lexicon
from captionrl.metrics.meteor.paraphrases import NO_WORDS

EXACT, STEM, SYNONYM, PARAPHRASE = range(4)
STAGE, REFERENCE_AT, REFERENCE_WORDS, CANDIDATE_AT, CANDIDATE_WORDS = range(5)  # The columns of a match.
AT, WORDS, PHRASE = range(3)  # The columns of a span.
LONGEST_PHRASE = 7

# The spans of each caption of one image that have or are a paraphrase, by start and then length. Phrases are numbered
# within the image, and each one's targets are those of its paraphrases that occur on the other side.
Spans = namedtuple("Spans", "spans starts targets target_starts")


@kernel
def find_spans(terms: np.ndarray, starts: np.ndarray, references: int, lexicon: Lexicon) -> Spans:
    """Search the index once for an image, whose captions are `references` references and then the candidates."""
    captions = len(starts) - 1
    spans = np.empty((len(terms) * LONGEST_PHRASE, 3), np.int32)
    span_starts = np.zeros(captions + 1, np.int64)
    found = 0
    for caption in range(captions):
        for begin in range(starts[caption], starts[caption + 1]):
            phrase = NO_WORDS
            for end in range(begin, starts[caption + 1]):
                word = lexicon.table_words[terms[end]]
                phrase = EMPTY if word == EMPTY else lexicon.phrases[find_slot(lexicon.edges, pack(phrase, word))]
                if phrase == EMPTY:
                    break
                spans[found, AT], spans[found, WORDS] = begin - starts[caption], end - begin + 1
                spans[found, PHRASE] = phrase
                found += 1
        span_starts[caption + 1] = found

    seen = np.full(table_size(4 * found), EMPTY, np.int64)  # Sparse, since nearly every search below fails.
    numbers = np.empty(len(seen), np.int32)
    phrases = np.empty(found, np.int32)
    sides = np.zeros(found, np.int8)  # Bit 0: in a reference. Bit 1: in a candidate.
    distinct = most_targets = 0
    for span in range(found):
        phrase = spans[span, PHRASE]
        slot = find_slot(seen, phrase)
        if seen[slot] == EMPTY:
            seen[slot], numbers[slot], phrases[distinct] = phrase, distinct, phrase
            most_targets += lexicon.target_starts[phrase + 1] - lexicon.target_starts[phrase]
            distinct += 1
        spans[span, PHRASE] = numbers[slot]
        sides[numbers[slot]] |= 1 if span < span_starts[references] else 2

    targets = np.empty(most_targets, np.int32)
    target_starts = np.zeros(distinct + 1, np.int64)
    useful = np.zeros(distinct, np.bool_)
    kept = 0
    for source in range(distinct):
        for at in range(lexicon.target_starts[phrases[source]], lexicon.target_starts[phrases[source] + 1]):
            slot = find_slot(seen, lexicon.targets[at])
            if seen[slot] != EMPTY and sides[source] | sides[numbers[slot]] == 3:
                targets[kept] = numbers[slot]
                useful[source] = useful[numbers[slot]] = True
                kept += 1
        target_starts[source + 1] = kept

    kept = begin = 0
    for caption in range(captions):
        for span in range(begin, span_starts[caption + 1]):
            if useful[spans[span, PHRASE]]:
                for column in range(3):
                    spans[kept, column] = spans[span, column]
                kept += 1
        begin, span_starts[caption + 1] = span_starts[caption + 1], kept
    return Spans(spans, span_starts, targets, target_starts)


@kernel
def list_matches(
    terms: np.ndarray,
    starts: np.ndarray,
    reference: int,
    candidate: int,
    lexicon: Lexicon,
    found: Spans,
    matches: np.ndarray,
) -> int:
    """Fill `matches`, as far as it has room, and return how many there are.

    Order matters to the search: among matches at one reference word, earlier stages come first. A pair of words
    that matches at several stages is listed once for each.
    """
    reference_begin, reference_length = starts[reference], starts[reference + 1] - starts[reference]
    candidate_begin, candidate_length = starts[candidate], starts[candidate + 1] - starts[candidate]
    identical = reference_length == candidate_length
    for at in range(min(reference_length, candidate_length)):
        identical &= terms[reference_begin + at] == terms[candidate_begin + at]

    count = 0
    for reference_at in range(reference_length):
        theirs = terms[reference_begin + reference_at]
        for stage in range(EXACT + 1 if identical else SYNONYM + 1):
            for candidate_at in range(candidate_length):
                ours = terms[candidate_begin + candidate_at]
                if stage == EXACT:
                    matched = ours == theirs
                elif stage == STEM:
                    matched = lexicon.stems[ours] == lexicon.stems[theirs] and ours != theirs
                else:
                    matched = (
                        lexicon.signatures[ours] & lexicon.signatures[theirs] != 0
                        and ours != theirs
                        and _share_synset(ours, theirs, lexicon.synset_starts, lexicon.synsets)
                    )
                if matched:
                    count = _add(matches, count, stage, reference_at, 1, candidate_at, 1)
    if identical:
        return count

    spans = found.spans
    for source_caption, target_caption in ((reference, candidate), (candidate, reference)):
        for source in range(found.starts[source_caption], found.starts[source_caption + 1]):
            phrase = spans[source, PHRASE]
            for at in range(found.target_starts[phrase], found.target_starts[phrase + 1]):
                for target in range(found.starts[target_caption], found.starts[target_caption + 1]):
                    if spans[target, PHRASE] == found.targets[at]:
                        r, c = (source, target) if source_caption == reference else (target, source)
                        count = _add(
                            matches, count, PARAPHRASE, spans[r, AT], spans[r, WORDS], spans[c, AT], spans[c, WORDS]
                        )
    return count


@kernel
def _add(
    matches: np.ndarray, count: int, stage: int, at: int, words: int, candidate_at: int, candidate_words: int
) -> int:
    row = min(count, len(matches) - 1)
    matches[row, STAGE], matches[row, REFERENCE_AT], matches[row, REFERENCE_WORDS] = stage, at, words
    matches[row, CANDIDATE_AT], matches[row, CANDIDATE_WORDS] = candidate_at, candidate_words
    return count + 1


@kernel
def _share_synset(one: int, other: int, starts: np.ndarray, synsets: np.ndarray) -> bool:
    left, right = starts[one], starts[other]
    while left < starts[one + 1] and right < starts[other + 1] and synsets[left] != synsets[right]:
        lower = synsets[left] < synsets[right]
        left, right = left + lower, right + (not lower)
    return left < starts[one + 1] and right < starts[other + 1]
