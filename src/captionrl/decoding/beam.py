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


def beam_search(
    model: Decoder,
    features: Tensor,
    width: int,
    max_length: int,
    length_penalty: float = 0,
    kept: int = 1,
    never_last: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """The `kept` best captions found for each image [images × kept, max_length], best first, and their scores.

    A score is the log-probability / tokens ** length_penalty, or −inf where fewer captions were found. UNK, empty
    captions and those that end on one of the words `never_last` are ruled out. A beam that reaches `max_length` counts
    as finished. Width 1 is greedy decoding. On a GPU hopeless beams stay in the batch, so that nothing waits for
    the device.
    """
    never_last = features.new_empty(0, dtype=torch.int64) if never_last is None else never_last
    options = {"width": width, "max_length": max_length, "power": length_penalty, "kept": kept}
    return replayed(_search, model, NO_DROPOUT, features, never_last, **options)


def _search(
    model: Decoder,
    dropout: Dropout,
    features: Tensor,
    never_last: Tensor,
    width: int,
    max_length: int,
    power: float,
    kept: int,
) -> tuple[Tensor, Tensor]:
    stepper = Stepper(model, model.embed(features), dropout)
    count, device = len(features), features.device
    images = torch.arange(count, device=device)
    best = torch.full((count, kept, max_length), EOS, device=device)
    best_scores = torch.full((count, kept), -torch.inf, device=device)
    # Live beams are rows. Row r sits in place slots[r] of the [images, width] grid.
    state, slots, tokens = stepper.start(images), images * width, best[:, 0].clone()
    words, scores = torch.full_like(images, EOS), torch.zeros(count, device=device)
    for position in range(max_length):
        last = position == max_length - 1
        choices = min(width + 2 + last * len(never_last), len(model.output.bias))  # Enough to survive those ruled out.
        state = stepper.step(state, words, slots, position)
        log_probs, options = top_words(stepper.logits(state.hidden, slots, position), choices)
        unfinished = (words[:, None] == never_last).any(1, keepdim=True) | (position == 0)
        ruled_out = (options == UNK) | ((options == EOS) & unfinished)
        if last:
            ruled_out |= (options[:, :, None] == never_last).any(2)
        grid = best_scores.new_full((count * width, choices), -torch.inf)
        grid[slots] = (scores[:, None] + log_probs.masked_fill_(ruled_out, -torch.inf)).float()
        row_of_slot = slots.new_zeros(count * width).index_put_((slots,), torch.arange(len(slots), device=device))
        scores, picks = grid.view(count, -1).topk(width)  # [images, width]
        parents = row_of_slot[images[:, None] * width + picks // choices]
        words = options[parents, picks % choices]
        tokens = tokens[parents]  # [images, width, max_length]
        tokens[:, :, position] = words

        ended = (words == EOS) | last
        finished = torch.cat([best_scores, scores.masked_fill(~ended, -torch.inf) / (position + 1) ** power], 1)
        best_scores, places = (each[:, :kept] for each in finished.sort(dim=1, descending=True, stable=True))
        best = torch.cat([best, tokens], 1)[images[:, None], places]

        # Log-probabilities only fall, so a beam that would trail even at the full length can never be kept.
        promising = (~ended & (scores / max_length**power > best_scores[:, -1:])).flatten()
        scores, words, tokens, parents = scores.flatten(), words.flatten(), tokens.flatten(0, 1), parents.flatten()
        if on_cpu(features):
            slots = promising.nonzero()[:, 0]
            if not len(slots):
                break
        else:
            slots, scores = torch.arange(count * width, device=device), scores.masked_fill(~promising, -torch.inf)
        state, scores, words, tokens = state.gather(parents[slots]), scores[slots], words[slots], tokens[slots]
    return best.flatten(0, 1), best_scores.flatten()
