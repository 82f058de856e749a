"""Completes captions by sampling or greedily. It serves RL samples, scheduled sampling, MIXER and rollouts."""

import torch
from torch import Tensor

from captionrl.data.vocabulary import EOS
from captionrl.decoding.policy import Stepper
from captionrl.decoding.replay import replayed
from captionrl.kernels.choice import draw
from captionrl.kernels.cpu import on_cpu
from captionrl.models.base import Decoder
from captionrl.models.dropout import Dropout

FREE = -1  # In a plan: the model chooses this word.


def _distinct(keys: Tensor) -> tuple[Tensor, Tensor]:
    """One row for each distinct key, and for every row the number of its key."""
    unique, inverse = keys.unique(return_inverse=True)
    rows = torch.arange(len(keys), device=keys.device)
    return torch.empty_like(unique).scatter_reduce_(0, inverse, rows, "amin", include_self=False), inverse


@torch.no_grad()
def complete(
    stepper: Stepper,
    images: Tensor,
    captions: Tensor,
    plan: Tensor,
    uniforms: Tensor,
    counts: Tensor | None = None,
    *,
    share: bool = True,
) -> Tensor:
    """Fill in the FREE entries of `plan` [rows, length], and return the tokens, padded with EOS.

    `images` and `captions` [rows] give each row's image and its dropout masks. `uniforms` [rows, length] decide
    the draws; GREEDY takes the most likely word. A row ends at EOS or, with `counts`, after that many tokens.

    With `share`, finished rows leave, and rows with equal image, masks and words so far are one node of a tree,
    whose state and logits are computed once. Without it, shapes are fixed and nothing waits for the device.
    """
    tokens = torch.full_like(plan, EOS)
    rows = torch.arange(len(plan), device=plan.device)  # Those still being decoded.
    words, alive = torch.full_like(rows, EOS), torch.ones_like(rows, dtype=torch.bool)
    leaders, nodes = _distinct(captions if stepper.dropout.active else images) if share else (rows, rows)
    state = stepper.start(images[leaders])
    for position in range(plan.shape[1]):
        masks = captions[rows[leaders]]
        state = stepper.step(state, words[leaders], masks, position)
        words, chance = plan[rows, position], uniforms[rows, position]
        free = words == FREE
        if not share or free.all():
            words = torch.where(free, draw(stepper.logits(state.hidden, masks, position), nodes, chance), words)
        elif free.any():
            needed, sources = nodes[free].unique(return_inverse=True)
            words[free] = draw(stepper.logits(state.hidden[needed], masks[needed], position), sources, chance[free])
        tokens[rows, position] = torch.where(alive, words, EOS)
        alive &= words != EOS if counts is None else counts[rows] > position + 1
        if share:
            kept = alive.nonzero()[:, 0]
            if not len(kept):
                break
            rows, words, alive, parents = rows[kept], words[kept], alive[kept], nodes[kept]
            leaders, nodes = _distinct((parents << 32) + words)
            state = state.gather(parents[leaders])
    return tokens


def _complete(model: Decoder, dropout: Dropout, embedded: Tensor, *rows: Tensor) -> tuple[Tensor]:
    return (complete(Stepper(model, embedded, dropout), *rows, share=on_cpu(embedded)),)


def sample(model: Decoder, embedded: Tensor, dropout: Dropout, *rows: Tensor) -> Tensor:
    """`complete`, whose tensors are `rows`, in the way that is fastest on the device."""
    return replayed(_complete, model, dropout, embedded.detach(), *rows)[0]
