"""Lets the steps of a recurrence leave the gradient of what they share to one computation at the end."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Tape = list[tuple[Tensor, ...]]


class Deferred(torch.autograd.Function):
    """Returns a link, which each step takes as an input, so that this backward runs after all of theirs.

    The steps' backward passes append tuples of per-row tensors to `tape`. `finish` gets a sequence for each
    place in those tuples, and returns the gradients of `shared`.
    """

    @staticmethod
    def forward(ctx: Any, tape: Tape, finish: Callable[..., tuple[Tensor, ...]], *shared: Tensor) -> Tensor:
        ctx.tape, ctx.finish = tape, finish
        ctx.set_materialize_grads(False)
        return shared[0].new_empty(0)

    @staticmethod
    def backward(ctx: Any, _: Tensor | None) -> tuple[Tensor | None, ...]:
        columns = list(zip(*ctx.tape, strict=True))
        ctx.tape.clear()
        return None, None, *ctx.finish(*columns)
