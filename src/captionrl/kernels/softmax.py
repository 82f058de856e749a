"""From hidden states to the log-probabilities of chosen words, without a table of all log-probabilities."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from captionrl.kernels.cpu import exp, f32, inline, kernel, largest, narrow, on_cpu, widen
from captionrl.kernels.gpu import looped, twinned
from captionrl.kernels.linear import Linear, packed, pad_rows, parameter_gradients, product


def wide(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def plain_normalizers(logits: Tensor) -> tuple[Tensor, Tensor]:
    logits = wide(logits)
    normalizer = logits.logsumexp(1)
    return normalizer, normalizer - (logits.softmax(1) * logits).sum(1)


def normalizers(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's log-sum-exp and entropy, in fp32."""
    if not looped(logits):
        return plain_normalizers(logits)
    normalizer, entropy = (logits.new_empty(len(logits), dtype=torch.float32) for _ in range(2))
    _normalize(logits, normalizer, entropy)
    return normalizer, entropy


def word_log_probs(hidden: Tensor, layer: Linear, words: Tensor) -> tuple[Tensor, ...]:
    """log softmax(layer(hidden)) at `words` [n, k], then each row's entropy and log-sum-exp [n], all in fp32."""
    padded = pad_rows(hidden)  # Here it costs a narrow copy. Later it would cost a copy of the logits.
    words = torch.nn.functional.pad(words, (0, 0, 0, len(padded) - len(hidden)))
    return tuple(each[: len(hidden)] for each in _LogProbs.apply(padded, layer.weight, layer.bias, words))


class _LogProbs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor, words: Tensor) -> tuple[Tensor, ...]:
        weight = weight if on_cpu(weight) else packed(weight)
        logits = product(hidden, weight, bias)  # [n, vocabulary]
        normalizer, entropy = normalizers(logits)
        log_probs = wide(logits.gather(1, words)) - normalizer[:, None]
        ctx.save_for_backward(hidden, weight, words, logits, normalizer, entropy, log_probs)
        if logits.dtype == torch.bfloat16:
            # bf16 rounds a logit near 10 by up to 0.03, which over a caption is a third of PPO's clipping range.
            # The first word's logit is taken again in fp32. The other words' errors average out in the normalizer.
            first = words[:, 0]
            columns = weight.gather(1, first.expand(len(weight), -1)).t()
            exact = (hidden.float() * columns).sum(1) + bias[first] - normalizer
            correction = (exact.exp() - log_probs[:, 0].exp()).log1p()
            log_probs = torch.where(words == first[:, None], exact[:, None], log_probs) - correction[:, None]
        return log_probs, entropy, normalizer

    @staticmethod
    def backward(ctx: Any, grad: Tensor, d_entropy: Tensor, d_normalizer: Tensor) -> tuple[Tensor | None, ...]:
        hidden, weight, words, logits, normalizer, entropy, log_probs = ctx.saved_tensors
        # Apart from the chosen words' own terms, a logit's gradient is p (offset + slope log p).
        offset, slope = d_normalizer - grad.sum(1) - d_entropy * entropy, -d_entropy

        def shared(log_probs: Tensor) -> Tensor:
            return log_probs.exp() * torch.addcmul(offset[:, None], slope[:, None], log_probs)

        # The logits become their own gradient. Autograd refuses a second backward pass, as they have changed.
        if looped(logits):
            _to_scaled_softmax(logits, normalizer, offset, slope)
        else:
            logits.copy_(shared(wide(logits) - normalizer[:, None]))
        # At the chosen words two nearly equal terms cancel, so those entries are worked out in fp32.
        own = ((words[:, :, None] == words[:, None]) * grad[:, None]).sum(2)
        logits.scatter_(1, words, (own + shared(log_probs)).to(logits.dtype))
        return product(logits, weight.t()), *parameter_gradients([hidden], [logits]), None


@inline
def shifted_sums(logits: np.ndarray, top: Any) -> tuple[Any, Any]:
    """The sums of exp(x) and of x exp(x), for x = logit − top."""
    total, moment = f32(0), f32(0)
    for j in range(len(logits)):
        shifted = widen(logits[j]) - top
        term = exp(shifted)
        total += term
        moment += term * shifted
    return total, moment


@twinned("softmax:normalize")
@kernel
def _normalize(logits: np.ndarray, normalizer: np.ndarray, entropy: np.ndarray) -> None:
    for row in prange(len(logits)):
        top = largest(logits[row])
        total, moment = shifted_sums(logits[row], top)
        normalizer[row] = top + np.log(total)
        entropy[row] = np.log(total) - moment / total


@twinned("softmax:to_scaled_softmax")
@kernel
def _to_scaled_softmax(logits: np.ndarray, normalizer: np.ndarray, offsets: np.ndarray, slopes: np.ndarray) -> None:
    for row in prange(len(logits)):
        values, shift, offset, slope = logits[row], normalizer[row], offsets[row], slopes[row]
        for j in range(len(values)):
            # The floor avoids denormal products, which some processors take a hundred times as long over.
            shifted = widen(values[j]) - shift
            values[j] = narrow((offset + slope * shifted) * exp(f32(-40) if shifted < f32(-40) else shifted), logits)
