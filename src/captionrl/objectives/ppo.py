"""SCST-PPO (Kuang and Lu, 2018): several clipped updates on each batch of self-critical samples.

The ratio is exp(Σ log π − Σ log π_old), as in the authors' code. The paper prints the quotient of the two sums,
which would push good captions down.
"""

from collections.abc import Iterator

import torch

from captionrl.config.methods import ProximalPolicy
from captionrl.objectives.base import Batch, Objective, Update
from captionrl.objectives.scst import self_critical_samples

MAX_LOG_RATIO = 20  # Keeps the loss finite when an update makes a very unlikely caption likely.


class PPO(Objective[ProximalPolicy]):
    def updates(self, batch: Batch) -> Iterator[Update]:
        tokens, scored, reward, advantage = self_critical_samples(batch)
        epsilon, old = self.method.epsilon or torch.inf, scored.log_probs.detach().sum(1)
        for number in range(self.method.updates):
            scored = batch.score(tokens) if number else scored
            log_ratio = (scored.log_probs.sum(1) - old).clamp(max=MAX_LOG_RATIO)
            ratio = log_ratio.exp()
            loss = -torch.minimum(ratio * advantage, ratio.clamp(1 - epsilon, 1 + epsilon) * advantage).sum()
            yield self.update(
                loss,
                tokens,
                scored.entropy,
                reward=reward,
                advantage=advantage,
                kl=ratio - 1 - log_ratio,
                clip_fraction=(ratio - 1).abs() > epsilon,
            )
