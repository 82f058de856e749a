"""Scaled dot-product attention with several heads. A `table` [sources, places, 2 width] holds keys, then values."""

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from captionrl.kernels.cpu import exp, f32, fused, kernel, largest, narrow, widen
from captionrl.kernels.gpu import looped, twinned
from captionrl.kernels.rows import cache_order
from captionrl.kernels.softmax import wide


def attend_all(queries: Tensor, table: Tensor, heads: int, mask: Tensor | None = None, causal: bool = False) -> Tensor:
    """For `queries` [sources, n, width]. Places where `mask` [sources, places] is false get no weight."""
    query, key, value = (each.unflatten(2, (heads, -1)).transpose(1, 2) for each in (queries, *table.chunk(2, 2)))
    if fused(queries):  # torch's CPU kernel takes ten times as long over the backward pass of these small shapes.
        scores = (query.float() @ key.float().transpose(2, 3)) * key.shape[3] ** -0.5
        if causal:
            scores = scores + torch.full(scores.shape[2:], -torch.inf).triu(1)
        weights = (scores if mask is None else scores.masked_fill(~mask[:, None, None], -torch.inf)).softmax(3)
        return (weights @ value.float()).to(queries.dtype).transpose(1, 2).flatten(2)
    allowed = None if mask is None else mask[:, None, None]
    return scaled_dot_product_attention(query, key, value, allowed, is_causal=causal).transpose(1, 2).flatten(2)


def attend_once(
    queries: Tensor, table: Tensor, heads: int, sources: Tensor | None = None, mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Without autograd, row i of `queries` [rows, width] over table[sources[i]], or over table[i].

    Also gives the weights [rows, places], as a mean over the heads. The loops copy no source for its rows.
    """
    if looped(queries):
        sources = torch.arange(len(queries), device=queries.device) if sources is None else sources
        mask = table.new_ones(table.shape[:2], dtype=torch.bool) if mask is None else mask
        mixed, queries = queries.new_empty(queries.shape), queries.float()
        weights = queries.new_empty(len(queries), heads, table.shape[1])
        _attend(queries, table, cache_order(sources), sources, mask, weights, mixed)
        return mixed, weights.mean(1)
    rows = slice(None) if sources is None else sources
    keys, values = (each.unflatten(2, (heads, -1)) for each in table[rows].chunk(2, 2))
    scores = wide(torch.einsum("rhd,rphd->rhp", queries.unflatten(1, (heads, -1)), keys)) * keys.shape[3] ** -0.5
    weights = (scores if mask is None else scores.masked_fill(~mask[rows, None], -torch.inf)).softmax(2)
    return torch.einsum("rhp,rphd->rhd", weights.to(values.dtype), values).flatten(1), weights.mean(1)


@twinned("attention:dot")
@kernel
def _attend(
    queries: np.ndarray,
    table: np.ndarray,
    order: np.ndarray,
    sources: np.ndarray,
    mask: np.ndarray,
    weights: np.ndarray,
    mixed: np.ndarray,
) -> None:
    heads, places = weights.shape[1:]
    size = queries.shape[1] // heads
    scale = f32(size**-0.5)
    for turn in prange(len(order)):
        row = order[turn]
        query, real = queries[row].reshape(heads, size), mask[sources[row]]
        source, sums = table[sources[row]].reshape(places, 2 * heads, size), np.zeros((heads, size), np.float32)
        for place in range(places):
            for head in range(heads):
                score = f32(0)
                for j in range(size):
                    score += query[head, j] * widen(source[place, head, j])
                weights[row, head, place] = score * scale if real[place] else f32(-1e30)
        for head in range(heads):
            weight, total = weights[row, head], f32(0)
            top = largest(weight)
            for place in range(places):
                weight[place] = exp(weight[place] - top) * real[place]
                total += weight[place]
            for place in range(places):
                weight[place] /= total
        for place in range(places):
            for head in range(heads):
                share = weights[row, head, place]
                for j in range(size):
                    sums[head, j] += share * widen(source[place, heads + head, j])
        flat = sums.reshape(-1)
        for j in range(len(flat)):
            mixed[row, j] = narrow(flat[j], mixed)
