"""A trained decoder on disk: fp32 weights, with the vocabulary and the features that they belong to."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from torch import Tensor

from captionrl.errors import UserError
from captionrl.models.base import Decoder
from captionrl.models.catalog import DECODERS
from captionrl.tensor_files import load_tensors, save_tensors

FORMAT = 1


@dataclass(frozen=True)
class Blueprint:
    decoder: str
    width: int
    normalize: bool
    channels: int
    features: str  # The name of the features' folder, which holds a hash of the encoder and the images.
    words: list[str]

    def build(self) -> Decoder:
        model = DECODERS[self.decoder](self.channels, len(self.words), self.width)
        model.normalize = self.normalize
        return model

    def __str__(self) -> str:
        return f"{self.decoder} of width {self.width} with {len(self.words)} words, on the features {self.features}"


def save_model(path: Path, weights: Mapping[str, Tensor], blueprint: Blueprint) -> None:
    save_tensors(path, weights, asdict(blueprint), FORMAT)


def load_model(path: Path, expected: Blueprint) -> Decoder:
    weights, header = load_tensors(path, FORMAT)
    if (found := Blueprint(**header)) != expected:
        differing = ", ".join(key for key, value in asdict(expected).items() if header[key] != value)
        raise UserError(f"{path} holds {found}, but this run needs {expected}. They differ in: {differing}.")
    model = expected.build()
    model.load_state_dict(weights)
    return model
