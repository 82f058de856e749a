"""Passes over rows of logits, which may lie further apart than they are long. A program takes one row."""

import triton
import triton.language as tl
from torch import Tensor

from captionrl.kernels.cuda.tiles import dense, program, read

STRETCH = 2048
NEVER = tl.constexpr(float("-inf"))


def normalize(logits: Tensor, normalizer: Tensor, entropy: Tensor) -> None:
    _launch(_normalize, logits, normalizer, entropy)


def to_scaled_softmax(logits: Tensor, normalizer: Tensor, offsets: Tensor, slopes: Tensor) -> None:
    _launch(_to_scaled_softmax, logits, *dense(normalizer, offsets, slopes))


def draw(logits: Tensor, sources: Tensor, uniforms: Tensor, words: Tensor) -> None:
    _launch(_draw, logits, *dense(sources, uniforms), words)


def _launch(kernel: triton.JITFunction, logits: Tensor, *rows: Tensor) -> None:
    size = logits.shape[1]
    stretch = min(STRETCH, triton.next_power_of_2(size))
    kernel[len(rows[0]),](logits, *rows, logits.stride(0), size, stretch, num_warps=8)


@triton.jit
def _shifted_sums(logits: tl.tensor, size: tl.constexpr, stretch: tl.constexpr) -> tuple:
    """The top logit, and the sums of exp(x) and of x exp(x), for x = logit − top."""
    j, tops = tl.arange(0, stretch), tl.full([stretch], NEVER, tl.float32)
    for start in range(0, size, stretch):
        tops = tl.maximum(tops, read(logits, start + j, size, NEVER))
    top, totals, moments = tl.max(tops), tl.zeros_like(tops), tl.zeros_like(tops)
    for start in range(0, size, stretch):
        shifted = read(logits, start + j, size, NEVER) - top
        totals += tl.exp(shifted)
        moments += tl.exp(shifted) * tl.maximum(shifted, -200.0)  # 0 × −inf would be NaN.
    return top, tl.sum(totals), tl.sum(moments)


@triton.jit
def _normalize(
    logits: tl.tensor,
    normalizer: tl.tensor,
    entropy: tl.tensor,
    stride: int,
    size: tl.constexpr,
    stretch: tl.constexpr,
) -> None:
    row = program(0)
    top, total, moment = _shifted_sums(logits + row * stride, size, stretch)
    tl.store(normalizer + row, top + tl.log(total))
    tl.store(entropy + row, tl.log(total) - moment / total)


@triton.jit
def _to_scaled_softmax(
    logits: tl.tensor,
    normalizer: tl.tensor,
    offsets: tl.tensor,
    slopes: tl.tensor,
    stride: int,
    size: tl.constexpr,
    stretch: tl.constexpr,
) -> None:
    row = program(0)
    shift, offset, slope = tl.load(normalizer + row), tl.load(offsets + row), tl.load(slopes + row)
    for start in range(0, size, stretch):
        j = start + tl.arange(0, stretch)
        shifted = read(logits + row * stride, j, size, -200.0) - shift
        tl.debug_barrier()  # In a short row, several threads read each place that one of them overwrites.
        tl.store(logits + row * stride + j, (offset + slope * shifted) * tl.exp(shifted), j < size)


@triton.jit
def _draw(
    logits: tl.tensor,
    sources: tl.tensor,
    uniforms: tl.tensor,
    words: tl.tensor,
    stride: int,
    size: tl.constexpr,
    stretch: tl.constexpr,
) -> None:
    row = program(0)
    values, uniform = logits + tl.load(sources + row) * stride, tl.load(uniforms + row).to(tl.float32)
    top, total, _ = _shifted_sums(values, size, stretch)
    drawn, likeliest = tl.full([stretch], size, tl.int32), tl.full([stretch], size - 1, tl.int32)
    left = uniform * total
    for start in range(0, size, stretch):
        j = start + tl.arange(0, stretch)
        value = read(values, j, size, NEVER)
        terms = tl.exp(value - top)
        drawn = tl.minimum(drawn, tl.where((tl.cumsum(terms, 0) > left) & (terms > 0), j, size))
        likeliest = tl.minimum(likeliest, tl.where(value == top, j, size))
        left -= tl.sum(terms)
    word = tl.min(drawn)  # Rounding can leave none.
    tl.store(words + row, tl.where((uniform < 0) | (word == size), tl.min(likeliest), word))
