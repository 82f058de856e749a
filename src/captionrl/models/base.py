"""What every decoder provides. Decoding and objectives are written once on top of it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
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
    """Built from the features' channels, the vocabulary's size, a width and any options. Computes in its own dtype."""

    features: ClassVar[Literal["pooled", "spatial"]]
    fixed_shapes = False  # Whether `teacher_force` takes a padded packing without waiting for the device.
    normalize = False  # The model's setting of that name.
    padded = False  # Whether regions that are zero in every channel are padding.

    def __init__(self, channels: int, vocabulary: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.output = Linear(width, vocabulary)
        self.recordings: dict[Hashable, Any] = {}  # Its CUDA graphs.

    @torch.no_grad()
    def quick_start(self, counts: Tensor) -> None:
        """Begin at the words' frequencies [vocabulary]. Left to learn them, the hidden units saturate first."""
        self.output.bias.copy_(((counts + 1) / (counts + 1.0).mean()).log())

    def embed(self, features: Tensor) -> Tensor:
        """The work on each image that comes before any dropout. Sampling and scoring share it."""
        projected = self.project(features)
        return torch.cat([projected, features.any(2, keepdim=True)], 2) if self.padded else projected

    def regions_and_mask(self, embedded: Tensor) -> tuple[Tensor, Tensor | None]:
        """What `project` gave, and which regions [images, regions] are real, or None if all are."""
        return (embedded[:, :, :-1].contiguous(), embedded[:, :, -1] > 0) if self.padded else (embedded, None)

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
