"""SCST-PPO (Kuang and Lu, 2018): several clipped updates on each batch of self-critical samples.

The ratio is exp(Σ log π − Σ log π_old), as in the authors' code. The paper prints the quotient of the two sums,
which would push good captions down.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from captionrl.config.methods import ProximalPolicy
from captionrl.objectives.base import Batch, Objective, Update
from captionrl.objectives.scst import self_critical_samples

MAX_LOG_RATIO = 20  # Keeps the loss finite when an update makes a very unlikely caption likely.


def clipped_loss(log_ratio: Tensor, advantage: Tensor, epsilon: float | None) -> tuple[Tensor, dict[str, Tensor]]:
    """The sum of PPO's surrogate loss, and what is logged of it."""
    log_ratio, limit = log_ratio.clamp(max=MAX_LOG_RATIO), epsilon or torch.inf
    ratio = log_ratio.exp()
    loss = -torch.minimum(ratio * advantage, ratio.clamp(1 - limit, 1 + limit) * advantage).sum()
    return loss, {"kl": ratio - 1 - log_ratio, "clip_fraction": (ratio - 1).abs() > limit}


class PPO(Objective[ProximalPolicy]):
    def updates(self, batch: Batch) -> Iterator[Update]:
        tokens, scored, reward, advantage = self_critical_samples(batch)
        old = scored.log_probs.detach().sum(1)
        for number in range(self.method.updates):
            scored = batch.score(tokens) if number else scored
            loss, logs = clipped_loss(scored.log_probs.sum(1) - old, advantage, self.method.epsilon)
            yield self.update(loss, tokens, scored.entropy, reward=reward, advantage=advantage, **logs)
