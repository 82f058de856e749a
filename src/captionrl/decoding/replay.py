"""Runs fixed-shape decoding as one CUDA graph, as launching its hundreds of small kernels takes longer than they do."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from captionrl.models.base import Decoder
from captionrl.models.dropout import Dropout

Work = Callable[..., tuple[Tensor, ...]]  # Takes a model, its dropout, tensors, and options by keyword.
KEPT = 8  # Recordings for each model. A run needs a few: its batch, its last batch, and the same in validation.


def record(call: Callable[[], tuple[Tensor, ...]]) -> Callable[[], tuple[Tensor, ...]]:
    """The result repeats `call`'s kernels on the very tensors that it read and wrote."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        call()  # Libraries set themselves up on first use, which cannot be recorded.
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):  # Another thread is reading features.
        outputs = call()

    def replay() -> tuple[Tensor, ...]:
        graph.replay()
        return outputs

    return replay


def records(tensor: Tensor) -> bool:
    return tensor.is_cuda and os.environ.get("CAPTIONRL_CUDA_GRAPHS") != "0"


@dataclass(frozen=True)
class Recording:
    dropout: Dropout
    inputs: list[Tensor]
    replay: Callable[[], tuple[Tensor, ...]]


@torch.no_grad()
def replayed(work: Work, model: Decoder, dropout: Dropout, *inputs: Tensor, **options: float) -> tuple[Tensor, ...]:
    """`work` must never wait for the device. Weights are updated in place, so a recording follows them."""
    if not records(inputs[0]):
        return work(model, dropout, *inputs, **options)
    shapes = [tensor.shape for tensor in inputs]
    key = (work, model.output.weight.data_ptr(), dropout.layout, *shapes, *options.items())
    if key not in model.recordings:
        if len(model.recordings) == KEPT:
            del model.recordings[next(iter(model.recordings))]
        own, copies = dropout.unused_copy(), [tensor.clone() for tensor in inputs]
        model.recordings[key] = Recording(own, copies, record(lambda: work(model, own, *copies, **options)))
    recording = model.recordings[key]
    recording.dropout.copy_masks(dropout)
    for copy, tensor in zip(recording.inputs, inputs, strict=True):
        copy.copy_(tensor)
    return tuple(output.clone() for output in recording.replay())
