"""FC (Rennie et al., 2017): a maxout LSTM that reads the pooled image once, before the first word."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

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
        import os; self.words.data *= float(os.environ.get("EMB",1)); self.from_hidden.bias.data[width:2*width] += float(os.environ.get("FB",0))

    def project(self, features: Tensor) -> Tensor:
        import os; e = self.image(features * float(os.environ.get("SC",1))); k = float(os.environ.get("LN",0)); return k * nn.functional.layer_norm(e, e.shape[-1:]) if k else e

    def encode(self, embedded: Tensor, drop: Drop) -> Memory:
        from_input = Repeated(self.from_input)
        (blank_cell,) = self.blank_state(embedded).carried
        hidden, cell = lstm_cell(from_input(embedded) + self.from_hidden.bias, blank_cell)
        return Memory(hidden, cell, from_input, Repeated(self.from_hidden))

    def start(self, memory: Memory, images: Tensor) -> State:
        return State(images, take_rows(memory.hidden, images), (take_rows(memory.cell, images),))

    def read_words(self, memory: Memory, words: Tensor, drop: Drop) -> Tensor:
        if words.device.type != "cpu":
            return memory.from_input(take_rows(self.words, words))
        distinct, inverse = words.unique(return_inverse=True)  # About a fifth. On a GPU this would wait for the device.
        return take_rows(memory.from_input(take_rows(self.words, distinct)), inverse)

    def recur(self, memory: Memory, state: State, gates: Tensor) -> State:
        hidden, cell = lstm_cell(memory.from_hidden(state.hidden).add_(gates), *state.carried)
        return State(state.images, hidden, (cell,))
