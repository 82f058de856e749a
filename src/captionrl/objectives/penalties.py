"""What any objective's loss can have added: an entropy bonus, and a KL term to the model that the run started from."""

import copy

import torch
from torch import Tensor

from captionrl.config.methods import Method
from captionrl.decoding.policy import score
from captionrl.errors import UserError
from captionrl.hardware import Hardware
from captionrl.models.base import Decoder
from captionrl.objectives.base import Batch, Update
from captionrl.objectives.ppo import MAX_LOG_RATIO


class Penalties:
    """Both are sums over the tokens that the objective scored last."""

    def __init__(self, method: Method, start: Decoder, hardware: Hardware) -> None:
        self._method = method
        self._start = copy.deepcopy(start).to(hardware.device, hardware.dtype) if method.kl_weight else None

    def __call__(self, update: Update, batch: Batch) -> Update:
        if not (self._method.entropy_bonus or self._start):
            return update
        if (scored := batch.scored) is None:
            raise UserError("entropy_bonus and kl_weight need an objective that calls batch.score.")
        penalty, logs = -self._method.entropy_bonus * scored.entropies.sum(), update.logs
        if self._start:
            gap = self._start_log_probs(self._start, batch, scored.tokens) - scored.log_probs
            log_ratio = scored.forced.take(gap).clamp(max=MAX_LOG_RATIO)
            divergence = log_ratio.exp() - 1 - log_ratio  # Never negative, and its mean is KL(policy ‖ start).
            penalty = penalty + self._method.kl_weight * divergence.sum()
            logs = logs | {"kl_start": divergence.detach().mean()}
        warming_up = batch.epoch < 0  # The policy must not move yet.
        return Update(update.loss if warming_up else update.loss + penalty, update.count, logs)

    @staticmethod
    @torch.no_grad()
    def _start_log_probs(start: Decoder, batch: Batch, tokens: Tensor) -> Tensor:
        """With the batch's dropout masks, so that the divergence begins at 0. Later updates of a batch reuse them."""
        if batch.at_start is None or not torch.equal(batch.at_start.tokens, tokens):
            batch.at_start = score(start, start.embed(batch.features), batch.dropout, batch.images, tokens)
        return batch.at_start.log_probs
