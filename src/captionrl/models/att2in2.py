"""Att2in2 (Rennie et al., 2017, in Luo's variant): attention over regions feeds only the LSTM's cell input."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from captionrl.kernels.attention import AdditiveAttention
from captionrl.kernels.linear import Linear, Repeated
from captionrl.kernels.lstm import lstm_cell
from captionrl.kernels.rows import take_rows
from captionrl.models.base import State
from captionrl.models.dropout import Drop
from captionrl.models.recurrent import RecurrentDecoder


@dataclass(frozen=True)
class Memory:
    attend: AdditiveAttention
    query: Repeated
    from_input: Repeated
    from_hidden: Repeated
    from_context: Repeated


class Att2in2(RecurrentDecoder):
    features = "spatial"

    def __init__(self, channels: int, vocabulary: int, width: int) -> None:
        super().__init__(channels, vocabulary, width)
        self.regions = Linear(channels, width)
        self.words = nn.Parameter(torch.randn(vocabulary, width))
        self.key = Linear(width, width)
        self.query = Linear(width, width)
        self.score = nn.Parameter(torch.empty(width).uniform_(-(width**-0.5), width**-0.5))
        self.from_input = Linear(width, 5 * width)
        self.from_hidden = Linear(width, 5 * width)
        self.from_context = Linear(width, 2 * width)

    def project(self, features: Tensor) -> Tensor:
        return self.regions(features).relu()

    def keys_and_values(self, projected: Tensor, drop: Drop) -> tuple[Tensor, Tensor]:
        regions = drop("regions", projected)
        return self.key(regions), regions

    def encode(self, embedded: Tensor, drop: Drop) -> Memory:
        projected, mask = self.regions_and_mask(embedded)
        layers = (self.query, self.from_input, self.from_hidden, self.from_context)
        return Memory(
            AdditiveAttention(*self.keys_and_values(projected, drop), self.score, mask), *map(Repeated, layers)
        )

    def start(self, memory: Memory, images: Tensor) -> State:
        return self.blank_state(images)

    def read_words(self, memory: Memory, words: Tensor, drop: Drop) -> Tensor:
        return memory.from_input(drop("words", take_rows(self.words, words).relu()))

    def recur(self, memory: Memory, state: State, gates: Tensor) -> State:
        context, weights = memory.attend(memory.query(state.hidden), state.images)
        from_context = nn.functional.pad(memory.from_context(context), (3 * self.width, 0))  # Skips the three gates.
        hidden, cell = lstm_cell(memory.from_hidden(state.hidden).add_(gates).add_(from_context), *state.carried)
        return State(state.images, hidden, (cell,), weights)
