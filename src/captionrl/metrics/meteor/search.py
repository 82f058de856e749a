"""Chooses matches that do not overlap, by a beam search over the reference's words.

Published scores depend on the jar's quirks, so this has them too: a match that is not exact earns half a point a
word, rounded down on each side, and a match's distance is charged to the alternatives that follow it, not to itself.
"""

import numpy as np

from captionrl.metrics.kernels import EMPTY, kernel
from captionrl.metrics.meteor.matching import (
    CANDIDATE_AT,
    CANDIDATE_WORDS,
    EXACT,
    REFERENCE_AT,
    REFERENCE_WORDS,
    STAGE,
)

BEAM = 40

# One integer ranks a path, lowest first: most points, then fewest chunks, then least distance.
POINT, CHUNK = 1 << 48, 1 << 34

# The columns of a path. OPEN_AT is the candidate word that would continue its last chunk, FREE_AT its next unmatched
# reference word, and LAST its latest entry in the history. From USED on, a bit marks each matched candidate word.
COST, OPEN_AT, FREE_AT, LAST, USED = range(5)

# An entry of a sorted shortlist packs its parent path and the match that it adds, offset so that these fit too.
SKIP, WAIT = -1, -2


@kernel
def align(matches: np.ndarray, reference_length: int, candidate_length: int) -> tuple[np.ndarray, int]:
    """The chosen rows of `matches`, and how many chunks they form."""
    order, starts, forced = _by_reference_word(matches, reference_length, candidate_length)
    columns = USED + candidate_length // 64 + 1
    paths = np.empty((2, BEAM, columns), np.int64)  # This step's and the next's.
    history = np.empty((reference_length * BEAM, 2), np.int32)  # A match, and the entry before it.
    costs, moves = np.empty(BEAM, np.int64), np.empty(BEAM, np.int64)
    paths[0, 0, :] = 0
    paths[0, 0, OPEN_AT] = paths[0, 0, LAST] = EMPTY
    now, alive, entries = 0, 1, 0

    for at in range(reference_length):
        kept = 0
        for path in range(alive):
            cost, open_at = paths[now, path, COST], paths[now, path, OPEN_AT]
            if paths[now, path, FREE_AT] > at:
                kept = _shortlist(costs, moves, kept, cost, path, WAIT)
                continue
            for index in range(starts[at], starts[at + 1]):
                match = order[index]
                begin, words = matches[match, CANDIDATE_AT], matches[match, CANDIDATE_WORDS]
                taken = 0
                for word in range(begin, begin + words):
                    taken |= paths[now, path, USED + (word >> 6)] >> (word & 63) & 1
                if not taken:
                    points = 2 if matches[match, STAGE] == EXACT else words // 2 + matches[match, REFERENCE_WORDS] // 2
                    change = (open_at != EMPTY and open_at != begin) * CHUNK - points * POINT
                    distance = abs(at - begin)
                    kept = _shortlist(costs, moves, kept, cost + change + forced[at] * distance, path, match)
                    cost += distance
            if not forced[at]:
                kept = _shortlist(costs, moves, kept, cost + (open_at != EMPTY) * CHUNK, path, SKIP)

        for path in range(kept):
            parent, match = moves[path] % BEAM, moves[path] // BEAM
            for column in range(columns):
                paths[1 - now, path, column] = paths[now, parent, column]
            paths[1 - now, path, COST] = costs[path]
            if match == SKIP:
                paths[1 - now, path, OPEN_AT] = EMPTY
            elif match != WAIT:
                begin, words = matches[match, CANDIDATE_AT], matches[match, CANDIDATE_WORDS]
                for word in range(begin, begin + words):
                    paths[1 - now, path, USED + (word >> 6)] |= 1 << (word & 63)
                history[entries, 0], history[entries, 1] = match, paths[now, parent, LAST]
                paths[1 - now, path, OPEN_AT] = begin + words
                paths[1 - now, path, FREE_AT] = at + matches[match, REFERENCE_WORDS]
                paths[1 - now, path, LAST] = entries
                entries += 1
        now, alive = 1 - now, kept

    kept = 0
    for path in range(alive):
        closed = paths[now, path, COST] + (paths[now, path, OPEN_AT] != EMPTY) * CHUNK
        kept = _shortlist(costs, moves, kept, closed, path, SKIP)
    entry, chosen = paths[now, moves[0] % BEAM, LAST], 0
    while entry != EMPTY:
        order[chosen], entry = history[entry, 0], history[entry, 1]
        chosen += 1
    return matches[order[:chosen]], costs[0] % POINT // CHUNK


@kernel
def _shortlist(costs: np.ndarray, moves: np.ndarray, kept: int, cost: int, path: int, match: int) -> int:
    """Insert a move behind those that cost no more, keeping the best BEAM. Returns their number."""
    place = kept
    while place > 0 and costs[place - 1] > cost:
        if place < BEAM:
            costs[place], moves[place] = costs[place - 1], moves[place - 1]
        place -= 1
    if place < BEAM:
        costs[place], moves[place] = cost, match * BEAM + path
    return min(kept + 1, BEAM)


@kernel
def _by_reference_word(
    matches: np.ndarray, reference_length: int, candidate_length: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows sorted stably by first reference word, each word's start in them, and whether its one match has no rival."""
    starts = np.zeros(reference_length + 2, np.int64)
    claims = np.zeros(reference_length + candidate_length, np.int64)  # On the reference's words, then the candidate's.
    for match in range(len(matches)):
        starts[matches[match, REFERENCE_AT] + 2] += 1
        for word in range(matches[match, REFERENCE_WORDS]):
            claims[matches[match, REFERENCE_AT] + word] += 1
        for word in range(matches[match, CANDIDATE_WORDS]):
            claims[reference_length + matches[match, CANDIDATE_AT] + word] += 1
    for at in range(reference_length):
        starts[at + 2] += starts[at + 1]
    order = np.empty(len(matches), np.int64)
    forced = np.zeros(reference_length, np.bool_)
    for match in range(len(matches)):
        at = matches[match, REFERENCE_AT]
        order[starts[at + 1]] = match
        starts[at + 1] += 1
        most = 1
        for word in range(matches[match, REFERENCE_WORDS]):
            most = max(most, claims[at + word])
        for word in range(matches[match, CANDIDATE_WORDS]):
            most = max(most, claims[reference_length + matches[match, CANDIDATE_AT] + word])
        forced[at] = most == 1
    return order, starts, forced
