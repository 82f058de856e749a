"""MIXER (Ranzato et al., 2016): cross-entropy on a reference's first t words, REINFORCE on a sampled rest."""

from collections.abc import Iterator

import torch

from captionrl.config.methods import Mixer
from captionrl.decoding.sampling import FREE
from captionrl.objectives.base import Batch, Update
from captionrl.objectives.baseline import WithBaseline


class MIXER(WithBaseline[Mixer]):
    def prefix(self, epoch: float, max_length: int) -> int:
        """t. While the baseline warms up it is 0, as a long prefix would leave nothing to fit."""
        first = max_length if self.method.prefix_start is None else self.method.prefix_start
        return 0 if epoch < 0 else max(0, first - self.method.prefix_step * int(epoch / self.method.prefix_every))

    def updates(self, batch: Batch) -> Iterator[Update]:
        prefix, plan = self.prefix(batch.epoch, batch.task.max_length), batch.references()
        plan[:, prefix:] = FREE
        tokens = batch.sample(plan)
        reward, scored = batch.reward_and_score(tokens)
        sampled = scored.forced.packing.positions >= prefix  # [tokens]
        returns = reward[scored.forced.packing.captions]
        baseline, error = self.baseline(scored.forced.hidden, returns)
        advantage, error = (returns - baseline) * sampled, error * sampled
        weights = torch.where(sampled, advantage, 1)
        loss = self.total_loss(-(weights * scored.forced.take(scored.log_probs)).sum(), error, batch.epoch)
        drawn = sampled.sum().clamp(min=1)
        logs = {"advantage": advantage.sum() / drawn, "baseline_error": error.sum() / drawn}
        yield self.update(loss, tokens, scored.entropy, reward=reward, prefix=prefix, **logs)
