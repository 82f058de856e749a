"""Att2in as Rennie et al. (2017) have it: attention mixes the encoder's own regions, and embeddings are plain."""

import torch
from torch import Tensor

from captionrl.kernels.linear import Linear
from captionrl.kernels.rows import take_rows
from captionrl.models.att2in2 import Att2in2, Memory
from captionrl.models.dropout import Drop


class Att2in(Att2in2):
    def __init__(self, channels: int, vocabulary: int, width: int) -> None:
        super().__init__(channels, vocabulary, width)
        del self.regions
        self.key = Linear(channels, width)
        self.from_context = Linear(channels, 2 * width)

    def project(self, features: Tensor) -> Tensor:
        return torch.cat([self.key(features), features], 2)

    def keys_and_values(self, projected: Tensor, drop: Drop) -> tuple[Tensor, Tensor]:
        return projected[:, :, : self.width].contiguous(), projected[:, :, self.width :].contiguous()

    def read_words(self, memory: Memory, words: Tensor, drop: Drop) -> Tensor:
        return memory.from_input(take_rows(self.words, words))
