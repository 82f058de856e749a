"""The peer's best recipe on coco-small, in its own process: FC by cross-entropy, then by RLOO."""

import copy
import time
from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.harness import Context, Work
from benchmarks.models import WIDTH
from benchmarks.peer import peer_options, picked, start_reward, update
from benchmarks.peer_weights import NAMES
from captionrl.config.jobs import Run
from captionrl.hardware import choose_hardware
from captionrl.models.fc import FC
from captionrl.run_inputs import RunInputs
from captionrl.training.validation import ValidationScore

XE_EPOCHS, RLOO_EPOCHS = 15, 16


def _as_ours(model, inputs: RunInputs) -> FC:
    """So that one beam search validates both sides."""
    ours, theirs = FC(inputs.blueprint.channels, len(inputs.blueprint.words), WIDTH), model.state_dict()
    for name, weight in ours.state_dict().items():
        layer, _, part = name.partition(".")
        found = theirs[f"{NAMES['fc'][layer]}.{part or 'weight'}"]
        weight.copy_(found.t() if part == "weight" else found)
    return ours


def _epochs(context: Context, run: Run) -> Iterator[tuple[str, float, float]]:
    from captioning import models
    from captioning.modules.loss_wrapper import LossWrapper
    from captioning.utils.misc import build_optimizer, set_lr

    hardware = choose_hardware(context.device.type, "auto")
    inputs = RunInputs(run, hardware)
    dataset, words, references = inputs.dataset, inputs.blueprint.words, inputs.dataset.training_references
    pooled, score = inputs.features.read(dataset.rows("train")).float(), ValidationScore(dataset, {"CIDEr": 1}, words)
    torch.manual_seed(0)
    options = peer_options("fc", len(words), structure_loss_type="new_self_critical", structure_loss_weight=1)
    model = models.setup(options).to(context.device)
    wrapper, optimizer = LossWrapper(model, options).train(), build_optimizer(model.parameters(), options)
    start_reward(references, len(references.words))  # Rare words keep their own ids in the reward.

    def epoch(loss: str, batch: int, rate: float, vocabulary: int) -> tuple[float, float]:
        set_lr(optimizer, rate)
        started = time.perf_counter()
        for rows in torch.randperm(len(pooled)).split(batch):
            features = pooled[rows], torch.zeros(len(rows), 0, 0)
            captions = picked(references, np.asarray(rows), vocabulary)
            update(wrapper, optimizer, features, captions, loss, autocast=hardware.dtype == torch.bfloat16)
        seconds, ours = time.perf_counter() - started, _as_ours(model, inputs).to(hardware.device, hardware.dtype)
        return seconds, score(inputs.caption(ours, dataset.rows("val"), run.model.beam))

    best, kept = -1.0, None
    for number in range(XE_EPOCHS):  # The schedules of its configs/fc.yml.
        model.ss_prob = min(0.05 * (number // 5), 0.25)
        seconds, cider = epoch("xe", 10, 5e-4 * 0.8 ** (number // 3), len(words))
        if cider > best:
            best, kept = cider, copy.deepcopy((model.state_dict(), optimizer.state_dict()))
        yield "XE", seconds, cider
    model.load_state_dict(kept[0])
    optimizer.load_state_dict(kept[1])
    for _ in range(RLOO_EPOCHS):
        yield "RLOO", *epoch("structure", 64, 2e-4, len(references.words))


def next_epoch(context: Context, run: Run) -> Work:
    """Each call trains an epoch on the data of `run`, and gives its stage, seconds and validation CIDEr."""
    epochs = _epochs(context, run)
    return lambda: next(epochs, None)
