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

    local = np.empty(found, np.int32)
    phrases, seen, numbers = _number_distinct(spans[:found, PHRASE].copy(), local)
    distinct = len(phrases)
    sides = np.zeros(distinct, np.int8)  # Bit 0: in a reference. Bit 1: in a candidate.
    for span in range(found):
        spans[span, PHRASE] = local[span]
        sides[local[span]] |= 1 if span < span_starts[references] else 2
    most_targets = 0
    for phrase in phrases:
        most_targets += lexicon.target_starts[phrase + 1] - lexicon.target_starts[phrase]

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
def find_relations(terms: np.ndarray, reference_terms: int, lexicon: Lexicon) -> tuple[np.ndarray, np.ndarray]:
    """Compare each distinct word of an image's references, which come first, with each of its candidates'.

    Returns each term's number on its side, and [reference numbers, candidate numbers] with a bit for each stage.
    """
    numbers = np.empty(len(terms), np.int32)
    theirs, _, _ = _number_distinct(terms[:reference_terms], numbers[:reference_terms])
    ours, _, _ = _number_distinct(terms[reference_terms:], numbers[reference_terms:])
    stems, signatures, starts, synsets = lexicon.stems, lexicon.signatures, lexicon.synset_starts, lexicon.synsets
    relations = np.zeros((len(theirs), len(ours)), np.int8)
    for row, one in enumerate(theirs):
        for column, other in enumerate(ours):
            if one == other:
                relations[row, column] = 1 << EXACT
                continue
            if stems[one] == stems[other]:
                relations[row, column] = 1 << STEM
            if signatures[one] & signatures[other]:
                left, right = starts[one], starts[other]
                while left < starts[one + 1] and right < starts[other + 1]:
                    if synsets[left] == synsets[right]:
                        relations[row, column] |= 1 << SYNONYM
                        break
                    lower = synsets[left] < synsets[right]
                    left, right = left + lower, right + (not lower)
    return numbers, relations


@kernel
def _number_distinct(values: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Write each value's index among the distinct ones to `numbers`.

    Returns the distinct values, and a hash table of them with each slot's index. It is sparse, so misses are cheap.
    """
    seen = np.full(table_size(4 * len(values)), EMPTY, np.int64)
    number_of = np.empty(len(seen), np.int32)
    distinct = np.empty(len(values), np.int32)
    count = 0
    for at, value in enumerate(values):
        slot = find_slot(seen, value)
        if seen[slot] == EMPTY:
            seen[slot], number_of[slot], distinct[count] = value, count, value
            count += 1
        numbers[at] = number_of[slot]
    return distinct[:count], seen, number_of


@kernel
def list_matches(
    starts: np.ndarray,
    reference: int,
    candidate: int,
    numbers: np.ndarray,
    relations: np.ndarray,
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
    for at in range(reference_length if identical else 0):
        identical &= relations[numbers[reference_begin + at], numbers[candidate_begin + at]] == 1 << EXACT

    count, last = 0, len(matches) - 1
    for reference_at in range(reference_length):
        theirs = numbers[reference_begin + reference_at]
        stages = 0
        for candidate_at in range(candidate_length):
            stages |= relations[theirs, numbers[candidate_begin + candidate_at]]
        for stage in range(EXACT + 1 if identical else SYNONYM + 1):
            for candidate_at in range(candidate_length if stages >> stage & 1 else 0):
                if relations[theirs, numbers[candidate_begin + candidate_at]] >> stage & 1:
                    row = min(count, last)
                    matches[row, STAGE], matches[row, REFERENCE_AT] = stage, reference_at
                    matches[row, CANDIDATE_AT] = candidate_at
                    matches[row, REFERENCE_WORDS] = matches[row, CANDIDATE_WORDS] = 1
                    count += 1

    spans, span_starts, targets, target_starts = found
    for direction in range(0 if identical else 2):
        source_caption, target_caption = (candidate, reference) if direction else (reference, candidate)
        for source in range(span_starts[source_caption], span_starts[source_caption + 1]):
            phrase = spans[source, PHRASE]
            for at in range(target_starts[phrase], target_starts[phrase + 1]):
                for target in range(span_starts[target_caption], span_starts[target_caption + 1]):
                    if spans[target, PHRASE] == targets[at]:
                        theirs, ours = (target, source) if direction else (source, target)
                        row = min(count, last)
                        matches[row, STAGE] = PARAPHRASE
                        matches[row, REFERENCE_AT], matches[row, REFERENCE_WORDS] = (
                            spans[theirs, AT],
                            spans[theirs, WORDS],
                        )
                        matches[row, CANDIDATE_AT], matches[row, CANDIDATE_WORDS] = spans[ours, AT], spans[ours, WORDS]
                        count += 1
    return count
