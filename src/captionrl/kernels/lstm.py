"""The elementwise part of an LSTM step."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from captionrl.kernels.cpu import f32, kernel, narrow, sigmoid, tanh, widen
from captionrl.kernels.gpu import looped, twinned


def plain_lstm_cell(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    admit, keep, emit, *inputs = gates.to(cell.dtype).split(cell.shape[1], dim=1)
    candidate = inputs[0].tanh() if len(inputs) == 1 else torch.where(inputs[0] >= inputs[1], *inputs)
    cell = keep.sigmoid() * cell + admit.sigmoid() * candidate
    return (emit.sigmoid() * cell.tanh()).to(gates.dtype), cell


def lstm_cell(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """The next hidden state and cell. The cell [rows, width] stays in fp32.

    `gates` holds the input, forget and output gates, then the cell input: [rows, 4 width] for the usual tanh,
    [rows, 5 width] for a 2-way maxout.
    """
    return _Cell.apply(gates, cell) if looped(gates) else plain_lstm_cell(gates, cell)


class _Cell(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        hidden, next_cell = gates.new_empty(cell.shape), cell.new_empty(cell.shape)
        _forward(gates, cell, hidden, next_cell)
        ctx.save_for_backward(gates, cell, next_cell)
        return hidden, next_cell

    @staticmethod
    def backward(ctx: Any, d_hidden: Tensor, d_next_cell: Tensor) -> tuple[Tensor, Tensor]:
        gates, cell, next_cell = ctx.saved_tensors
        d_gates, d_cell = gates.new_empty(gates.shape), cell.new_empty(cell.shape)
        _backward(gates, cell, next_cell, d_hidden, d_next_cell, d_gates, d_cell)
        return d_gates, d_cell


# Each loop writes one array: with more, the compiler gives up on checking overlaps and does not vectorise.


@twinned("lstm:forward")
@kernel
def _forward(gates: np.ndarray, cell: np.ndarray, hidden: np.ndarray, next_cell: np.ndarray) -> None:
    width = cell.shape[1]
    for row in prange(len(cell)):
        parts = gates[row].reshape(-1, width)
        admit, keep, emit, first, last = parts[0], parts[1], parts[2], parts[3], parts[-1]
        old, new = cell[row], next_cell[row]
        if len(parts) == 5:
            for j in range(width):
                new[j] = widen(first[j]) if widen(first[j]) >= widen(last[j]) else widen(last[j])
        else:
            for j in range(width):
                new[j] = tanh(widen(first[j]))
        for j in range(width):
            new[j] = sigmoid(widen(keep[j])) * old[j] + sigmoid(widen(admit[j])) * new[j]
        for j in range(width):
            hidden[row, j] = narrow(sigmoid(widen(emit[j])) * tanh(new[j]), hidden)


@twinned("lstm:backward")
@kernel
def _backward(
    gates: np.ndarray,
    cell: np.ndarray,
    next_cell: np.ndarray,
    d_hidden: np.ndarray,
    d_next_cell: np.ndarray,
    d_gates: np.ndarray,
    d_cell: np.ndarray,
) -> None:
    width, one = cell.shape[1], f32(1)
    for row in prange(len(cell)):
        parts, d_parts = gates[row].reshape(-1, width), d_gates[row].reshape(-1, width)
        scratch = np.empty((6, width), np.float32)
        admit, keep, emit = scratch[0], scratch[1], scratch[2]
        squashed, candidate, d_new = scratch[3], scratch[4], scratch[5]
        for gate in range(3):
            for j in range(width):
                scratch[gate, j] = sigmoid(widen(parts[gate, j]))
        for j in range(width):
            squashed[j] = tanh(next_cell[row, j])
        for j in range(width):
            d_new[j] = d_next_cell[row, j] + widen(d_hidden[row, j]) * emit[j] * (one - squashed[j] * squashed[j])
        if len(parts) == 5:
            for j in range(width):
                candidate[j] = widen(parts[3, j]) if widen(parts[3, j]) >= widen(parts[4, j]) else widen(parts[4, j])
            for j in range(width):
                d_parts[3, j] = narrow(d_new[j] * admit[j] * f32(widen(parts[3, j]) == candidate[j]), d_gates)
            for j in range(width):
                d_parts[4, j] = narrow(d_new[j] * admit[j] * f32(widen(parts[3, j]) != candidate[j]), d_gates)
        else:
            for j in range(width):
                candidate[j] = tanh(widen(parts[3, j]))
            for j in range(width):
                d_parts[3, j] = narrow(d_new[j] * admit[j] * (one - candidate[j] * candidate[j]), d_gates)
        for j in range(width):
            d_parts[0, j] = narrow(d_new[j] * candidate[j] * admit[j] * (one - admit[j]), d_gates)
        for j in range(width):
            d_parts[1, j] = narrow(d_new[j] * cell[row, j] * keep[j] * (one - keep[j]), d_gates)
        for j in range(width):
            d_parts[2, j] = narrow(widen(d_hidden[row, j]) * squashed[j] * emit[j] * (one - emit[j]), d_gates)
        for j in range(width):
            d_cell[row, j] = d_new[j] * keep[j]
