"""Policy gradient with rollouts (Liu et al., 2017): each word is weighted by its own Q, less a baseline.

The gradient at a position is Σ_w ∇π(w) (Q(w) − B). By default the sampled word estimates that sum. With
`top_words`, the most likely words are summed exactly and one word drawn from the others stands for them all.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from captionrl.config.methods import Rollouts
from captionrl.decoding.policy import Forced, Stepper, read_out, teacher_force
from captionrl.decoding.sampling import FREE, complete
from captionrl.kernels.choice import draw, top_words
from captionrl.objectives.base import Batch, Update
from captionrl.objectives.baseline import WithBaseline


class RolloutGradient(WithBaseline[Rollouts]):
    def updates(self, batch: Batch) -> Iterator[Update]:
        tokens = batch.sample()
        forced = teacher_force(batch.model, batch.embedded, batch.dropout, batch.images, tokens)
        words, shares = self.terms(batch, tokens, forced)  # [tokens, terms]
        q = self.action_values(batch, tokens, forced, words)
        baseline, error = self.baseline(forced.hidden, (shares * q).sum(1))
        advantage = shares * (q - baseline[:, None])
        batch.scored = scored = read_out(batch.model, forced, tokens, words)
        loss = self.total_loss(-(advantage * scored.others).sum(), error, batch.epoch)
        yield self.update(
            loss, tokens, scored.entropy, reward=batch.reward(tokens), advantage=advantage.sum(1), baseline_error=error
        )

    @torch.no_grad()
    def terms(self, batch: Batch, tokens: Tensor, forced: Forced) -> tuple[Tensor, Tensor]:
        """The words in the sum at each position, and the probability that each stands for."""
        if not self.method.top_words:
            words = forced.take(tokens)[:, None]
            return words, torch.ones_like(words, dtype=torch.float32)
        logits = batch.model.output(forced.readout)
        log_probs, likely = top_words(logits, min(self.method.top_words, logits.shape[1] - 1))
        rows, probs = torch.arange(len(logits), device=logits.device), log_probs.exp().float()
        other = draw(logits.scatter_(1, likely, -torch.inf), rows, forced.take(batch.uniform("other word")))
        rest = (1 - probs.sum(1, keepdim=True)).clamp(min=0)
        return torch.cat([likely, other[:, None]], 1), torch.cat([probs, rest], 1)

    @torch.no_grad()
    def action_values(self, batch: Batch, tokens: Tensor, forced: Forced, words: Tensor) -> Tensor:
        """Q [tokens, terms]: the mean reward of K continuations of the caption so far plus that word.

        All rollouts of a caption are decoded as one tree, so each branches off the stored state of its prefix.
        They keep their caption's dropout masks: Q belongs to the policy that is being differentiated.
        """
        length, terms, repeats = tokens.shape[1], words.shape[1], self.method.continuations
        uniforms = batch.uniform("rollouts", terms, repeats, length)
        stepper = Stepper(batch.model, batch.embedded, batch.dropout)
        places = torch.arange(length, device=tokens.device)
        q = torch.empty_like(words, dtype=torch.float32)
        by_caption = forced.packing.captions.argsort(stable=True)
        for chunk in by_caption.split(max(1, self.method.max_rows // (terms * repeats))):
            captions, positions = forced.packing.captions[chunk], forced.packing.positions[chunk]
            prefixes = tokens[captions].masked_fill(places > positions[:, None], FREE)
            plans = torch.where((places == positions[:, None])[:, None], words[chunk, :, None], prefixes[:, None])
            owners = captions.repeat_interleave(terms * repeats)
            rollouts = complete(
                stepper,
                batch.images[owners],
                owners,
                plans.flatten(0, 1).repeat_interleave(repeats, 0),
                uniforms[captions, positions].flatten(0, 2),
            )
            q[chunk] = batch.reward(rollouts, batch.images[owners]).view(-1, terms, repeats).mean(2)
        return q
