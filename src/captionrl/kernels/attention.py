"""Additive attention of many rows over the regions of a few images."""

from functools import partial
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from captionrl.kernels.cpu import exp, f32, inline, kernel, largest, narrow, widen
from captionrl.kernels.deferred import Deferred, Tape
from captionrl.kernels.gpu import looped, twinned
from captionrl.kernels.rows import cache_order, grouped


def plain_attention(
    keys: Tensor, values: Tensor, vector: Tensor, query: Tensor, images: Tensor, mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    scores = (keys[images] + query[:, None]).tanh() @ vector  # [rows, regions]
    scores = scores if mask is None else scores.masked_fill(~mask[images], -torch.inf)
    weights = scores.softmax(1, dtype=torch.promote_types(scores.dtype, torch.float32))
    return (weights.to(values.dtype)[:, None] @ values[images])[:, 0], weights.detach()


class AdditiveAttention:
    """For one pass over `keys` and `values` [images, regions, width]. A region scores vector · tanh(key + query).
    Regions where `mask` [images, regions] is false get no weight.

    The loops never copy an image's regions for its rows, and never call tanh: it equals 1 − 2s for
    s = 1 / (1 + exp(2 key) exp(2 query)), and the keys' exponentials serve every row and step.
    """

    def __init__(self, keys: Tensor, values: Tensor, vector: Tensor, mask: Tensor | None = None) -> None:
        self._inputs, self._mask = (keys, values, vector), mask
        if looped(keys):
            self._mask = keys.new_ones(keys.shape[:2], dtype=torch.bool) if mask is None else mask
            self._regions = (_doubled_exp(keys), values.detach(), vector.detach().float())
            self._tape: Tape = []
            self._link = Deferred.apply(self._tape, partial(_region_gradients, *self._regions), *self._inputs)

    def __call__(self, query: Tensor, images: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's context [rows, width], and its weights [rows, regions], which carry no gradient."""
        if looped(query):
            return _Attend.apply(query, self._link, images, self._mask, self._regions, self._tape)
        return plain_attention(*self._inputs, query, images, self._mask)


def _doubled_exp(tensor: Tensor) -> Tensor:
    # The clamp keeps products finite. tanh is flat to 17 digits there.
    return tensor.detach().to(torch.float32, copy=True).clamp_(-20, 20).mul_(2).exp_()


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, query: Tensor, link: Tensor, images: Tensor, mask: Tensor, regions: tuple[Tensor, ...], tape: Tape
    ) -> tuple[Tensor, Tensor]:
        keys, values, _ = regions
        context, weights = values.new_empty(len(query), values.shape[2]), keys.new_empty(len(query), keys.shape[1])
        rows = (cache_order(images), images, _doubled_exp(query))
        _forward(*regions, *rows, mask, weights, context)
        ctx.regions, ctx.rows, ctx.tape, ctx.weights = regions, rows, tape, weights.detach()
        ctx.mark_non_differentiable(weights)
        return context, weights

    @staticmethod
    def backward(ctx: Any, d_context: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        _, images, queries = ctx.rows
        d_scores, d_query, d_wide = torch.empty_like(ctx.weights), torch.zeros_like(queries), d_context.float()
        _backward(*ctx.regions, *ctx.rows, ctx.weights, d_wide, d_scores, d_query)
        ctx.tape.append((images, queries, ctx.weights, d_scores, d_wide))
        return d_query.to(d_context.dtype), None, None, None, None, None


def _region_gradients(keys: Tensor, values: Tensor, vector: Tensor, *steps: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    images, *taped = map(torch.cat, steps)
    d_keys, d_values = values.new_empty(keys.shape), values.new_empty(values.shape)
    d_vectors = keys.new_zeros(len(keys), len(vector))
    _backward_regions(keys, vector, *grouped(images, len(keys)), *taped, d_keys, d_values, d_vectors)
    return d_keys, d_values, d_vectors.sum(0).to(values.dtype)


@inline
def _share(key: Any, query: Any) -> Any:
    return f32(1) / (f32(1) + key * query)


@twinned("attention:forward")
@kernel
def _forward(
    keys: np.ndarray,
    values: np.ndarray,
    vector: np.ndarray,
    order: np.ndarray,
    images: np.ndarray,
    queries: np.ndarray,
    mask: np.ndarray,
    weights: np.ndarray,
    context: np.ndarray,
) -> None:
    regions, width = values.shape[1:]
    for place in prange(len(order)):
        row = order[place]
        query, weight, image = queries[row], weights[row], images[row]
        for region in range(regions):
            key, score = keys[image, region], f32(0)
            for j in range(len(vector)):
                score += vector[j] / (f32(1) + key[j] * query[j])
            # The softmax ignores the constant sum of `vector`.
            weight[region] = f32(-2) * score if mask[image, region] else f32(-1e30)
        top, total = largest(weight), f32(0)
        for region in range(regions):
            weight[region] = exp(weight[region] - top) * mask[image, region]
            total += weight[region]
        mixed = np.zeros(width, np.float32)
        for region in range(regions):
            weight[region] /= total
            value, share = values[image, region], weight[region]
            for j in range(width):
                mixed[j] += share * widen(value[j])
        for j in range(width):
            context[row, j] = narrow(mixed[j], context)


@twinned("attention:backward")
@kernel
def _backward(
    keys: np.ndarray,
    values: np.ndarray,
    vector: np.ndarray,
    order: np.ndarray,
    images: np.ndarray,
    queries: np.ndarray,
    weights: np.ndarray,
    d_context: np.ndarray,
    d_scores: np.ndarray,
    d_queries: np.ndarray,
) -> None:
    regions, width = values.shape[1:]
    for place in prange(len(order)):
        row = order[place]
        query, image, d_mixed, d_query, mean = queries[row], images[row], d_context[row], d_queries[row], f32(0)
        for region in range(regions):
            value, d_weight = values[image, region], f32(0)
            for j in range(width):
                d_weight += d_mixed[j] * widen(value[j])
            d_scores[row, region] = d_weight
            mean += weights[row, region] * d_weight
        for region in range(regions):
            key, d_score = keys[image, region], weights[row, region] * (d_scores[row, region] - mean)
            d_scores[row, region] = d_score
            for j in range(len(vector)):
                s = _share(key[j], query[j])
                d_query[j] += d_score * (s - s * s)
        for j in range(len(vector)):
            d_query[j] *= f32(4) * vector[j]


@twinned("attention:backward_regions")
@kernel
def _backward_regions(
    keys: np.ndarray,
    vector: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    queries: np.ndarray,
    weights: np.ndarray,
    d_scores: np.ndarray,
    d_context: np.ndarray,
    d_keys: np.ndarray,
    d_values: np.ndarray,
    d_vectors: np.ndarray,
) -> None:
    regions, width = d_values.shape[1:]
    for image in prange(len(keys)):
        for region in range(regions):
            key = keys[image, region]
            first, second = np.zeros(len(vector), np.float32), np.zeros(len(vector), np.float32)
            d_value = np.zeros(width, np.float32)
            for place in range(starts[image], starts[image + 1]):
                row = order[place]
                query, d_mixed = queries[row], d_context[row]
                d_score, weight = d_scores[row, region], weights[row, region]
                for j in range(len(vector)):
                    s = _share(key[j], query[j])
                    first[j] += d_score * s
                    second[j] += d_score * s * s
                for j in range(width):
                    d_value[j] += weight * d_mixed[j]
            for j in range(len(vector)):
                d_keys[image, region, j] = narrow(f32(4) * vector[j] * (first[j] - second[j]), d_keys)
            for j in range(len(vector)):
                d_vectors[image, j] -= f32(2) * first[j]
            for j in range(width):
                d_values[image, region, j] = narrow(d_value[j], d_values)
