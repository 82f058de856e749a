"""Fits the parser's weights to a treebank: averaged perceptrons, the attacher with a dynamic oracle.

The attacher follows its own mistakes and learns the best way on from them (Goldberg and Nivre, 2013). It and the
labeller see the tagger's guesses, as they will in use.
"""

import numpy as np

from captionrl.metrics.kernels import kernel
from captionrl.metrics.spice.features import HEAD, LABEL, TAG, describe_words, spelling_hashes
from captionrl.metrics.spice.parser import (
    ANY_CHOICE,
    LABELS,
    LEFT,
    MOVES,
    PAD,
    RIGHT,
    SHIFT,
    TAGS,
    Weights,
    begin,
    best,
    label_features,
    legal_moves,
    look_ahead,
    make_move,
    move_features,
    tag_features,
    workspace,
)
from captionrl.metrics.spice.syntax import NO_HEAD
from captionrl.metrics.spice.treebank import Treebank

TABLE_SHAPES = ((2**16, TAGS), (2**19, MOVES), (2**15, LABELS))

Learner = tuple[np.ndarray, np.ndarray]  # The current weights, and the sum of each update times its step.


def train(treebank: Treebank, epochs: int = 6, min_count: int = 4, seed: int = 0) -> Weights:
    """Words seen fewer than `min_count` times are hidden, which teaches the parser to handle new ones."""
    known, usual_tags = _known_words(treebank, min_count)
    descriptions = describe_words(treebank.words, known, usual_tags)
    learners = [(np.zeros(shape, np.int32), np.zeros(shape, np.int64)) for shape in TABLE_SHAPES]
    random = np.random.default_rng(seed)
    order = np.concatenate([random.permutation(len(treebank.captions.starts) - 1) for _ in range(epochs)])
    _learn(order, *treebank.captions, descriptions, *treebank.trees, *learners, *workspace(treebank.captions))
    return Weights(known, usual_tags, *(_quantise(table - timed / len(order)) for table, timed in learners))


def _known_words(treebank: Treebank, min_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sorted hashes, and for each a code for its commonest tag and for any second tag that it has often."""
    counts = np.zeros((len(treebank.words), TAGS), np.int64)
    np.add.at(counts, (treebank.captions.tokens, treebank.trees.tags), 1)
    totals = counts.sum(1)
    first, second = np.argsort(-counts, axis=1, kind="stable")[:, :2].T
    second = np.where(counts[np.arange(len(counts)), second] >= 0.08 * totals, second, first)
    kept = totals >= min_count
    known, places = np.unique(spelling_hashes(treebank.words)[kept], return_index=True)
    return known, (1 + first * TAGS + second)[kept][places]


def _quantise(table: np.ndarray) -> np.ndarray:
    return np.rint(table * 127 / max(np.abs(table).max(), 1e-9)).astype(np.int8)


@kernel
def _learn(
    order: np.ndarray,
    tokens: np.ndarray,
    starts: np.ndarray,
    descriptions: np.ndarray,
    tags: np.ndarray,
    heads: np.ndarray,
    labels: np.ndarray,
    tagger: Learner,
    attacher: Learner,
    labeller: Learner,
    state: np.ndarray,
    stack: np.ndarray,
    facts: np.ndarray,
    rows: np.ndarray,
) -> None:
    true_heads = np.zeros(len(state), np.int64)  # By row of the state.
    for step, caption in enumerate(order):
        end = begin(state, tokens[starts[caption] : starts[caption + 1]], descriptions)
        offset = starts[caption] - PAD
        for word in range(PAD, end):
            true_heads[word] = end if heads[offset + word] == NO_HEAD else heads[offset + word] + PAD
            count = tag_features(state, word, facts, rows, len(tagger[0]))
            state[word, TAG] = _guess_and_correct(tagger, rows, count, ANY_CHOICE, 1 << tags[offset + word], step)
        look_ahead(state, end)

        top, unread = PAD - 1, PAD
        for _ in range(2 * (end - PAD)):  # Each word goes on the stack and comes off it.
            legal = legal_moves(top, unread, end)
            count = move_features(state, stack, top, unread, facts, rows, len(attacher[0]))
            right = _cheapest_moves(true_heads, stack, top, unread, end, legal)
            move = _guess_and_correct(attacher, rows, count, legal, right, step)
            top, unread = make_move(state, stack, top, unread, move)

        for word in range(PAD, end):
            count = label_features(state, word, end, facts, rows, len(labeller[0]))
            # The treebank has no label for an arc that it lacks.
            right = 1 << labels[offset + word] if state[word, HEAD] == true_heads[word] else ANY_CHOICE
            state[word, LABEL] = _guess_and_correct(labeller, rows, count, ANY_CHOICE, right, step)


@kernel
def _guess_and_correct(learner: Learner, rows: np.ndarray, count: int, legal: int, right: int, step: int) -> int:
    """Return the best legal choice. If it is not in the bit mask `right`, learn to prefer the best one that is."""
    table, timed = learner
    guess = best(table, table.shape[1], rows, count, legal)
    if not right >> guess & 1:
        truth = best(table, table.shape[1], rows, count, right)
        for row in rows[:count]:
            table[row, truth] += 1
            table[row, guess] -= 1
            timed[row, truth] += step
            timed[row, guess] -= step
    return guess


@kernel
def _cheapest_moves(true_heads: np.ndarray, stack: np.ndarray, top: int, unread: int, end: int, legal: int) -> int:
    """A bit for each legal move that puts the fewest true arcs out of reach."""
    word = stack[top]
    orphans = 0  # Unread words that would lose their head if `word` left the stack.
    for later in range(unread, end):
        orphans += true_heads[later] == word
    left = orphans + (true_heads[word] > unread or true_heads[word] == stack[top - 1])
    right = orphans + (true_heads[word] >= unread)
    shift = 0
    for depth in range(PAD, top + 1):
        shift += true_heads[stack[depth]] == unread or (depth < top and true_heads[unread] == stack[depth])

    cheapest, lowest = 0, end
    for move, cost in ((SHIFT, shift), (LEFT, left), (RIGHT, right)):
        if legal >> move & 1 and cost <= lowest:
            cheapest, lowest = (cheapest if cost == lowest else 0) | 1 << move, cost
    return cheapest
