"""From a finished model and features to captions as text."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from captionrl.config.decoding import Decoding
from captionrl.data.function_words import FUNCTION_WORDS
from captionrl.data.vocabulary import to_text
from captionrl.decoding.beam import beam_search, images_at_once
from captionrl.decoding.truncated import sample_captions
from captionrl.models.base import Decoder


@dataclass(frozen=True)
class Writer:
    model: Decoder
    words: Sequence[str]
    max_length: int
    beam: int
    decoding: Decoding = Decoding()  # noqa: RUF009  It is frozen.

    @property
    def width(self) -> int:
        return max(self.beam, self.decoding.n_best)

    @property
    def batch(self) -> int:
        return images_at_once(self.width)

    def tokens(self, features: Tensor, numbers: Sequence[int]) -> Tensor:
        """[images, n_best, max_length]. `numbers` tell the images apart in sampling."""
        how = self.decoding
        if how.samples:
            tokens = sample_captions(self.model, features, how, self.max_length, numbers)
        else:
            listed = [n for n, word in enumerate(self.words) if word in FUNCTION_WORDS] if how.clean_endings else []
            never_last = torch.tensor(listed, dtype=torch.int64, device=features.device)
            options = (how.length_penalty, how.n_best, never_last)
            tokens = beam_search(self.model, features, self.width, self.max_length, *options)[0]
        return tokens.unflatten(0, (len(features), -1))

    def texts(self, tokens: Tensor) -> list[list[str]]:
        """Each image's captions, with their tokens joined by spaces. A search may have found fewer than were asked."""
        return [list(filter(None, to_text(rows, self.words))) or [""] for rows in tokens.cpu().numpy()]
