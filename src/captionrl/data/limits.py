"""The vocabulary threshold and the length limit: how much of the text they lose, and values that lose little."""

import numpy as np

from captionrl.data.vocabulary import Vocabulary

HIGHEST_COUNT, LONGEST = 6, 256  # The papers' threshold, and the most that `max_length` allows.
TOLERATED = 0.02  # The share of tokens that a chosen limit may lose.
NOTABLE = 0.1  # A limit that the user set and that loses more gets a warning.


def lost_to_threshold(vocabulary: Vocabulary, min_count: int) -> float:
    return sum(vocabulary.counts[len(vocabulary.frequent(min_count)) :]) / sum(vocabulary.counts)


def lost_to_limit(lengths: np.ndarray, max_length: int) -> float:
    return float((lengths - max_length).clip(min=0).sum() / lengths.sum())


def suitable_count(vocabulary: Vocabulary) -> int:
    return next(count for count in range(HIGHEST_COUNT, 0, -1) if lost_to_threshold(vocabulary, count) <= TOLERATED)


def suitable_length(lengths: np.ndarray) -> int:
    """Leaves 99% of the captions room for their end."""
    return min(int(np.quantile(lengths, 0.99, method="higher")) + 1, LONGEST)


def limit_warnings(vocabulary: Vocabulary, lengths: np.ndarray, min_count: int, max_length: int) -> list[str]:
    losses = {
        f"min_count {min_count} turns into UNK": lost_to_threshold(vocabulary, min_count),
        f"max_length {max_length} cuts off": lost_to_limit(lengths, max_length),
    }
    return [
        f"Warning: {effect} {share:.0%} of the training text. The value 'auto' chooses one that suits the data."
        for effect, share in losses.items()
        if share > NOTABLE
    ]
