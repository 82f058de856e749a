"""Cross-entropy with scheduled sampling (Bengio et al., 2015) and label smoothing (Szegedy et al., 2016)."""

from collections.abc import Iterator

import torch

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
        loss = -scored.log_probs.sum()
        if smoothing := self.method.label_smoothing:
            output, readout = batch.model.output, scored.forced.readout.sum(0, dtype=torch.float32)
            mean_logits = readout @ output.weight.mean(1, dtype=torch.float32)  # Summed over the tokens.
            mean_logits = mean_logits + len(scored.normalizers) * output.bias.mean(dtype=torch.float32)
            loss = (1 - smoothing) * loss + smoothing * (scored.normalizers.sum() - mean_logits)
        yield self.update(loss, tokens, scored.entropy, scheduled_sampling=rate)
