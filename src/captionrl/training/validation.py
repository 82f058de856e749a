"""Scores validation captions on a run's own reward, as the test scores them: no EOS, and PTB tokens."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from captionrl.data.references import References
from captionrl.data.vocabulary import EOS
from captionrl.metrics.ptb import tokenize
from captionrl.metrics.reward import UserFunction
from captionrl.metrics.scorer import Scorer


class ValidationScore:
    def __init__(self, references: Mapping[int, Sequence[str]], weights: Mapping[str, float], words: list[str]) -> None:
        self._weights = weights
        self._scorer = Scorer(references, [key for key in weights if ":" not in key], words)
        self._functions = []
        if names := [key for key in weights if ":" in key]:
            images = [[tokenize(raw) for raw in captions] for captions in references.values()]
            encoded = References.encode(images, list(dict.fromkeys(chain(words, *chain(*images)))))
            self._functions = [UserFunction(name, encoded) for name in names]
            self._word_ids = {word: index for index, word in enumerate(words)}
            self._image_numbers = {image: number for number, image in enumerate(references)}

    def __call__(self, captions: Mapping[int, str]) -> float:
        scores = dict(self._scorer.score(captions).corpus)
        for function in self._functions:
            rows = [[self._word_ids[word] for word in caption.split()] for caption in captions.values()]
            width = max(map(len, rows))
            tokens = np.array([row + [EOS] * (width - len(row)) for row in rows])
            scores[function.name] = float(
                function(tokens, np.array([self._image_numbers[image] for image in captions])).mean()
            )
        return sum(weight * scores[key] for key, weight in self._weights.items())
