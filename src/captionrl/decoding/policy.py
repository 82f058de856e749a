"""A model, a batch of images and its dropout masks: together, a distribution over captions."""

from dataclasses import dataclass

import torch
from torch import Tensor

from captionrl.decoding.replay import replayed_with_gradient
from captionrl.kernels.cpu import on_cpu
from captionrl.kernels.linear import Repeated
from captionrl.kernels.softmax import word_log_probs
from captionrl.models.base import Decoder, State
from captionrl.models.dropout import NO_DROPOUT, Dropout
from captionrl.models.packing import Packing, token_counts


class Stepper:
    """Advances captions word by word, without autograd. `captions` [rows] says whose dropout masks a row uses."""

    @torch.no_grad()
    def __init__(self, model: Decoder, embedded: Tensor, dropout: Dropout = NO_DROPOUT) -> None:
        self._model, self.dropout = model, dropout
        self._memory = model.encode(embedded.detach(), dropout.on_images)
        self._output = Repeated(model.output)

    def start(self, images: Tensor) -> State:
        return self._model.start(self._memory, images)

    def step(self, state: State, words: Tensor, captions: Tensor, position: int) -> State:
        return self._model.step(self._memory, state, words, self.dropout.on_words(captions, position))

    def logits(self, hidden: Tensor, captions: Tensor, position: int) -> Tensor:
        return self._output(self.dropout.on_words(captions, position)("output", hidden))


@dataclass(frozen=True)
class Forced:
    """The result of teacher forcing. Tensors of tokens are in the order of `packing`."""

    packing: Packing
    hidden: Tensor  # [tokens, width]
    readout: Tensor  # [tokens, width], the hidden state after dropout, as the output layer sees it
    shape: torch.Size  # [captions, length]

    def take(self, padded: Tensor) -> Tensor:
        """[captions, length, ...] to [tokens, ...]."""
        return padded[self.packing.captions, self.packing.positions]

    def spread(self, values: Tensor) -> Tensor:
        """[tokens] to [captions, length], with zeros after each caption's end."""
        return values.new_zeros(self.shape).index_put((self.packing.captions, self.packing.positions), values)


def _hidden_states(model: Decoder, dropout: Dropout, embedded: Tensor, images: Tensor, packing: Packing) -> Tensor:
    drop = dropout.on_words(packing.captions, packing.positions)
    return model.teacher_force(model.encode(embedded, dropout.on_images), packing, images, drop)


def _padded_states(
    model: Decoder, dropout: Dropout, embedded: Tensor, images: Tensor, inputs: Tensor, samples: int
) -> tuple[Tensor]:
    return (_hidden_states(model, dropout, embedded, images, Packing.padded(inputs, samples)),)


def teacher_force(
    model: Decoder, embedded: Tensor, dropout: Dropout, images: Tensor, tokens: Tensor, inputs: Tensor | None = None
) -> Forced:
    """One packed pass over `tokens` [captions, length]. The model reads `inputs` instead, if they are given."""
    inputs = tokens if inputs is None else inputs
    packing = Packing.of(inputs, token_counts(tokens))
    if on_cpu(embedded) or not model.fixed_shapes:
        hidden = _hidden_states(model, dropout, embedded, images, packing)
    else:  # On a GPU, computing the padding too costs less than launching kernels one by one.
        samples = int(images.bincount().max())
        padded = replayed_with_gradient(_padded_states, model, dropout, embedded, images, inputs, samples=samples)
        hidden = padded.index_select(0, packing.positions * len(tokens) + packing.captions)
    readout = dropout.on_words(packing.captions, packing.positions)("output", hidden)
    return Forced(packing, hidden, readout, tokens.shape)


@dataclass(frozen=True)
class Scored:
    tokens: Tensor  # [captions, length]
    log_probs: Tensor  # fp32 [captions, length], zero after each caption's end
    entropies: Tensor  # [tokens], of the next word's distribution
    normalizers: Tensor  # [tokens], the log-sum-exp of its logits
    others: Tensor  # [tokens, k], the log-probabilities of further words that were asked for
    forced: Forced

    @property
    def entropy(self) -> Tensor:
        """The mean over tokens, without gradient."""
        return self.entropies.detach().mean()


def read_out(model: Decoder, forced: Forced, tokens: Tensor, *others: Tensor) -> Scored:
    """The log-probability of every token, EOS included, and of the words `others` [tokens, k] in its place."""
    words = torch.cat([forced.take(tokens)[:, None], *others], 1)
    log_probs, entropies, normalizers = word_log_probs(forced.readout, model.output, words)
    return Scored(tokens, forced.spread(log_probs[:, 0]), entropies, normalizers, log_probs[:, 1:], forced)


def score(
    model: Decoder, embedded: Tensor, dropout: Dropout, images: Tensor, tokens: Tensor, inputs: Tensor | None = None
) -> Scored:
    return read_out(model, teacher_force(model, embedded, dropout, images, tokens, inputs), tokens)
