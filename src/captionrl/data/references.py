"""The captions of many images as flat arrays of token ids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from captionrl.data.vocabulary import EOS, SPECIAL_WORDS, UNK


@dataclass(frozen=True)
class References:
    """Whole captions, without EOS or UNK. An image has one caption or many."""

    words: Sequence[str]  # The spelling of each id. May hold words that only candidates use.
    tokens: np.ndarray  # int32 [all tokens]
    caption_starts: np.ndarray  # int64 [captions + 1], into tokens
    image_starts: np.ndarray  # int64 [images + 1], into captions

    @classmethod
    def encode(cls, images: Sequence[Sequence[Sequence[str]]], words: Sequence[str]) -> "References":
        """Encode each image's tokenized captions. `words` begins with the special words and covers them all."""
        ids = {word: index for index, word in enumerate(words) if index >= len(SPECIAL_WORDS)}
        captions = [caption for image in images for caption in image]
        return cls(
            words,
            np.array([ids[word] for caption in captions for word in caption], dtype=np.int32),
            np.cumsum([0, *map(len, captions)], dtype=np.int64),
            np.cumsum([0, *map(len, images)], dtype=np.int64),
        )

    @property
    def images(self) -> int:
        return len(self.image_starts) - 1

    def pick(self, images: np.ndarray, samples: int, chance: np.ndarray, vocabulary: int, length: int) -> np.ndarray:
        """Training targets [images × samples, length], cut and padded with EOS, with UNK for rare words.

        `chance` [images] is uniform. From a random first caption, an image's captions are taken in turn.
        """
        first = self.image_starts[images, None]
        counts = self.image_starts[images + 1, None] - first
        turns = (chance[:, None] * counts).astype(np.int64) + np.arange(samples)
        captions = (first + turns % counts).ravel()
        places = self.caption_starts[captions, None] + np.arange(length)
        tokens = np.where(places < self.caption_starts[captions + 1, None], self.tokens.take(places, mode="clip"), EOS)
        return np.where(tokens < vocabulary, tokens, UNK).astype(np.int64)
