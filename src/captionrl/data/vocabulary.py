"""Words and their ids."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

EOS = 0  # Ends a caption, pads the rest of its row, and is the first input.
UNK = 1  # Never occurs in a reference, so no reward pays for it.
SPECIAL_WORDS = ("<eos>", "UNK")


@dataclass(frozen=True)
class Vocabulary:
    """Every word of the training captions, most frequent first.

    A model's vocabulary is a prefix of it. Rarer words keep ids of their own in the references, so one set of
    reward tables serves every frequency threshold.
    """

    words: list[str]
    counts: list[int]
    known: int  # The first words, which every model has: the special ones, or all those of a model being fine-tuned.

    @classmethod
    def count(cls, captions: Iterable[Sequence[str]], known: Sequence[str] = ()) -> "Vocabulary":
        counts, known = Counter(word for caption in captions for word in caption), known or SPECIAL_WORDS
        ranked = sorted(counts.keys() - known[len(SPECIAL_WORDS) :], key=lambda word: (-counts[word], word))
        words = [*known, *ranked]
        return cls(words, [0] * len(SPECIAL_WORDS) + [counts[word] for word in words[len(SPECIAL_WORDS) :]], len(known))

    def frequent(self, min_count: int) -> list[str]:
        """The words of a model that knows those seen at least `min_count` times."""
        return self.words[: self.known + sum(count >= min_count for count in self.counts[self.known :])]

    def target_counts(self, size: int, captions: int) -> np.ndarray:
        """How often each token of a model with `size` words is the one to predict."""
        counts = np.array(self.counts[:size])
        counts[EOS], counts[UNK] = captions, sum(self.counts[size:])
        return counts


def to_text(tokens: np.ndarray, words: Sequence[str]) -> list[str]:
    """Spell out rows of token ids [rows, length] that are padded with EOS."""
    return [" ".join(words[token] for token in row if token != EOS) for row in tokens.tolist()]
