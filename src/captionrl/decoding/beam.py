"""Beam search over a batch of images."""

import torch
from torch import Tensor

from captionrl.data.vocabulary import EOS, UNK
from captionrl.decoding.policy import Stepper
from captionrl.decoding.replay import replayed
from captionrl.kernels.choice import top_words
from captionrl.kernels.cpu import on_cpu
from captionrl.models.base import Decoder
from captionrl.models.dropout import NO_DROPOUT, Dropout


def images_at_once(width: int) -> int:
    """A batch whose beams fill the matrix products without outgrowing the cache."""
    return max(1, min(128, 512 // width))


def beam_search(model: Decoder, features: Tensor, width: int, max_length: int) -> tuple[Tensor, ...]:
    """The most likely caption found for each image [images, max_length], and its log-probability.

    Lengths are not normalised, and UNK and empty captions are ruled out. A beam that reaches `max_length` counts
    as finished. Width 1 is greedy decoding. On a GPU hopeless beams stay in the batch, so that nothing waits
    for the device.
    """
    return replayed(_search, model, NO_DROPOUT, features, width=width, max_length=max_length)


def _search(model: Decoder, dropout: Dropout, features: Tensor, width: int, max_length: int) -> tuple[Tensor, Tensor]:
    stepper = Stepper(model, model.embed(features), dropout)
    count, device = len(features), features.device
    images = torch.arange(count, device=device)
    best = torch.full((count, max_length), EOS, device=device)
    best_scores = torch.full((count,), -torch.inf, device=device)
    # Live beams are rows. Row r sits in place slots[r] of the [images, width] grid.
    state, slots, tokens = stepper.start(images), images * width, best.clone()
    words, scores = torch.full_like(images, EOS), torch.zeros_like(best_scores)
    choices = min(width + 2, len(model.output.bias))  # Two may be ruled out.
    for position in range(max_length):
        state = stepper.step(state, words, slots, position)
        log_probs, options = top_words(stepper.logits(state.hidden, slots, position), choices)
        log_probs.masked_fill_((options == UNK) | ((options == EOS) & (position == 0)), -torch.inf)
        grid = best_scores.new_full((count * width, choices), -torch.inf)
        grid[slots] = (scores[:, None] + log_probs).float()
        row_of_slot = slots.new_zeros(count * width).index_put_((slots,), torch.arange(len(slots), device=device))
        scores, picks = grid.view(count, -1).topk(width)  # [images, width]
        parents = row_of_slot[images[:, None] * width + picks // choices]
        words = options[parents, picks % choices]
        tokens = tokens[parents]  # [images, width, max_length]
        tokens[:, :, position] = words

        ended = (words == EOS) | (position == max_length - 1)
        ended_scores, places = scores.masked_fill(~ended, -torch.inf).max(1)
        best = torch.where((ended_scores > best_scores)[:, None], tokens[images, places], best)
        best_scores = torch.maximum(best_scores, ended_scores)

        # Scores only fall, so a beam that trails a finished caption can never win.
        promising = (scores > best_scores[:, None]).flatten()
        scores, words, tokens, parents = scores.flatten(), words.flatten(), tokens.flatten(0, 1), parents.flatten()
        if on_cpu(features):
            slots = promising.nonzero()[:, 0]
            if not len(slots):
                break
        else:
            slots, scores = torch.arange(count * width, device=device), scores.masked_fill(~promising, -torch.inf)
        state, scores, words, tokens = state.gather(parents[slots]), scores[slots], words[slots], tokens[slots]
    return best, best_scores
