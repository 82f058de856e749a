"""Measures how much each estimator's gradient varies, for fixed weights and a fixed batch of images."""

import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from captionrl.config.jobs import Run
from captionrl.files import write_json
from captionrl.hardware import claim_hardware
from captionrl.run_inputs import RunInputs
from captionrl.training.learner import Learner
from captionrl.training.schedule import Schedule
from captionrl.training.setup import build_learner


def gradient_variance(learner: Learner, features: torch.Tensor, rows: np.ndarray, repeats: int) -> dict[str, float]:
    """The trace of the gradient's covariance, scaled to one caption, and the time that a caption costs."""
    # Processor time is not inflated by other jobs on the machine, but it cannot see a GPU.
    clock = time.process_time if features.device.type == "cpu" else time.perf_counter
    total, squares, seconds = torch.zeros((), device=features.device), 0.0, []
    for repeat in range(repeats):
        learner.model.zero_grad()
        started = clock()
        for batch in learner.parts(features, rows, repeat, epoch=0):
            next(learner.objective.updates(batch)).loss.backward()
        gradient = torch.cat(
            [weight.grad.flatten() for weight in learner.model.parameters() if weight.grad is not None]
        )
        gradient[0].item()  # Waits for the device.
        seconds.append(clock() - started)
        total, squares = total + gradient.double(), squares + float(gradient.double().square().sum())
    captions = len(rows) * learner.method.samples
    variance = (squares - float(total.square().sum()) / repeats) / (repeats - 1)
    return {"variance": variance / captions, "seconds": float(np.median(seconds)) / captions}


def measure_variance(estimators: Mapping[str, Run], repeats: int, target: Path) -> None:
    results = []
    for name, run in estimators.items():
        with claim_hardware(run.device, run.precision) as hardware:
            inputs = RunInputs(run, hardware)
            learner = build_learner(inputs, hardware)
            schedule = Schedule(len(inputs.dataset.rows("train")), run.method, run.seed)
            warmup = range(-learner.objective.warmup_steps, 0)
            batches = inputs.features.batches(map(schedule.rows, [*warmup, 0]))
            for step in warmup:
                learner.step(next(batches), schedule.rows(step), step, schedule.epoch(step))
            results.append({"estimator": name, **gradient_variance(learner, next(batches), schedule.rows(0), repeats)})
    write_json(target, results, indent=1)
