"""Lays captions out position by position, without their padding."""

from dataclasses import dataclass

import torch
from torch import Tensor

from captionrl.data.vocabulary import EOS


def token_counts(tokens: Tensor) -> Tensor:
    """Of rows [captions, length] padded with EOS: the words, and the first EOS unless the limit came first."""
    return ((tokens != EOS).sum(1) + 1).clamp(max=tokens.shape[1])


@dataclass(frozen=True)
class Packing:
    """All first tokens, then all second tokens, and so on. Long captions lead, so each step's rows are a prefix."""

    captions: Tensor  # [tokens], the caption of each
    positions: Tensor  # [tokens]
    inputs: Tensor  # [tokens], the word read before each is predicted
    sizes: list[int]  # Tokens at each position.
    crowd: int | None = None  # The most tokens that one image has, where that is known without waiting for the device.

    @classmethod
    def of(cls, inputs: Tensor, counts: Tensor) -> "Packing":
        """Position t of a caption reads inputs[caption, t − 1], and the caption has counts[caption] positions."""
        counts, order = counts.sort(descending=True, stable=True)
        present = torch.arange(inputs.shape[1], device=inputs.device)[:, None] < counts  # [length, captions]
        positions, ranks = present.nonzero(as_tuple=True)
        captions = order[ranks]
        read = torch.where(positions > 0, inputs[captions, positions - 1], EOS)
        return cls(captions, positions, read, [size for size in present.sum(1).tolist() if size])

    @classmethod
    def padded(cls, inputs: Tensor, samples: int) -> "Packing":
        """Every position of every caption, so that shapes are fixed. No image has more than `samples` captions."""
        count, length = inputs.shape
        places = torch.arange(count * length, device=inputs.device)
        read = torch.nn.functional.pad(inputs[:, :-1], (1, 0), value=EOS).t().flatten()
        return cls(places % count, places // count, read, [count] * length, samples * length)
