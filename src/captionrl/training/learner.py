"""One training step, for any model and objective."""

import math
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from captionrl.config.methods import Method
from captionrl.errors import UserError
from captionrl.hardware import Hardware
from captionrl.models.base import Decoder
from captionrl.objectives.base import Batch, Task
from captionrl.objectives.catalog import OBJECTIVES
from captionrl.randomness import Randomness
from captionrl.training.optimizer import Optimizer


class Learner:
    def __init__(self, model: Decoder, task: Task, method: Method, seed: int, hardware: Hardware) -> None:
        self.model, self.task, self.method, self.seed, self.hardware = model, task, method, seed, hardware
        self.objective = OBJECTIVES[method.objective](method, model.width)
        self.optimizer = Optimizer(model, self.objective, method, hardware)

    def parts(self, features: Tensor, rows: np.ndarray, step: int, epoch: float) -> list[Batch]:
        size = self.method.micro_batch or len(rows)
        slices = [slice(start, start + size) for start in range(0, len(rows), size)]
        randoms = [Randomness(self.seed, step, len(rows), part, self.hardware.device) for part in slices]
        return [
            Batch(self.model, self.task, self.method, features[random.part], rows[random.part], random, epoch)
            for random in randoms
        ]

    def step(self, features: Tensor, rows: np.ndarray, step: int, epoch: float) -> dict[str, float]:
        """Make all the updates of one batch. Returns their number, and the mean of what they logged."""
        parts = self.parts(features, rows, step, epoch)
        streams = [self.objective.updates(part) for part in parts]
        logs: list[dict[str, float]] = []
        while True:
            sums: dict[str, Tensor | float] = defaultdict(float)
            for part, stream in zip(parts, streams, strict=True):
                if (update := next(stream, None)) is None:
                    means = {key: sum(log[key] for log in logs) / len(logs) for key in logs[0]}
                    return {"updates": len(logs), "learning_rate": self.optimizer.learning_rate(epoch), **means}
                (update.loss / update.count if len(parts) == 1 else update.loss).backward()
                self.optimizer.collect()
                part.weights_changed()
                sums["count"] += update.count
                sums["loss"] += update.loss.detach()
                for key, value in update.logs.items():
                    sums[key] += value * len(part.rows) / len(rows)
            count = sums.pop("count")
            sums["loss"] /= count
            if len(parts) > 1:
                torch._foreach_div_(self.optimizer.gradients(), float(count))
            logs.append({key: float(value) for key, value in sums.items()})
            if broken := [key for key, value in logs[-1].items() if not math.isfinite(value)]:
                raise UserError(
                    f"At step {step} the {' and '.join(broken)} stopped being finite. "
                    "The last checkpoint is kept. Try a lower learning_rate."
                )
            self.optimizer.step(epoch)
