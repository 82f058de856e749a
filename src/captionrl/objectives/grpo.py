"""GRPO (Shao et al., 2024): rewards standardised within an image's samples, and a clipped ratio for each token.

Its KL term is the setting `kl_weight`, which every method has. The loss is averaged as `average` says, where the
paper averages within each caption first, which would favour long wrong captions.
"""

from collections.abc import Iterator

from captionrl.config.methods import GroupRelative
from captionrl.objectives.base import Batch, Objective, Update
from captionrl.objectives.ppo import clipped_loss

LEAST_SPREAD = 1e-4  # An image whose samples all score the same gets no advantage.


class GRPO(Objective[GroupRelative]):
    def updates(self, batch: Batch) -> Iterator[Update]:
        tokens = batch.sample()
        reward, scored = batch.reward_and_score(tokens)
        by_image, forced = reward.view(-1, batch.samples), scored.forced
        spread = by_image.std(1, keepdim=True) + LEAST_SPREAD
        advantage = ((by_image - by_image.mean(1, keepdim=True)) / spread).flatten()
        old = scored.log_probs.detach()
        for number in range(self.method.updates):
            scored = batch.score(tokens) if number else scored
            log_ratio = forced.take(scored.log_probs - old)  # [tokens]
            loss, logs = clipped_loss(log_ratio, advantage[forced.packing.captions], self.method.epsilon)
            yield self.update(loss, tokens, scored.entropy, reward=reward, advantage=advantage, **logs)
