"""What the Triton kernels share."""

import triton
import triton.language as tl
from torch import Tensor

TILE = 8192  # Elements that a program holds at once.


def tile(rows: int, columns: int) -> tuple[int, int]:
    """Powers of two: as many of the rows as fit, and all of the columns."""
    width = triton.next_power_of_2(columns)
    return max(1, min(triton.next_power_of_2(rows), TILE // width)), width


def dense(*tensors: Tensor) -> list[Tensor]:
    return [tensor.contiguous() for tensor in tensors]


@triton.jit
def program(axis: tl.constexpr) -> tl.tensor:
    """In 64 bits, as offsets can pass 2³¹."""
    return tl.program_id(axis).to(tl.int64)


@triton.jit
def read(start: tl.tensor, places: tl.tensor, count: int, other: tl.constexpr = 0.0) -> tl.tensor:
    """start[places] in fp32, and `other` from `count` on."""
    return tl.load(start + places, places < count, other).to(tl.float32)


@triton.jit
def read_tile(start: tl.tensor, stride: int, rows: tl.tensor, height: int, columns: tl.tensor, width: int) -> tl.tensor:
    """[rows, columns] of a matrix in fp32, and zeros outside it."""
    inside = (rows < height)[:, None] & (columns < width)[None, :]
    return tl.load(start + rows[:, None] * stride + columns[None, :], inside, 0.0).to(tl.float32)
