"""Row lookup, for embeddings and for anything that many rows share."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from captionrl.kernels.cpu import fused, kernel, narrow, on_cpu, widen


def take_rows(table: Tensor, index: Tensor) -> Tensor:
    """table[index] for a 2-d table. A repeated row's gradient is summed in fp32, in a fixed order."""
    if fused(table) and table.requires_grad:
        return _Take.apply(table, index)
    return torch.nn.functional.embedding(index, table)


def grouped(index: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    """order[starts[g] : starts[g + 1]] are the places where `index` is g."""
    ordered, order = index.sort(stable=True)
    return order, torch.searchsorted(ordered, torch.arange(groups + 1, device=index.device))


def cache_order(sources: Tensor) -> Tensor:
    """A CPU takes the rows of one source together, while it is in cache. A GPU takes all at once, and ignores this."""
    return sources.argsort() if on_cpu(sources) else sources


class _Take(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Tensor) -> Tensor:
        ctx.index, ctx.shape = index, table.shape
        return table.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        sums = grad.new_zeros(ctx.shape)
        _sum_groups(grad, *grouped(ctx.index, len(sums)), sums)
        return sums, None


@kernel
def _sum_groups(rows: np.ndarray, order: np.ndarray, starts: np.ndarray, sums: np.ndarray) -> None:
    width = rows.shape[1]
    for group in prange(len(sums)):
        if starts[group] < starts[group + 1]:
            total = np.zeros(width, np.float32)
            for place in range(starts[group], starts[group + 1]):
                row = rows[order[place]]
                for j in range(width):
                    total[j] += widen(row[j])
            for j in range(width):
                sums[group, j] = narrow(total[j], sums)
