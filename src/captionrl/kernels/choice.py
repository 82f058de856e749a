"""Chooses words from logits: by drawing, or by taking the most likely."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from captionrl.kernels.cpu import exp, f32, fused, kernel, largest, widen
from captionrl.kernels.gpu import looped, twinned
from captionrl.kernels.softmax import normalizers, shifted_sums, wide

GREEDY = -1.0  # In place of a uniform number: take the most likely word.
BLOCK = 256  # Words that a search passes over at once.


def plain_draw(logits: Tensor, sources: Tensor, uniforms: Tensor) -> Tensor:
    cumulative = wide(logits).softmax(1).cumsum(1)[sources]
    drawn = torch.searchsorted(cumulative, uniforms[:, None] * cumulative[:, -1:], right=True)[:, 0]
    return torch.where(uniforms < 0, logits.argmax(1)[sources], drawn.clamp(max=logits.shape[1] - 1))


def draw(logits: Tensor, sources: Tensor, uniforms: Tensor) -> Tensor:
    """For each i, the word at which the cumulative softmax of logits[sources[i]] passes uniforms[i]."""
    if not looped(logits):
        return plain_draw(logits, sources, uniforms)
    words = sources.new_empty(len(sources))
    _draw(logits, sources, uniforms, words)
    return words


def top_words(logits: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The log-probabilities and ids of each row's `count` most likely words, best first."""
    if fused(logits):
        best, words = torch.full((len(logits), count), -torch.inf), torch.zeros(len(logits), count, dtype=torch.int64)
        _top(logits, best, words)
    else:
        best, words = logits.topk(count)
    return wide(best) - normalizers(logits)[0][:, None], words


@twinned("softmax:draw")
@kernel
def _draw(logits: np.ndarray, sources: np.ndarray, uniforms: np.ndarray, words: np.ndarray) -> None:
    size = logits.shape[1]
    blocks = (size + BLOCK - 1) // BLOCK
    tops, cumulative = np.empty(len(logits), np.float32), np.empty((len(logits), blocks + 1), np.float64)
    for source in prange(len(logits)):
        tops[source] = largest(logits[source])
        cumulative[source, 0] = 0
        for block in range(blocks):
            total, _ = shifted_sums(logits[source, block * BLOCK : (block + 1) * BLOCK], tops[source])
            cumulative[source, block + 1] = cumulative[source, block] + total
    for row in prange(len(words)):
        values, top, sums = logits[sources[row]], tops[sources[row]], cumulative[sources[row]]
        word = 0
        if uniforms[row] < 0:
            while word < size - 1 and widen(values[word]) != top:
                word += 1
        else:
            goal, block = uniforms[row] * sums[blocks], 0
            while block < blocks - 1 and sums[block + 1] <= goal:
                block += 1
            word, last = block * BLOCK, min((block + 1) * BLOCK, size) - 1
            reached = sums[block] + exp(widen(values[word]) - top)
            while word < last and reached <= goal:
                word += 1
                reached += exp(widen(values[word]) - top)
        words[row] = word


@kernel
def _top(logits: np.ndarray, best: np.ndarray, words: np.ndarray) -> None:
    size, last = logits.shape[1], best.shape[1] - 1
    for row in prange(len(logits)):
        for start in range(0, size, BLOCK):
            if largest(logits[row, start : start + BLOCK]) <= best[row, last]:
                continue
            for word in range(start, min(start + BLOCK, size)):
                value, place = f32(widen(logits[row, word])), last
                if value > best[row, last]:
                    while place > 0 and value > best[row, place - 1]:
                        best[row, place], words[row, place] = best[row, place - 1], words[row, place - 1]
                        place -= 1
                    best[row, place], words[row, place] = value, word
