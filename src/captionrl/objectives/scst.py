"""Self-critical sequence training (Rennie et al., 2017): the baseline is the reward of the greedy caption."""

from collections.abc import Iterator

import torch
from torch import Tensor

from captionrl.config.methods import Method
from captionrl.decoding.policy import Scored
from captionrl.decoding.sampling import FREE, sample
from captionrl.kernels.choice import GREEDY
from captionrl.objectives.base import Batch, Objective, Update


def self_critical_samples(batch: Batch) -> tuple[Tensor, Scored, Tensor, Tensor]:
    """Sampled captions with their scores, rewards and advantages. The greedy captions are decoded in the same batch."""
    sampled, images = len(batch.captions), torch.arange(len(batch.rows), device=batch.captions.device)
    embedded, greedy_images = batch.embedded.detach(), images
    if batch.dropout.active:  # Greedy rows read a second copy of the images, which dropout leaves whole.
        embedded, greedy_images = torch.cat([embedded, embedded]), images + len(images)
    uniforms = torch.nn.functional.pad(batch.uniform("words"), (0, 0, 0, len(images)), value=GREEDY)
    rows = torch.cat([batch.images, greedy_images]), torch.cat([batch.captions, sampled + images])
    plan = torch.full_like(uniforms, FREE, dtype=torch.int64)
    tokens = sample(batch.model, embedded, batch.dropout, *rows, plan, uniforms)
    rewards, scored = batch.reward_and_score(tokens, torch.cat([batch.images, images]))
    reward, greedy_reward = rewards.split([sampled, len(images)])
    return tokens[:sampled], scored, reward, reward - greedy_reward[batch.images]


class SCST(Objective[Method]):
    def updates(self, batch: Batch) -> Iterator[Update]:
        tokens, scored, reward, advantage = self_critical_samples(batch)
        loss = -(advantage * scored.log_probs.sum(1)).sum()
        # The one update is made by the policy that sampled, so there is no divergence and nothing to clip.
        yield self.update(loss, tokens, scored.entropy, reward=reward, advantage=advantage, kl=0.0, clip_fraction=0.0)
