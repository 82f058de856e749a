"""RLOO (Kool et al., 2019; Luo, 2020): a caption's baseline is the mean reward of its image's other samples."""

from collections.abc import Iterator

from captionrl.config.methods import LeaveOneOut
from captionrl.objectives.base import Batch, Objective, Update


class RLOO(Objective[LeaveOneOut]):
    def updates(self, batch: Batch) -> Iterator[Update]:
        tokens = batch.sample()
        reward, scored = batch.reward_and_score(tokens)
        by_image = reward.view(-1, batch.samples)
        others = (by_image.sum(1, keepdim=True) - by_image) / (batch.samples - 1)
        advantage = (by_image - others).flatten()
        loss = -(advantage * scored.log_probs.sum(1)).sum()
        yield self.update(loss, tokens, scored.entropy, reward=reward, advantage=advantage)
