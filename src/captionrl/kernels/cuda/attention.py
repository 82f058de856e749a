"""Additive and dot-product attention. A program takes one row, and reads its image's regions where they lie."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from captionrl.kernels.cuda.tiles import dense, program, read, read_tile, tile

REGION_TILE = (32, 128)


def _sizes(keys: Tensor, values: Tensor) -> tuple[int, ...]:
    _, regions, key_width = keys.shape
    width = values.shape[2]
    return regions, key_width, width, triton.next_power_of_2(regions), *tile(regions, key_width), *tile(regions, width)


def forward(keys: Tensor, values: Tensor, vector: Tensor, _: Tensor, *rows: Tensor) -> None:
    _forward[len(rows[0]),](*dense(keys, values, vector, *rows), *_sizes(keys, values), num_warps=8)


def backward(keys: Tensor, values: Tensor, vector: Tensor, _: Tensor, *rows: Tensor) -> None:
    _backward[len(rows[0]),](*dense(keys, values, vector, *rows), *_sizes(keys, values), num_warps=8)


def backward_regions(keys: Tensor, *others: Tensor) -> None:
    *inputs, d_keys, d_values, d_vectors = others
    (images, regions, key_width), width = keys.shape, d_values.shape[2]
    grid = images, triton.cdiv(regions, REGION_TILE[0]), triton.cdiv(max(key_width, width), REGION_TILE[1])
    parts = d_vectors.new_empty(*grid[:2], key_width)
    sizes = regions, key_width, width, *REGION_TILE
    _backward_regions[grid](*dense(keys, *inputs), d_keys, d_values, parts, *sizes, num_warps=8)  # 4 would spill.
    torch.sum(parts, 1, out=d_vectors)


def dot(queries: Tensor, table: Tensor, _: Tensor, *rows: Tensor) -> None:
    count, heads, places = rows[-2].shape
    size = queries.shape[1] // heads
    tiles = triton.next_power_of_2(places), *tile(places, size)
    _dot[count, heads](*dense(queries, table, *rows), places, heads, size, *tiles, num_warps=2)


@triton.jit
def _softmax(weights: tl.tensor, mask: tl.tensor, count: int, whole: tl.constexpr) -> None:
    """In place. Other threads of the program wrote the scores, and will read the weights."""
    places = tl.arange(0, whole)
    tl.debug_barrier()
    scores = tl.where(tl.load(mask + places, places < count, 0) != 0, read(weights, places, count), float("-inf"))
    terms = tl.exp(scores - tl.max(scores))
    tl.debug_barrier()
    tl.store(weights + places, terms / tl.sum(terms), places < count)
    tl.debug_barrier()


@triton.jit
def _mix(
    weights: tl.tensor,
    values: tl.tensor,
    mixed: tl.tensor,
    stride: int,
    count: int,
    width: int,
    tall: tl.constexpr,
    wide: tl.constexpr,
) -> None:
    j, sums = tl.arange(0, wide), tl.zeros([tall, wide], tl.float32)
    for start in range(0, count, tall):
        places = start + tl.arange(0, tall)
        sums += read(weights, places, count)[:, None] * read_tile(values, stride, places, count, j, width)
    tl.store(mixed + j, tl.sum(sums, 0), j < width)


@triton.jit
def _shares(keys: tl.tensor, query: tl.tensor, places: tl.tensor, regions: int, j: tl.tensor, width: int) -> tl.tensor:
    return 1 / (1 + read_tile(keys, width, places, regions, j, width) * query[None, :])


@triton.jit
def _forward(
    keys: tl.tensor,
    values: tl.tensor,
    vector: tl.tensor,
    images: tl.tensor,
    queries: tl.tensor,
    mask: tl.tensor,
    weights: tl.tensor,
    context: tl.tensor,
    regions: tl.constexpr,
    key_width: tl.constexpr,
    width: tl.constexpr,
    whole: tl.constexpr,
    key_tall: tl.constexpr,
    key_wide: tl.constexpr,
    tall: tl.constexpr,
    wide: tl.constexpr,
) -> None:
    row, j = program(0), tl.arange(0, key_wide)
    first, weight = tl.load(images + row) * regions, weights + row * regions
    query, slope = read(queries + row * key_width, j, key_width), -2 * read(vector, j, key_width)
    for start in range(0, regions, key_tall):
        places = start + tl.arange(0, key_tall)
        shares = _shares(keys + first * key_width, query, places, regions, j, key_width)
        tl.store(weight + places, tl.sum(shares * slope[None, :], 1), places < regions)
    _softmax(weight, mask + first, regions, whole)
    _mix(weight, values + first * width, context + row * width, width, regions, width, tall, wide)


@triton.jit
def _backward(
    keys: tl.tensor,
    values: tl.tensor,
    vector: tl.tensor,
    images: tl.tensor,
    queries: tl.tensor,
    weights: tl.tensor,
    d_context: tl.tensor,
    d_scores: tl.tensor,
    d_queries: tl.tensor,
    regions: tl.constexpr,
    key_width: tl.constexpr,
    width: tl.constexpr,
    whole: tl.constexpr,
    key_tall: tl.constexpr,
    key_wide: tl.constexpr,
    tall: tl.constexpr,
    wide: tl.constexpr,
) -> None:
    row, j, k = program(0), tl.arange(0, key_wide), tl.arange(0, wide)
    first, d_score = tl.load(images + row) * regions, d_scores + row * regions
    d_mixed = read(d_context + row * width, k, width)
    for start in range(0, regions, tall):
        some = start + tl.arange(0, tall)
        value = read_tile(values + first * width, width, some, regions, k, width)
        tl.store(d_score + some, tl.sum(value * d_mixed[None, :], 1), some < regions)
    tl.debug_barrier()
    every = tl.arange(0, whole)
    weight, d_weight = read(weights + row * regions, every, regions), read(d_score, every, regions)
    tl.debug_barrier()
    tl.store(d_score + every, weight * (d_weight - tl.sum(weight * d_weight)), every < regions)
    tl.debug_barrier()
    query, sums = read(queries + row * key_width, j, key_width), tl.zeros([key_tall, key_wide], tl.float32)
    for start in range(0, regions, key_tall):
        places = start + tl.arange(0, key_tall)
        shares = _shares(keys + first * key_width, query, places, regions, j, key_width)
        sums += read(d_score, places, regions)[:, None] * (shares - shares * shares)
    tl.store(d_queries + row * key_width + j, 4 * read(vector, j, key_width) * tl.sum(sums, 0), j < key_width)


@triton.jit
def _backward_regions(
    keys: tl.tensor,
    vector: tl.tensor,
    order: tl.tensor,
    starts: tl.tensor,
    queries: tl.tensor,
    weights: tl.tensor,
    d_scores: tl.tensor,
    d_context: tl.tensor,
    d_keys: tl.tensor,
    d_values: tl.tensor,
    d_vectors: tl.tensor,
    regions: tl.constexpr,
    key_width: tl.constexpr,
    width: tl.constexpr,
    tall: tl.constexpr,
    wide: tl.constexpr,
) -> None:
    """Here a program takes a tile of one image, and goes through all the rows that read it."""
    image, places, j = program(0), program(1) * tall + tl.arange(0, tall), program(2) * wide + tl.arange(0, wide)
    key = read_tile(keys + image * regions * key_width, key_width, places, regions, j, key_width)
    first, second, d_value = tl.zeros_like(key), tl.zeros_like(key), tl.zeros_like(key)
    for turn in range(tl.load(starts + image), tl.load(starts + image + 1)):
        row = tl.load(order + turn)
        shares = 1 / (1 + key * read(queries + row * key_width, j, key_width)[None, :])
        term = read(d_scores + row * regions, places, regions)[:, None] * shares
        first += term
        second += term * shares
        weight = read(weights + row * regions, places, regions)
        d_value += weight[:, None] * read(d_context + row * width, j, width)[None, :]
    rows, real, columns = (image * regions + places)[:, None], (places < regions)[:, None], j[None, :]
    d_key = 4 * read(vector, j, key_width)[None, :] * (first - second)
    tl.store(d_keys + rows * key_width + columns, d_key, real & (columns < key_width))
    tl.store(d_values + rows * width + columns, d_value, real & (columns < width))
    tl.store(
        d_vectors + (image * tl.num_programs(1) + program(1)) * key_width + j, -2 * tl.sum(first, 0), j < key_width
    )


@triton.jit(do_not_specialize=["places"])  # A cache grows with each word.
def _dot(
    queries: tl.tensor,
    table: tl.tensor,
    sources: tl.tensor,
    mask: tl.tensor,
    weights: tl.tensor,
    mixed: tl.tensor,
    places: int,
    heads: tl.constexpr,
    size: tl.constexpr,
    whole: tl.constexpr,
    tall: tl.constexpr,
    wide: tl.constexpr,
) -> None:
    """Here a program takes one head of one row."""
    head, first, j = program(0) * heads + program(1), tl.load(sources + program(0)) * places, tl.arange(0, wide)
    keys, weight = table + (first * 2 * heads + program(1)) * size, weights + head * places
    query = read(queries + head * size, j, size) * size**-0.5
    for start in range(0, places, tall):
        some = start + tl.arange(0, tall)
        key = read_tile(keys, 2 * heads * size, some, places, j, size)
        tl.store(weight + some, tl.sum(key * query[None, :], 1), some < places)
    _softmax(weight, mask + first, places, whole)
    _mix(weight, keys + heads * size, mixed + head * size, 2 * heads * size, places, size, tall, wide)
