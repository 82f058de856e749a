"""Full-size models that have learned a little English, so that their captions have real lengths and words."""

from functools import cache

import numpy as np
import torch

from benchmarks.coco import training_set
from benchmarks.harness import Context
from captionrl.config.methods import OBJECTIVES
from captionrl.features.reader import on_device
from captionrl.hardware import Hardware, choose_hardware
from captionrl.metrics.catalog import metrics_of
from captionrl.metrics.reward import Reward, prepare_tables
from captionrl.models.catalog import decoder_class
from captionrl.objectives.base import Task
from captionrl.training.learner import Learner

CHANNELS, WIDTH, VOCABULARY, LENGTH = 2048, 512, 9_489, 16  # The paper's 9,487 words, with EOS and UNK.
PRETRAINING_STEPS = 150
STILL = 1e-12  # A learning rate at which the timed steps leave the captions as they are.


def hardware_of(context: Context, precision: str = "auto") -> Hardware:
    return choose_hardware(context.device.type, precision)


def pinned(tensor: torch.Tensor) -> torch.Tensor:
    """As both sides' loaders leave a batch for a GPU."""
    return tensor.pin_memory() if torch.cuda.is_available() else tensor


def stand_in_features(images: int, regions: int | None) -> torch.Tensor:
    """fp16 on the host, as they come from the store."""
    shape = (images, regions, CHANNELS) if regions else (images, CHANNELS)
    return pinned((torch.randn(shape, generator=torch.Generator().manual_seed(0)) / 2).relu().half())


def image_rows(images: int, step: int) -> np.ndarray:
    return np.random.default_rng(step).choice(training_set()[1].images, images, replace=False)


def method_of(objective: str, **settings):
    return OBJECTIVES[objective](**{"objective": objective, "epochs": 1, "learning_rate": STILL, **settings})


@cache
def pretrained_weights(context: Context, decoder: str) -> dict[str, torch.Tensor]:
    torch.manual_seed(0)
    model, hardware = decoder_class(decoder)(CHANNELS, VOCABULARY, WIDTH), hardware_of(context)
    task = Task(training_set()[1], None, LENGTH)
    settings = {"learning_rate": 5e-4, "dropout": 0} if decoder == "transformer" else {"learning_rate": 2e-3}
    learner = Learner(model, task, method_of("xe", samples=1, **settings), 0, hardware)
    features = stand_in_features(96, 4 if model.features == "spatial" else None).to(hardware.device, hardware.dtype)
    for step in range(PRETRAINING_STEPS):
        learner.step(features, image_rows(len(features), step), step, 0)
    return {name: weight.cpu() for name, weight in learner.optimizer.masters.items()}


def pretrained_model(context: Context, decoder: str):
    model = decoder_class(decoder)(CHANNELS, VOCABULARY, WIDTH)
    model.load_state_dict(pretrained_weights(context, decoder))
    return model


def reward_of(context: Context, weights: dict[str, float]) -> Reward:
    references = training_set()[1]
    tables = {metric: context.scratch / f"reward-{metric}" for metric in metrics_of(weights)}
    for metric, folder in tables.items():
        if not folder.exists():
            prepare_tables(metric, references, folder)
    reward = Reward(weights, tables, references)
    for metric in reward.metrics:
        for table in metric.tables.values():
            table.sum()  # Bring the mapped pages in, as the first minute of training does.
    return reward


def training_step(
    context: Context,
    decoder: str,
    regions: int | None,
    images: int,
    method,
    precision="auto",
    reward=None,
    length=LENGTH,
):
    """Returns a call that makes one whole step on new images, from features on the host to updated weights."""
    hardware, features = hardware_of(context, precision), stand_in_features(images, regions)
    task = Task(training_set()[1], reward or reward_of(context, {"CIDEr": 1}), length)
    learner, steps = Learner(pretrained_model(context, decoder), task, method, 0, hardware), iter(range(10**6))

    def step(streamed: torch.Tensor | None = None) -> dict[str, float]:
        number, batch = next(steps), on_device(features, hardware) if streamed is None else streamed
        return learner.step(batch, image_rows(images, number), number, epoch=25)

    return step
