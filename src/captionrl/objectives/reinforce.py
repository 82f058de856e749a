"""REINFORCE (Williams, 1992): every word of a sampled caption is weighted by the caption's reward, less a baseline."""

from collections.abc import Iterator

from captionrl.config.methods import Reinforce
from captionrl.objectives.base import Batch, Update
from captionrl.objectives.baseline import WithBaseline


class REINFORCE(WithBaseline[Reinforce]):
    def updates(self, batch: Batch) -> Iterator[Update]:
        tokens = batch.sample()
        reward, scored = batch.reward_and_score(tokens)
        returns = reward[scored.forced.packing.captions]  # [tokens]
        baseline, error = self.baseline(scored.forced.hidden, returns)
        advantage = returns - baseline
        loss = self.total_loss(-(advantage * scored.forced.take(scored.log_probs)).sum(), error, batch.epoch)
        yield self.update(loss, tokens, scored.entropy, reward=reward, advantage=advantage, baseline_error=error)
