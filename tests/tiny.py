"""Models and tasks small enough to enumerate."""

import itertools

import numpy as np
import torch

from captionrl.config.methods import OBJECTIVES
from captionrl.data.references import References
from captionrl.data.vocabulary import EOS, SPECIAL_WORDS
from captionrl.hardware import Hardware
from captionrl.models.catalog import decoder_class
from captionrl.objectives.base import Task
from captionrl.training.learner import Learner
from tests.plain import PlainDecoder

CHANNELS, REGIONS = 6, 5
CPU = torch.device("cpu")


def model_and_features(decoder, vocabulary=9, width=16, images=3, seed=0, sharpness=3.0):
    torch.manual_seed(seed)
    options = {"layers": 2, "region_layers": 1, "heads": 2} if decoder == "transformer" else {}
    model = decoder_class(decoder)(CHANNELS, vocabulary, width, **options)
    with torch.no_grad():  # Fresh weights give nearly uniform words, which would hide mistakes.
        for name, weight in model.named_parameters():
            if "norm" in name:
                weight += torch.randn_like(weight) / 5
            elif name != "words":
                weight *= sharpness ** (0.5 if decoder == "transformer" else 1)  # Its many layers multiply up.
    return model, torch.randn(images, *([REGIONS] if model.features == "spatial" else []), CHANNELS)


def references(vocabulary, images, length, seed=0):
    """Five captions an image. Some run past `length`, and some have words that the model lacks."""
    chance = np.random.default_rng(seed)
    words = [*SPECIAL_WORDS, *(f"w{n}" for n in range(vocabulary))]
    captions = [
        [list(chance.choice(words[2:], chance.integers(1, length + 2))) for _ in range(5)] for _ in range(images)
    ]
    return References.encode(captions, words)


def arbitrary_reward(tokens, images):
    """Depends on the image and on every word and its place."""
    return 1 + np.sin((tokens * (1.3 + np.arange(tokens.shape[1]))).sum(1) + images)


def learner(model, objective, length=5, reward=arbitrary_reward, images=3, hardware=None, **settings):
    method = OBJECTIVES[objective](**{"objective": objective, "epochs": 1, "learning_rate": 1e-2, **settings})
    task = Task(references(len(model.output.bias), images, length), reward, length)
    torch.manual_seed(1)
    return Learner(model, task, method, 0, hardware or Hardware(CPU, torch.float32))


def batch_of(learner, features, step=0, epoch=0):
    return learner.parts(features, np.arange(len(features)), step, epoch)[0]


def gradient(model, loss):
    found = torch.autograd.grad(loss, list(model.parameters()), allow_unused=True, materialize_grads=True)
    return torch.cat([part.flatten() for part in found])


def first_gradient(learner, features, **when):
    update = next(learner.objective.updates(batch_of(learner, features, **when)))
    return gradient(learner.model, update.loss / update.count)


def all_captions(words, length):
    """Every caption over `words`, as rows padded with EOS."""
    rows = [row for count in range(length + 1) for row in itertools.product(words, repeat=count)]
    return torch.tensor([[*row, *[EOS] * (length - len(row))] for row in rows])


def plain_for(batch, caption):
    """A plain decoder with the masks that `batch` gives this caption."""
    image, width = int(batch.images[caption]), batch.model.width

    def mask(place, position):
        if position is None:
            return batch.dropout.on_images(place, torch.ones(len(batch.rows), *[REGIONS] * (place != "image"), width))[
                image
            ]
        return batch.dropout.on_words(torch.tensor([caption]), position)(place, torch.ones(1, width))[0]

    return PlainDecoder(batch.model, batch.features[image], mask)


def word_at(log_probs, uniform):
    return int((log_probs.exp().cumsum(0) <= uniform).sum().clamp(max=len(log_probs) - 1))
