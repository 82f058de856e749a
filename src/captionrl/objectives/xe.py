"""Cross-entropy with scheduled sampling (Bengio et al., 2015)."""

from collections.abc import Iterator

from captionrl.config.methods import CrossEntropy
from captionrl.decoding.sampling import FREE
from captionrl.models.packing import token_counts
from captionrl.objectives.base import Batch, Objective, Update


class XE(Objective[CrossEntropy]):
    def updates(self, batch: Batch) -> Iterator[Update]:
        rate = min(self.method.sampling_step * (batch.epoch // self.method.sampling_every), self.method.sampling_max)
        tokens, inputs = batch.references(), None
        if rate > 0:
            plan = tokens.masked_fill(batch.uniform("scheduled") < rate, FREE)
            inputs = batch.sample(plan, counts=token_counts(tokens) - 1)  # The last token is never read.
        scored = batch.score(tokens, inputs)
        yield self.update(-scored.log_probs.sum(), tokens, scored.entropy, scheduled_sampling=rate)
