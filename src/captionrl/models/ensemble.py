"""Several trained decoders as one. Their logits are averaged, so a word's chance is the geometric mean of theirs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, cast

import torch
from torch import Tensor

from captionrl.models.base import Decoder, State
from captionrl.models.dropout import Drop
from captionrl.models.packing import Packing


@dataclass(frozen=True)
class Memory:
    members: list[Any]
    carried: list[int]  # How many tensors each member's state carries.


def joined(features: Sequence[Tensor]) -> Tensor:
    """Each member's features of the same images, as `combine`'s result reads them."""
    return features[0] if len(features) == 1 else torch.cat([each.flatten(1) for each in features], 1)


def combine(members: Sequence[Decoder], shapes: Sequence[Sequence[int]]) -> Decoder:
    """The members share a vocabulary. `shapes` are those of one image's features, for each of them."""
    return members[0] if len(members) == 1 else Ensemble(members, shapes)


class Ensemble(Decoder):
    """The hidden state is the members' side by side, so one product gives the mean of their logits."""

    @torch.no_grad()
    def __init__(self, members: Sequence[Decoder], shapes: Sequence[Sequence[int]]) -> None:
        super().__init__(0, len(members[0].output.bias), sum(member.width for member in members))
        self.output.weight.copy_(torch.cat([member.output.weight for member in members]) / len(members))
        self.output.bias.copy_(torch.stack([member.output.bias for member in members]).mean(0))
        self.members, self.shapes = cast(Sequence[Decoder], torch.nn.ModuleList(members)), shapes

    def project(self, features: Tensor) -> Tensor:
        return features

    def encode(self, embedded: Tensor, drop: Drop) -> Memory:
        parts = embedded.split([math.prod(shape) for shape in self.shapes], 1)
        memories, carried, first = [], [], embedded.new_zeros(1, dtype=torch.int64)
        for member, part, shape in zip(self.members, parts, self.shapes, strict=True):
            memories.append(member.encode(member.embed(part.unflatten(1, shape).contiguous()), drop))
            carried.append(len(member.start(memories[-1], first).carried))
        return Memory(memories, carried)

    @staticmethod
    def _together(states: list[State]) -> State:
        """It looks where the first member with attention does."""
        carried = tuple(tensor for state in states for tensor in (state.hidden, *state.carried))
        attention = next((state.attention for state in states if state.attention is not None), None)
        return State(states[0].images, torch.cat([state.hidden for state in states], 1), carried, attention)

    def start(self, memory: Memory, images: Tensor) -> State:
        return self._together(
            [member.start(own, images) for member, own in zip(self.members, memory.members, strict=True)]
        )

    def step(self, memory: Memory, state: State, words: Tensor, drop: Drop) -> State:
        tensors, states = iter(state.carried), []
        for member, own, count in zip(self.members, memory.members, memory.carried, strict=True):
            states.append(
                member.step(own, State(state.images, next(tensors), tuple(islice(tensors, count))), words, drop)
            )
        return self._together(states)

    def teacher_force(self, memory: Memory, packing: Packing, images: Tensor, drop: Drop) -> Tensor:
        pairs = zip(self.members, memory.members, strict=True)
        return torch.cat([member.teacher_force(own, packing, images, drop) for member, own in pairs], 1)
