"""Top-k and nucleus sampling (Fan et al., 2018; Holtzman et al., 2020), for finished models."""

from collections.abc import Sequence

import torch
from torch import Tensor

from captionrl.config.decoding import Decoding
from captionrl.data.vocabulary import EOS, UNK
from captionrl.decoding.policy import Stepper
from captionrl.decoding.sampling import FREE, complete
from captionrl.kernels.cpu import on_cpu
from captionrl.models.base import Decoder
from captionrl.randomness import seeded


class Truncated(Stepper):
    """UNK and the empty caption go first, then the temperature applies, then `top_k`, then `top_p`."""

    def __init__(self, model: Decoder, embedded: Tensor, decoding: Decoding) -> None:
        super().__init__(model, embedded)
        self._decoding = decoding

    def logits(self, hidden: Tensor, captions: Tensor, position: int) -> Tensor:
        # In fp64 words are drawn by the plain path, which never rounds its way to a word that is ruled out.
        logits = super().logits(hidden, captions, position).double() / self._decoding.temperature
        logits[:, [UNK] if position else [UNK, EOS]] = -torch.inf
        ranked, words = logits.topk(min(self._decoding.top_k or logits.shape[1], logits.shape[1]))
        probs = ranked.softmax(1)
        ranked.masked_fill_(probs.cumsum(1) - probs >= (self._decoding.top_p or 1), -torch.inf)
        return torch.full_like(logits, -torch.inf).scatter_(1, words, ranked)


@torch.no_grad()
def sample_captions(
    model: Decoder, features: Tensor, decoding: Decoding, max_length: int, numbers: Sequence[int]
) -> Tensor:
    """[images × n_best, max_length]. An image's draws depend on the seed and its number, and not on its batch."""
    draws = [torch.rand(decoding.n_best, max_length, generator=seeded(decoding.seed, int(n))) for n in numbers]
    uniforms = torch.cat(draws).to(features.device)
    rows = torch.arange(len(uniforms), device=features.device)
    stepper = Truncated(model, model.embed(features), decoding)
    plan = torch.full_like(uniforms, FREE, dtype=torch.int64)
    return complete(stepper, rows // decoding.n_best, rows, plan, uniforms, share=on_cpu(features))
