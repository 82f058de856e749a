"""What the LSTM decoders share: one recurrence serves both stepping and teacher forcing."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from captionrl.kernels.linear import Linear
from captionrl.kernels.softmax import wide
from captionrl.models.base import Decoder, State
from captionrl.models.dropout import Drop
from captionrl.models.packing import Packing


class RecurrentDecoder(Decoder):
    fixed_shapes = True
    words: nn.Parameter  # [vocabulary, width]
    from_hidden: Linear  # To the gates: input, forget, output, then the cell's input.

    @torch.no_grad()
    def quick_start(self, counts: Tensor) -> None:
        super().quick_start(counts)
        self.words.mul_(0.2)  # At unit variance, a word's random start outweighs what a small data set teaches.
        self.from_hidden.bias[self.width : 2 * self.width] += 1

    @abstractmethod
    def read_words(self, memory: Any, words: Tensor, drop: Drop) -> Tensor:
        """The words' share of the gates, [n, gates]. It needs no state, so all positions take one product."""

    @abstractmethod
    def recur(self, memory: Any, state: State, gates: Tensor) -> State:
        """One step, given the words' share of the gates."""

    def blank_state(self, images: Tensor) -> State:
        hidden = self.output.weight.new_zeros(len(images), self.width)
        return State(images, hidden, (wide(hidden),))

    def step(self, memory: Any, state: State, words: Tensor, drop: Drop) -> State:
        return self.recur(memory, state, self.read_words(memory, words, drop))

    def teacher_force(self, memory: Any, packing: Packing, images: Tensor, drop: Drop) -> Tensor:
        state = self.start(memory, images[packing.captions[: packing.sizes[0]]])
        hidden = []
        for gates in self.read_words(memory, packing.inputs, drop).split(packing.sizes):
            if len(gates) < len(state.images):
                state = state.gather(slice(len(gates)))
            state = self.recur(memory, state, gates)
            hidden.append(state.hidden)
        return torch.cat(hidden)
