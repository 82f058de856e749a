"""Scores validation captions on a run's own reward, as the test scores them: as text, without EOS."""

from collections.abc import Mapping

import numpy as np

from captionrl.data.dataset import Dataset, ImageId
from captionrl.data.language import TOKENIZERS
from captionrl.metrics.reward import UserFunction
from captionrl.metrics.scorer import Scorer


class ValidationScore:
    def __init__(self, dataset: Dataset, weights: Mapping[str, float], words: list[str]) -> None:
        self._weights, self._references = weights, dataset.references("val")
        self._tokenize = TOKENIZERS[dataset.language]
        keys = [key for key in weights if ":" not in key]
        self._scorer = Scorer(self._references, keys, words, tokenize=self._tokenize)
        self._functions = [UserFunction(key) for key in weights if ":" in key]

    def _spaced(self, caption: str) -> str:
        return " ".join(self._tokenize(caption))

    def __call__(self, captions: Mapping[ImageId, str]) -> float:
        scores = dict(self._scorer.score(captions).corpus)
        for function in self._functions:
            references = [list(map(self._spaced, self._references[image])) for image in captions]
            scores[function.name] = float(np.mean(function(list(map(self._spaced, captions.values())), references)))
        return sum(weight * scores[key] for key, weight in self._weights.items())
