"""A reward: a weighted sum of scores, for rows of token ids."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np

from captionrl.config.plugins import load_named
from captionrl.data.references import References
from captionrl.data.vocabulary import EOS, to_text
from captionrl.errors import UserError
from captionrl.files import load_arrays, save_arrays
from captionrl.metrics.batches import row_lengths
from captionrl.metrics.catalog import metric_class, metrics_of
from captionrl.metrics.kernels import EMPTY, first_slot, kernel, table_size

TABLES_VERSION = 1


def prepare_tables(metric: str, references: References, folder: Path) -> None:
    """Do one metric's work on the references, for every job that will use it as a reward."""
    save_arrays(folder, metric_class(metric).prepare(references, as_reward=True), TABLES_VERSION)


class Reward:
    """`weights` are by score key or "package.module:function". `tables` are `prepare_tables`' folders, by metric."""

    def __init__(self, weights: Mapping[str, float], tables: Mapping[str, Path], references: References) -> None:
        self.weights = dict(weights)
        self.references = references
        self.functions = [UserFunction(key) for key in weights if ":" in key]
        self.metrics = [
            metric_class(name)(load_arrays(tables[name], TABLES_VERSION))
            for name in metrics_of(key for key in weights if ":" not in key)
        ]

    def __call__(self, tokens: np.ndarray, images: np.ndarray) -> np.ndarray:
        """float64 [rows], for tokens [rows, width] and each row's index into the references [rows]."""
        tokens, images = np.ascontiguousarray(tokens, np.int32), np.ascontiguousarray(images, np.int64)
        if tokens.ndim != 2 or images.shape != tokens.shape[:1]:
            raise ValueError(f"Expected tokens [rows, width] and images [rows], got {tokens.shape} and {images.shape}.")
        # The kernels check no bounds.
        _check_range("Token", tokens, len(self.references.words))
        _check_range("Image", images, self.references.images)
        tokens, images, inverse = _distinct_rows(tokens, images)
        total = np.zeros(len(images))
        for metric in self.metrics:
            for key, scores in metric.scores(metric.statistics(tokens, images)).items():
                if key in self.weights:
                    total += self.weights[key] * scores
        for function in self.functions:
            spelled = {image: self._spell(image) for image in set(images.tolist())}
            texts = to_text(tokens, self.references.words), [list(spelled[image]) for image in images.tolist()]
            total += self.weights[function.name] * function(*texts)
        return total[inverse]

    def _spell(self, image: int) -> list[str]:
        references = self.references
        starts = references.caption_starts[references.image_starts[image] : references.image_starts[image + 1] + 1]
        return [
            " ".join(references.words[token] for token in references.tokens[begin:end].tolist())
            for begin, end in pairwise(starts)
        ]


class UserFunction:
    """Calls `function(captions, references)` on text, with one list of references for each caption."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.function = load_named(name, "the reward ")
        if not callable(self.function):
            raise UserError(f"The reward {name} is not a function.")

    def __call__(self, captions: list[str], references: list[list[str]]) -> np.ndarray:
        returned = self.function(list(captions), references)
        try:
            scores = np.asarray(returned, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise UserError(f"The reward {self.name} must return a sequence of numbers: {error}") from error
        if scores.shape != (len(captions),):
            raise UserError(
                f"The reward {self.name} must return one number per caption: "
                f"it was given {len(captions)} captions and returned shape {scores.shape}."
            )
        if not np.isfinite(scores).all():
            row = int(np.argmin(np.isfinite(scores)))
            raise UserError(f"The reward {self.name} returned {scores[row]} for the caption {captions[row]!r}.")
        return scores


def _check_range(what: str, values: np.ndarray, limit: int) -> None:
    if values.size and not 0 <= values.min() <= values.max() < limit:
        raise ValueError(f"{what} ids must lie in 0..{limit - 1}, got {values.min()}..{values.max()}.")


@kernel
def _distinct_rows(tokens: np.ndarray, images: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each (image, caption) once, with only EOS after its end, and the place of every given row among them."""
    lengths = row_lengths(tokens, False)
    table = np.full(table_size(len(images)), EMPTY, np.int64)
    distinct, distinct_images = np.empty_like(tokens), np.empty_like(images)
    inverse = np.empty_like(images)
    count = 0
    for row in range(len(images)):
        key = distinct_images[count] = images[row]
        for position in range(tokens.shape[1]):
            token = distinct[count, position] = tokens[row, position] if position < lengths[row] else EOS
            key = key * 1_000_003 + token
        slot = first_slot(key, len(table))
        while table[slot] != EMPTY:
            differences = distinct_images[table[slot]] ^ images[row]
            for position in range(tokens.shape[1]):
                differences |= distinct[table[slot], position] ^ distinct[count, position]
            if not differences:
                break
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] == EMPTY:
            table[slot] = count
            count += 1
        inverse[row] = table[slot]
    return distinct[:count], distinct_images[:count], inverse
