"""Random numbers that depend only on the seed, the step, their purpose and an image's place in the batch.

Resuming is then exact, and so is splitting a batch over processes or micro-batches.
"""

import hashlib
import math
from dataclasses import dataclass

import torch
from torch import Tensor


def seeded(*keys: object, device: torch.device | str = "cpu") -> torch.Generator:
    return torch.Generator(device).manual_seed(int.from_bytes(hashlib.sha256(repr(keys).encode()).digest()[:7]))


@dataclass(frozen=True)
class Randomness:
    seed: int
    step: int
    batch: int  # Images in the whole batch.
    part: slice  # Those that are drawn for.
    device: torch.device

    @property
    def images(self) -> int:
        return len(range(self.batch)[self.part])

    def _generator(self, purpose: str) -> torch.Generator:
        return seeded(self.seed, self.step, purpose, device=self.device)

    def uniform(self, purpose: str, *shape: int) -> Tensor:
        """[images, *shape], in [0, 1)."""
        return torch.rand(self.batch, *shape, generator=self._generator(purpose), device=self.device)[self.part]

    def int16(self, purpose: str, *shape: int) -> Tensor:
        """[images, *shape], over the whole range. Each 64-bit draw gives four, as the generator is the slow part."""
        count = self.batch * math.prod(shape)
        bits = torch.empty(math.ceil(count / 4), dtype=torch.int64, device=self.device)
        bits.random_(-(1 << 63), None, generator=self._generator(purpose))
        return bits.view(torch.int16)[:count].view(self.batch, *shape)[self.part]
