"""What every decoder provides. Decoding and objectives are written once on top of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from torch import Tensor, nn

from captionrl.kernels.linear import Linear
from captionrl.models.dropout import Drop
from captionrl.models.packing import Packing


@dataclass(frozen=True)
class State:
    """Captions in progress. The first dimension of every tensor is the row."""

    images: Tensor  # [rows], into the memory's images
    hidden: Tensor  # [rows, width], from which the next word is predicted
    carried: tuple[Tensor, ...]  # Whatever else the next step needs.
    attention: Tensor | None = None  # [rows, regions], where the last step looked

    def gather(self, rows: Tensor | slice) -> "State":
        def take(tensor: Tensor) -> Tensor:
            return tensor[rows] if isinstance(rows, slice) else tensor.index_select(0, rows)

        attention = None if self.attention is None else take(self.attention)
        return State(take(self.images), take(self.hidden), tuple(map(take, self.carried)), attention)


class Decoder(nn.Module, ABC):
    """Built from the features' channels, the vocabulary's size and a width. Computes in its parameters' dtype."""

    features: ClassVar[Literal["pooled", "spatial"]]
    normalize = False

    def __init__(self, channels: int, vocabulary: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.output = Linear(width, vocabulary)

    def embed(self, features: Tensor) -> Tensor:
        """The work on each image that comes before any dropout. Sampling and scoring share it."""
        return self.project(nn.functional.layer_norm(features, features.shape[-1:]) if self.normalize else features)

    @abstractmethod
    def project(self, features: Tensor) -> Tensor:
        """From [images, channels] or [images, regions, channels] to what `encode` takes."""

    @abstractmethod
    def encode(self, embedded: Tensor, drop: Drop) -> Any:
        """The memory of one pass: all that its steps share. It is valid until the weights change."""

    @abstractmethod
    def start(self, memory: Any, images: Tensor) -> State:
        """A row for each entry of `images`, before its first word."""

    @abstractmethod
    def step(self, memory: Any, state: State, words: Tensor, drop: Drop) -> State:
        """Read one word [rows]. The first word read is EOS."""

    @abstractmethod
    def teacher_force(self, memory: Any, packing: Packing, images: Tensor, drop: Drop) -> Tensor:
        """The hidden states [tokens, width] that `step` would give, for whole captions of `images` [captions]."""
