"""Which images each step sees. A pure function of the seed and the step."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from captionrl.config.methods import Method
from captionrl.randomness import seeded


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, images: int) -> np.ndarray:
    return torch.randperm(images, generator=seeded(seed, epoch, "order")).numpy()


@dataclass(frozen=True)
class Schedule:
    """Steps count from 0. Those that warm up a baseline are negative."""

    images: int
    method: Method
    seed: int

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.images / self.method.batch)

    @property
    def steps(self) -> int:
        return self.steps_per_epoch * self.method.epochs

    def rows(self, step: int) -> np.ndarray:
        epoch, index = divmod(step, self.steps_per_epoch)
        return _order(self.seed, epoch, self.images)[index * self.method.batch : (index + 1) * self.method.batch]

    def epoch(self, step: int) -> float:
        return step / self.steps_per_epoch

    def images_seen(self, steps_done: int) -> int:
        epochs, index = divmod(max(steps_done, 0), self.steps_per_epoch)
        return epochs * self.images + index * self.method.batch

    def validates_after(self, steps_done: int) -> bool:
        passed = [done * self.method.validations // self.steps_per_epoch for done in (steps_done - 1, steps_done)]
        return steps_done > 0 and passed[1] > passed[0]
