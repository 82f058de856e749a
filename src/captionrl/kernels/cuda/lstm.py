"""The elementwise part of an LSTM step. A program takes a stretch of one row."""

import triton
import triton.language as tl
from torch import Tensor

from captionrl.kernels.cuda.tiles import dense, program, read

STRETCH = 512


def forward(gates: Tensor, cell: Tensor, hidden: Tensor, next_cell: Tensor) -> None:
    _launch(_forward, dense(gates, cell), hidden, next_cell)


def backward(*tensors: Tensor) -> None:
    _launch(_backward, dense(*tensors[:-2]), *tensors[-2:])


def _launch(kernel: triton.JITFunction, inputs: list[Tensor], *outputs: Tensor) -> None:
    rows, width = inputs[1].shape
    kernel[rows, triton.cdiv(width, STRETCH)](*inputs, *outputs, width, inputs[0].shape[1] // width, STRETCH)


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _activations(gates: tl.tensor, j: tl.tensor, width: tl.constexpr, parts: tl.constexpr) -> tuple:
    """The three gates, the cell's input, and whether a maxout took its first half."""
    first, last = read(gates + 3 * width, j, width), read(gates + (parts - 1) * width, j, width)
    candidate = tl.where(first >= last, first, last) if parts == 5 else _tanh(first)
    admit, keep, emit = read(gates, j, width), read(gates + width, j, width), read(gates + 2 * width, j, width)
    return tl.sigmoid(admit), tl.sigmoid(keep), tl.sigmoid(emit), candidate, first >= last


@triton.jit
def _forward(
    gates: tl.tensor,
    cell: tl.tensor,
    hidden: tl.tensor,
    next_cell: tl.tensor,
    width: tl.constexpr,
    parts: tl.constexpr,
    stretch: tl.constexpr,
) -> None:
    row, j = program(0) * width, program(1) * stretch + tl.arange(0, stretch)
    admit, keep, emit, candidate, _ = _activations(gates + row * parts, j, width, parts)
    new = keep * read(cell + row, j, width) + admit * candidate
    tl.store(next_cell + row + j, new, j < width)
    tl.store(hidden + row + j, emit * _tanh(new), j < width)


@triton.jit
def _backward(
    gates: tl.tensor,
    cell: tl.tensor,
    next_cell: tl.tensor,
    d_hidden: tl.tensor,
    d_next_cell: tl.tensor,
    d_gates: tl.tensor,
    d_cell: tl.tensor,
    width: tl.constexpr,
    parts: tl.constexpr,
    stretch: tl.constexpr,
) -> None:
    row, j = program(0) * width, program(1) * stretch + tl.arange(0, stretch)
    admit, keep, emit, candidate, took_first = _activations(gates + row * parts, j, width, parts)
    squashed, d_emitted = _tanh(read(next_cell + row, j, width)), read(d_hidden + row, j, width)
    d_new = read(d_next_cell + row, j, width) + d_emitted * emit * (1 - squashed * squashed)
    d_parts, inside = d_gates + row * parts + j, j < width
    tl.store(d_parts, d_new * candidate * admit * (1 - admit), inside)
    tl.store(d_parts + width, d_new * read(cell + row, j, width) * keep * (1 - keep), inside)
    tl.store(d_parts + 2 * width, d_emitted * squashed * emit * (1 - emit), inside)
    if parts == 5:
        tl.store(d_parts + 3 * width, tl.where(took_first, d_new * admit, 0.0), inside)
        tl.store(d_parts + 4 * width, tl.where(took_first, 0.0, d_new * admit), inside)
    else:
        tl.store(d_parts + 3 * width, d_new * admit * (1 - candidate * candidate), inside)
    tl.store(d_cell + row + j, d_new * keep, inside)
