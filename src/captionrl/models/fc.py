"""FC (Rennie et al., 2017): a maxout LSTM that reads the pooled image once, before the first word."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from captionrl.kernels.cpu import on_cpu
from captionrl.kernels.linear import Linear, Repeated
from captionrl.kernels.lstm import lstm_cell
from captionrl.kernels.rows import take_rows
from captionrl.models.base import State
from captionrl.models.dropout import Drop
from captionrl.models.recurrent import RecurrentDecoder


@dataclass(frozen=True)
class Memory:
    hidden: Tensor  # [images, width], after reading the image
    cell: Tensor
    from_input: Repeated
    from_hidden: Repeated


class FC(RecurrentDecoder):
    features = "pooled"
    gate_count = 5

    def __init__(self, channels: int, vocabulary: int, width: int) -> None:
        super().__init__(channels, vocabulary, width)
        self.image = Linear(channels, width)
        self.words = nn.Parameter(torch.randn(vocabulary, width))
        self.from_input = Linear(width, self.gate_count * width)
        self.from_hidden = Linear(width, self.gate_count * width)

    def project(self, features: Tensor) -> Tensor:
        if not self.normalize:
            return self.image(features)
        return layer_norm(self.image(layer_norm(features, features.shape[1:])), [self.width])

    def encode(self, embedded: Tensor, drop: Drop) -> Memory:
        from_input = Repeated(self.from_input)
        (blank_cell,) = self.blank_state(embedded).carried
        hidden, cell = lstm_cell(from_input(embedded) + self.from_hidden.bias, blank_cell)
        return Memory(hidden, cell, from_input, Repeated(self.from_hidden))

    def start(self, memory: Memory, images: Tensor) -> State:
        return State(images, take_rows(memory.hidden, images), (take_rows(memory.cell, images),))

    def read_words(self, memory: Memory, words: Tensor, drop: Drop) -> Tensor:
        if not on_cpu(words):
            return memory.from_input(take_rows(self.words, words))
        distinct, inverse = words.unique(return_inverse=True)  # About a fifth.
        return take_rows(memory.from_input(take_rows(self.words, distinct)), inverse)

    def recur(self, memory: Memory, state: State, gates: Tensor) -> State:
        hidden, cell = lstm_cell(memory.from_hidden(state.hidden).add_(gates), *state.carried)
        return State(state.images, hidden, (cell,))
