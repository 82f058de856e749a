"""Scores captions given as text, with the same results as pycocoevalcap."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from captionrl.data import ptb
from captionrl.data.references import References
from captionrl.data.vocabulary import EOS, SPECIAL_WORDS
from captionrl.errors import UserError
from captionrl.metrics.base import Metric
from captionrl.metrics.catalog import METRIC_OF_KEY, metric_class, metrics_of
from captionrl.metrics.cider import Cider

Caption = list[str]  # Tokenized.


@dataclass(frozen=True)
class Scores:
    ids: list[Any]  # The images, in the order of the captions.
    corpus: dict[str, float]
    per_image: dict[str, np.ndarray]  # By key: [images].
    statistics: dict[str, np.ndarray]  # By metric: [images, k]. Its class's `scores` takes any sum of these rows.


class TooFewImages(UserError):
    """CIDEr would be 0 whatever the captions say."""


class Scorer:
    """Scores one caption for each of some images.

    References are tokenized and prepared at the first call, and again only when the images change or a caption has a
    word that is neither in them nor in `words`. CIDEr's document frequencies come from the references of the scored
    images, as in published tables, unless `cider_corpus` gives other images' captions.
    """

    def __init__(
        self,
        references: Mapping[Any, Sequence[str]],
        keys: Sequence[str],
        words: Iterable[str] = (),
        cider_corpus: Iterable[Sequence[str]] | None = None,
        tokenize: Callable[[str], Caption] = ptb.tokenize,
    ) -> None:
        self._tokenize = tokenize
        self.references = references
        self.keys = list(keys)
        self.names = metrics_of(keys)
        self._expected_words = [tokenize(word) for word in words]
        self._corpus = None if cider_corpus is None else self._tokenize_images(cider_corpus)
        self._word_ids: dict[str, int] = {}
        self._image_numbers: dict[Hashable, int] = {}
        self._metrics: dict[str, Metric] = {}

    def score(self, captions: Mapping[Any, str]) -> Scores:
        if not captions:
            raise UserError("There are no captions to score.")
        tokenized = [self._tokenize(caption) for caption in captions.values()]
        if self._image_numbers.keys() != captions.keys() or not _words_of(tokenized).keys() <= self._word_ids.keys():
            self._prepare(list(captions), tokenized)
        images = np.array([self._image_numbers[image] for image in captions], dtype=np.int64)
        statistics = {}
        per_image: dict[str, np.ndarray] = {}
        corpus: dict[str, np.ndarray] = {}
        for name, metric in self._metrics.items():
            rows = statistics[name] = metric.statistics(self._encode(_as_read_by(name, tokenized)), images)
            per_image |= metric.scores(rows)
            corpus |= metric.scores(rows.sum(axis=0, keepdims=True))
        return Scores(
            list(captions),
            {key: float(corpus[key][0]) for key in self.keys},
            {key: per_image[key] for key in self.keys},
            statistics,
        )

    def _prepare(self, images: list[Hashable], candidates: list[Caption]) -> None:
        for image in images:
            if not self.references.get(image):
                raise UserError(f"Image {image!r} has no references.")
        references = self._tokenize_images(self.references[image] for image in images)
        # Words of earlier calls stay, so that a run of similar calls soon stops preparing.
        known = _words_of(chain([list(self._word_ids)], self._expected_words, *references, candidates))
        words = [*SPECIAL_WORDS, *known]
        metrics = {}
        for name in self.names:
            encoded = References.encode([_as_read_by(name, image) for image in references], words)
            if name == METRIC_OF_KEY["CIDEr"]:
                metrics[name] = self._prepare_cider(encoded)
            else:
                metrics[name] = metric_class(name)(metric_class(name).prepare(encoded, as_reward=False))
        self._metrics = metrics
        self._word_ids = {word: index for index, word in enumerate(known, len(SPECIAL_WORDS))}
        self._image_numbers = {image: index for index, image in enumerate(images)}

    def _prepare_cider(self, references: References) -> Metric:
        corpus = None
        if self._corpus is not None:
            images = [_as_read_by("cider", image) for image in self._corpus]
            added = _words_of(chain(*images)).keys() - references.words[len(SPECIAL_WORDS) :]
            corpus = References.encode(images, [*references.words, *added])
        tables = Cider.prepare(references, as_reward=False, corpus=corpus)
        if len(references.tokens) and not tables["inverse_norms"].any():
            count = (corpus or references).images
            found = "there is only one image" if count == 1 else f"all {count} images have the same n-grams"
            raise TooFewImages(
                f"CIDEr weighs an n-gram by how few images have it, and {found}, so any caption would score 0."
            )
        return Cider(tables)

    def _encode(self, captions: list[Caption]) -> np.ndarray:
        lengths = np.array([len(caption) for caption in captions])
        tokens = np.full((len(captions), lengths.max() + 1), EOS, np.int32)
        tokens[np.arange(tokens.shape[1]) < lengths[:, None]] = [self._word_ids[word] for word in chain(*captions)]
        return tokens

    def _tokenize_images(self, images: Iterable[Sequence[str]]) -> list[list[Caption]]:
        return [[self._tokenize(caption) for caption in image] for image in images]


def _as_read_by(metric: str, captions: list[Caption]) -> list[Caption]:
    """pycocoevalcap's ROUGE-L splits at plain spaces: "1 1/2" stays one word, and an empty caption has one."""
    if metric == METRIC_OF_KEY["ROUGE_L"]:
        return [caption or [""] for caption in captions]
    return [text.split() if "\xa0" in (text := " ".join(caption)) else caption for caption in captions]


def _words_of(captions: Iterable[Caption]) -> dict[str, None]:
    """Every word that some metric reads in these captions, in a repeatable order."""
    whole = dict.fromkeys(chain([""], *captions))
    return whole | dict.fromkeys(part for word in whole for part in word.split())
