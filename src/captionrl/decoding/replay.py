"""Runs work of fixed shapes as CUDA graphs, as launching its hundreds of small kernels takes longer than they do.

The work must never wait for the device. Weights are updated in place, so a recording follows them.
"""

import copy
import os
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from captionrl.models.base import Decoder
from captionrl.models.dropout import Dropout

Call = Callable[[], tuple[Tensor, ...]]
Work = Callable[..., tuple[Tensor, ...]]  # Takes a model, its dropout, tensors, and options by keyword.
KEPT = 12  # Recordings for each model. A run samples, scores and validates at two or three sizes of batch.


def _replay(graph: torch.cuda.CUDAGraph, outputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    graph.replay()
    return outputs


def record(*calls: Call) -> list[Call]:
    """Each result repeats its call's kernels on the very tensors that it read and wrote. Keep to their order."""
    side, pool, replays = torch.cuda.Stream(), torch.cuda.graph_pool_handle(), list[Call]()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for call in calls:
            call()  # Libraries set themselves up on first use, which cannot be recorded.
    torch.cuda.current_stream().wait_stream(side)
    for call in calls:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool, side, capture_error_mode="thread_local"):  # Another thread reads features.
            replays.append(partial(_replay, graph, call()))
    return replays


def records(tensor: Tensor) -> bool:
    return tensor.is_cuda and os.environ.get("CAPTIONRL_CUDA_GRAPHS") != "0"


class Recording:
    """Holds its own masks and inputs, which each batch overwrites."""

    def __init__(self, work: Work, model: Decoder, dropout: Dropout, inputs: Sequence[Tensor]) -> None:
        self._dropout, self._inputs = dropout.unused_copy(), [tensor.detach().clone() for tensor in inputs]
        self._replays = record(*self._calls(work, model))

    def _calls(self, work: Work, model: Decoder) -> list[Call]:
        return [lambda: work(model, self._dropout, *self._inputs)]

    @torch.no_grad()
    def forward(self, dropout: Dropout, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        self._dropout.copy_masks(dropout)
        for own, tensor in zip(self._inputs, inputs, strict=True):
            own.copy_(tensor)
        return tuple(output.clone() for output in self._replays[0]())


class Differentiable(Recording):
    """Also records the backward pass, from the work's one output to its first input and the weights."""

    def _calls(self, work: Work, model: Decoder) -> list[Call]:
        # A twin with the same memory keeps the recording apart from whatever autograd holds of the model's weights.
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        aliases = {id(weight): nn.Parameter(weight.detach()) for weight in weights}
        twin = copy.deepcopy(model, {**aliases, id(model.recordings): {}})
        leaves, outputs = [self._inputs[0].requires_grad_(), *aliases.values()], list[Tensor]()
        self.waiting: weakref.WeakSet[Any] = weakref.WeakSet()  # The pass whose activations the recording holds.
        self._d_output: list[Tensor] = []

        def forward() -> tuple[Tensor]:
            outputs[:] = work(twin, self._dropout, *self._inputs)
            self._d_output = self._d_output or [torch.zeros_like(outputs[0])]
            return (outputs[0].detach(),)

        def backward() -> tuple[Tensor]:
            grads = torch.autograd.grad(outputs.pop(), leaves, self._d_output, allow_unused=True)
            self.weights = [weight for weight, grad in zip(weights, grads[1:], strict=True) if grad is not None]
            return (torch.cat([grad.flatten() for grad in grads if grad is not None]),)

        return [torch.enable_grad()(forward), backward]

    def backward(self, d_output: Tensor) -> list[Tensor]:
        self._d_output[0].copy_(d_output)
        leaves = [self._inputs[0], *self.weights]
        grads = self._replays[1]()[0].clone().split([leaf.numel() for leaf in leaves])
        return [grad.view(leaf.shape) for grad, leaf in zip(grads, leaves, strict=True)]


class _Replayed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, recording: Differentiable, dropout: Dropout, inputs: Sequence[Tensor], *_: Tensor) -> Tensor:
        ctx.recording = recording
        recording.waiting.add(ctx)
        return recording.forward(dropout, inputs)[0]

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        if ctx not in ctx.recording.waiting:
            raise RuntimeError("A pass over captions can be differentiated only once.")
        ctx.recording.waiting.clear()
        return None, None, None, *ctx.recording.backward(d_output)


Kind = TypeVar("Kind", bound=Recording)


def _recording(
    kind: type[Kind], work: Work, model: Decoder, dropout: Dropout, inputs: Sequence[Tensor], options: dict[str, float]
) -> Kind:
    shapes = [tensor.shape for tensor in inputs]
    key = (kind, work, model.output.weight.data_ptr(), dropout.layout, *shapes, *options.items())
    if key not in model.recordings:
        if len(model.recordings) == KEPT:
            del model.recordings[next(iter(model.recordings))]
        model.recordings[key] = kind(partial(work, **options), model, dropout, inputs)
    return model.recordings[key]


@torch.no_grad()
def replayed(work: Work, model: Decoder, dropout: Dropout, *inputs: Tensor, **options: float) -> tuple[Tensor, ...]:
    if not records(inputs[0]):
        return work(model, dropout, *inputs, **options)
    return _recording(Recording, work, model, dropout, inputs, options).forward(dropout, inputs)


def replayed_with_gradient(work: Work, model: Decoder, dropout: Dropout, *inputs: Tensor, **options: float) -> Tensor:
    """For work with one output. The gradient reaches the first input and the weights."""
    if not torch.is_grad_enabled():
        return replayed(work, model, dropout, *inputs, **options)[0]
    if records(inputs[0]):
        recording = _recording(Differentiable, work, model, dropout, inputs, options)
        if not recording.waiting:  # An objective may score several sets of captions before its backward pass.
            return _Replayed.apply(recording, dropout, inputs, inputs[0], *recording.weights)
    return work(model, dropout, *inputs, **options)[0]
