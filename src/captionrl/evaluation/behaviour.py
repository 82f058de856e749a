"""Signs that a model has learned its reward's blind spots, which no score shows."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from captionrl.data.dataset import Dataset
from captionrl.data.function_words import FUNCTION_WORDS, ends_badly
from captionrl.data.language import TOKENIZERS


def repeats_phrase(words: Sequence[str]) -> bool:
    """A word twice in a row, or two words again. "on a" does not count, as fluent captions repeat it."""
    pairs = [pair for pair in pairwise(words) if not FUNCTION_WORDS.issuperset(pair)]
    return len(set(pairs)) < len(pairs) or any(first == second for first, second in pairwise(words))


class Behaviour:
    def __init__(self, dataset: Dataset) -> None:
        known, self._english = dataset.training_references, dataset.language == "english"
        self._tokenize = TOKENIZERS[dataset.language]
        words = np.array(known.words, dtype=object)[known.tokens].tolist()
        self._training = {" ".join(words[start:end]) for start, end in pairwise(known.caption_starts.tolist())}

    def __call__(self, captions: Iterable[str]) -> dict[str, float]:
        """Shares of the captions, then the number of different words and the mean length."""
        tokenized = [self._tokenize(caption) for caption in captions]
        texts = [" ".join(words) for words in tokenized]
        return {
            "bad_endings": float(np.mean(list(map(ends_badly, tokenized)))) if self._english else np.nan,
            "repeats": float(np.mean(list(map(repeats_phrase, tokenized)))),
            "copies": float(np.mean([text in self._training for text in texts])),
            "distinct": len(set(texts)) / len(texts),
            "vocabulary": len({word for words in tokenized for word in words}),
            "length": float(np.mean(list(map(len, tokenized)))),
        }
