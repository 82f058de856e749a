"""A greedy parser for caption English: tag each word, attach the words by arc-hybrid moves, label the arcs.

Every decision sums a few rows of a table of weights and takes the best column.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np

from captionrl.files import check_format, replacing
from captionrl.metrics.kernels import kernel
from captionrl.metrics.spice.features import (
    CHILDREN,
    COLUMNS,
    FIRST_CHILD,
    GAP,
    HEAD,
    LABEL,
    LABEL_TEMPLATES,
    LAST_CHILD,
    MOVE_TEMPLATES,
    NOUN_AHEAD,
    STATE_WIDTH,
    TAG,
    TAG_TEMPLATES,
    VERB_AHEAD,
)
from captionrl.metrics.spice.syntax import NO_HEAD, Captions, Label, Tag, Trees

WEIGHTS_FORMAT = 1  # Raise it when the templates, tags or labels change.
SHIPPED_WEIGHTS = Path(__file__).with_name("weights.npz")

SHIFT, LEFT, RIGHT = range(3)  # LEFT gives the stack's top to the next word, RIGHT to the word below it.
TAGS, MOVES, LABELS = len(Tag), 3, len(Label)
ANY_CHOICE = -1  # As a bit mask.
PAD = 3  # Blank rows on either side of a caption in the state and below the stack. Row 0 stands for "no word".
FACTS = len(COLUMNS)

# Inlining turns the templates and table widths into constants, which saves a third of the time.
inlined = numba.njit(cache=True, nogil=True, forceinline=True)


class Weights(NamedTuple):
    """Each table has a power of two of rows."""

    known: np.ndarray  # int64 [words], sorted hashes of the words that the treebank has enough of
    usual_tags: np.ndarray  # int64 [words]
    tagger: np.ndarray  # int8 [rows, TAGS]
    attacher: np.ndarray  # int8 [rows, MOVES]
    labeller: np.ndarray  # int8 [rows, LABELS]


def save_weights(path: Path, weights: Weights) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, format=WEIGHTS_FORMAT, **weights._asdict())


def load_weights(path: Path) -> Weights:
    with np.load(path) as arrays:
        check_format(path, arrays["format"], WEIGHTS_FORMAT)
        return Weights(*(arrays[name] for name in Weights._fields))


@cache
def shipped_weights() -> Weights:
    return load_weights(SHIPPED_WEIGHTS)


def parse(captions: Captions, descriptions: np.ndarray, weights: Weights) -> Trees:
    """`descriptions` is `describe_words` of the words that the captions' ids refer to."""
    trees = Trees(*np.empty((3, len(captions.tokens)), dtype=np.int32))
    _parse(*captions, descriptions, weights.tagger, weights.attacher, weights.labeller, *trees, *workspace(captions))
    return trees


def workspace(captions: Captions) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The state, the stack, the facts in focus and the feature rows, large enough for any of the captions."""
    size = np.diff(captions.starts).max(initial=0) + 2 * PAD
    state, stack = np.zeros((size, STATE_WIDTH), np.int64), np.zeros(size, np.int64)
    return state, stack, np.zeros(256, np.int64), np.zeros(len(MOVE_TEMPLATES), np.uint32)


@kernel
def _parse(
    tokens: np.ndarray,
    starts: np.ndarray,
    descriptions: np.ndarray,
    tagger: np.ndarray,
    attacher: np.ndarray,
    labeller: np.ndarray,
    tags: np.ndarray,
    heads: np.ndarray,
    labels: np.ndarray,
    state: np.ndarray,
    stack: np.ndarray,
    facts: np.ndarray,
    rows: np.ndarray,
) -> None:
    for caption in range(len(starts) - 1):
        end = begin(state, tokens[starts[caption] : starts[caption + 1]], descriptions)
        for word in range(PAD, end):
            count = tag_features(state, word, facts, rows, len(tagger))
            state[word, TAG] = best(tagger, TAGS, rows, count, ANY_CHOICE)
        look_ahead(state, end)

        top, unread = PAD - 1, PAD
        for _ in range(2 * (end - PAD)):  # Each word goes on the stack and comes off it.
            legal = legal_moves(top, unread, end)
            if legal & (legal - 1):
                count = move_features(state, stack, top, unread, facts, rows, len(attacher))
                move = best(attacher, MOVES, rows, count, legal)
            else:
                move = legal >> 1  # The only legal move needs no weighing.
            top, unread = make_move(state, stack, top, unread, move)

        for word in range(PAD, end):
            count = label_features(state, word, end, facts, rows, len(labeller))
            state[word, LABEL] = best(labeller, LABELS, rows, count, ANY_CHOICE)
            token = starts[caption] + word - PAD
            tags[token], labels[token] = state[word, TAG], state[word, LABEL]
            heads[token] = state[word, HEAD] - PAD
            if state[word, HEAD] == end:
                heads[token], labels[token] = NO_HEAD, Label.OTHER.value


@inlined
def begin(state: np.ndarray, tokens: np.ndarray, descriptions: np.ndarray) -> int:
    """Load a caption into rows PAD..end of the state, and return `end`: the row that heads the root."""
    end = PAD + len(tokens)
    for row in range(end + PAD):
        for column in range(STATE_WIDTH):
            state[row, column] = 0
    for position in range(len(tokens)):
        for column in range(descriptions.shape[1]):
            state[PAD + position, column] = descriptions[tokens[position], column]
    return end


@inlined
def look_ahead(state: np.ndarray, end: int) -> None:
    """Note what follows each tagged word, which spares a greedy parser many wrong guesses."""
    for word in range(end - 2, PAD - 1, -1):
        tag = state[word + 1, TAG]
        finite = Tag.VERB.value <= tag <= Tag.VERB_PAST.value
        state[word, VERB_AHEAD] = tag if finite else state[word + 1, VERB_AHEAD]
        ends_run = _is_noun(tag) and not _is_noun(state[word + 2, TAG])
        state[word, NOUN_AHEAD] = word + 1 if ends_run else state[word + 1, NOUN_AHEAD]


@inlined
def legal_moves(top: int, unread: int, end: int) -> int:
    """A bit for each move. Only the last word on the stack may become the root."""
    depth, more = top - PAD + 1, unread < end
    return more << SHIFT | (depth == 1 or (depth > 1 and more)) << LEFT | (depth > 1) << RIGHT


@inlined
def make_move(state: np.ndarray, stack: np.ndarray, top: int, unread: int, move: int) -> tuple[int, int]:
    if move == SHIFT:
        stack[top + 1] = unread
        return top + 1, unread + 1
    child = stack[top]
    head = unread if move == LEFT else stack[top - 1]
    state[child, HEAD] = head
    state[head, FIRST_CHILD if move == LEFT else LAST_CHILD] = child
    state[head, CHILDREN] += 1 if move == LEFT else 16
    return top - 1, unread


@inlined
def tag_features(state: np.ndarray, word: int, facts: np.ndarray, rows: np.ndarray, size: int) -> int:
    verb = word - 1
    while verb > 0 and not Tag.VERB.value <= state[verb, TAG] <= Tag.PARTICIPLE.value:
        verb -= 1
    return _hash(state, (word, word - 1, word - 2, word + 1, word + 2, verb), TAG_TEMPLATES, facts, rows, size)


@inlined
def move_features(
    state: np.ndarray, stack: np.ndarray, top: int, b0: int, facts: np.ndarray, rows: np.ndarray, size: int
) -> int:
    s0, s1, s2 = stack[top], stack[top - 1], stack[top - 2]
    state[s0, GAP] = min(b0 - s0, 5) + 8 * min(s0 - s1, 4)
    children = (state[s0, FIRST_CHILD], state[s0, LAST_CHILD], state[s1, FIRST_CHILD], state[s1, LAST_CHILD])
    words, ahead = (s0, s1, s2, b0, b0 + 1, b0 + 2), (state[b0, FIRST_CHILD], state[b0, NOUN_AHEAD])
    return _hash(state, words + children + ahead, MOVE_TEMPLATES, facts, rows, size)


@inlined
def label_features(state: np.ndarray, word: int, end: int, facts: np.ndarray, rows: np.ndarray, size: int) -> int:
    head = state[word, HEAD]
    state[word, GAP] = 0 if head == end else max(-2, min(head - word, 2))
    children = (state[word, FIRST_CHILD], state[word, LAST_CHILD], state[head, FIRST_CHILD], state[head, LAST_CHILD])
    words = (word, head, state[head, HEAD], word - 1, word + 1)
    return _hash(state, words + children, LABEL_TEMPLATES, facts, rows, size)


@inlined
def best(table: np.ndarray, choices: int, rows: np.ndarray, count: int, allowed: int) -> int:
    """The choice in the bit mask `allowed` that has the largest sum over `rows[:count]`."""
    winner, highest = -1, 0
    for choice in range(choices):
        if allowed >> choice & 1:
            total = 0
            for feature in range(count):
                total += table[rows[feature], choice]
            if winner < 0 or total > highest:
                winner, highest = choice, total
    return winner


@inlined
def _hash(
    state: np.ndarray, focus: tuple[int, ...], templates: np.ndarray, facts: np.ndarray, rows: np.ndarray, size: int
) -> int:
    """Fill `rows` with each template's row in a table of `size` rows, and return how many there are."""
    for place, word in enumerate(focus):
        for column in range(FACTS):
            facts[place * FACTS + column] = state[word, column]
    for index in range(len(templates)):
        key = index + 1
        for part in range(4):
            key = (key ^ key >> 29 ^ facts[templates[index, part]] << 8) * 0x2545F4914F6CDD1D
        rows[index] = key >> 40 & size - 1
    return len(templates)


@inlined
def _is_noun(tag: int) -> bool:
    return Tag.NOUN.value <= tag <= Tag.PLURAL.value
