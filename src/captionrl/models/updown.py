"""UpDown (Anderson et al., 2018): one LSTM decides where to look, and a second turns what it sees into words."""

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
    image_gates: Tensor  # [images, 4 width], the mean region's share of the first LSTM's gates
    query: Repeated
    from_input: Repeated
    from_hidden: Repeated
    language: Repeated


class UpDown(RecurrentDecoder):
    features = "spatial"

    def __init__(self, channels: int, vocabulary: int, width: int) -> None:
        super().__init__(channels, vocabulary, width)
        self.regions = Linear(channels, width)
        self.image = Linear(channels, width)
        self.words = nn.Parameter(torch.randn(vocabulary, width))
        self.key = Linear(width, width)
        self.query = Linear(width, width)
        self.score = nn.Parameter(torch.empty(width).uniform_(-(width**-0.5), width**-0.5))
        self.from_image = Linear(width, 4 * width)
        self.from_input = Linear(width, 4 * width)
        self.from_hidden = Linear(2 * width, 4 * width)  # Reads the second LSTM's state, then the first's.
        self.language = Linear(3 * width, 4 * width)  # Reads the context, the first LSTM's state, then its own.

    @torch.no_grad()
    def quick_start(self, counts: Tensor) -> None:
        super().quick_start(counts)
        self.language.bias[self.width : 2 * self.width] += 1

    def project(self, features: Tensor) -> Tensor:
        return self.regions(features).relu()

    def embed(self, features: Tensor) -> Tensor:
        """The projected mean of the real regions goes first, as one more region."""
        regions = super().embed(features)
        real = features.any(2).sum(1, keepdim=True) if self.padded else features.shape[1]
        image = self.image(features.sum(1) / real).relu()
        return torch.cat([nn.functional.pad(image, (0, regions.shape[2] - self.width))[:, None], regions], 1)

    def encode(self, embedded: Tensor, drop: Drop) -> Memory:
        regions, mask = self.regions_and_mask(embedded[:, 1:])
        regions, image = drop("regions", regions).contiguous(), drop("image", embedded[:, 0, : self.width]).contiguous()
        attend = AdditiveAttention(self.key(regions), regions, self.score, mask)
        layers = (self.query, self.from_input, self.from_hidden, self.language)
        return Memory(attend, self.from_image(image), *map(Repeated, layers))

    def start(self, memory: Memory, images: Tensor) -> State:
        blank = self.blank_state(images)
        return State(images, blank.hidden, (*blank.carried, blank.hidden, *blank.carried))

    def read_words(self, memory: Memory, words: Tensor, drop: Drop) -> Tensor:
        return memory.from_input(drop("words", take_rows(self.words, words).relu()))

    def recur(self, memory: Memory, state: State, gates: Tensor) -> State:
        cell, looking, looking_cell = state.carried
        gates = memory.from_hidden(torch.cat([state.hidden, looking], 1)).add_(gates)
        looking, looking_cell = lstm_cell(gates.add_(take_rows(memory.image_gates, state.images)), looking_cell)
        context, weights = memory.attend(memory.query(looking), state.images)
        hidden, cell = lstm_cell(memory.language(torch.cat([context, looking, state.hidden], 1)), cell)
        return State(state.images, hidden, (cell, looking, looking_cell), weights)
