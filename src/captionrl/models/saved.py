"""A trained decoder on disk: fp32 weights, with the vocabulary and the features that they belong to."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from captionrl.errors import UserError
from captionrl.models.base import Decoder
from captionrl.models.catalog import decoder_class
from captionrl.tensor_files import load_tensors, save_tensors

FORMAT = 1


@dataclass(frozen=True)
class Blueprint:
    decoder: str
    width: int
    normalize: bool
    channels: int
    padded: bool
    max_length: int
    features: str | None  # The name of their folder, which holds a hash of the encoder and the images. None is any.
    words: list[str]
    options: dict[str, Any] = field(default_factory=dict)

    def build(self) -> Decoder:
        model = decoder_class(self.decoder)(self.channels, len(self.words), self.width, **self.options)
        model.normalize, model.padded = self.normalize, self.padded
        return model

    def __str__(self) -> str:
        features = f"the features {self.features}" if self.features else f"{self.channels} channels"
        return f"{self.decoder} of width {self.width} with {len(self.words)} words, on {features}"


def save_model(path: Path, weights: Mapping[str, Tensor], blueprint: Blueprint) -> None:
    save_tensors(path, weights, asdict(blueprint), FORMAT)


def _matching_weights(path: Path, expected: Blueprint, *free: str) -> dict[str, Tensor]:
    weights, header = load_tensors(path, FORMAT)
    header = asdict(Blueprint(**header))
    compared = {key: value for key, value in asdict(expected).items() if value is not None and key not in free}
    if differing := ", ".join(key for key, value in compared.items() if header[key] != value):
        raise UserError(f"{path} holds {Blueprint(**header)}, but {expected} is needed. They differ in: {differing}.")
    return weights


def load_model(path: Path, expected: Blueprint) -> Decoder:
    model = expected.build()
    model.load_state_dict(_matching_weights(path, expected))
    return model


def load_into_larger(path: Path, model: Decoder, blueprint: Blueprint) -> None:
    """For fine-tuning. The model's words begin with the saved ones, and its new words keep their fresh weights."""
    targets = model.state_dict()
    for name, weight in _matching_weights(path, blueprint, "padded", "max_length", "features", "words").items():
        targets[name][tuple(map(slice, weight.shape))] = weight
