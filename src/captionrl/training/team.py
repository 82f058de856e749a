"""The processes that train one run together: several under torchrun, and otherwise one."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

PATIENCE = timedelta(hours=1)  # The others wait while the first process validates and saves.


class _Weights(nn.Module):
    """Objectives call a model's parts as they like. DistributedDataParallel only needs to see the loss go by."""

    def __init__(self, *modules: nn.Module) -> None:
        super().__init__()
        self.held = nn.ModuleList(modules)

    def forward(self, loss: Tensor) -> Tensor:
        return loss


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only this process validates and writes."""
        return self.rank == 0

    def share(self, images: int) -> slice:
        """The images of a batch that this process reads. If none are left for it, it reads the last as a filler."""
        each = math.ceil(images / self.size)
        return slice(min(self.rank * each, images - 1), min((self.rank + 1) * each, images))

    def parts(self, images: int, micro_batch: int | None) -> list[tuple[slice, float]]:
        """This process's micro-batches and their weights. All processes have as many, so fillers have weight 0."""
        each, stop = math.ceil(images / self.size), self.share(images).stop
        size, first = micro_batch or each, self.rank * each
        return [
            (slice(min(start, stop - 1), min(start + size, stop)), float(start < stop))
            for start in range(first, first + each, size)
        ]

    def averaging(self, *modules: nn.Module) -> nn.Module:
        """A backward pass from what the result returns for a loss leaves the team's mean gradients."""
        if self.size == 1:
            return nn.Identity()
        return DistributedDataParallel(_Weights(*modules), find_unused_parameters=True)

    def total(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values

    def any(self, flag: bool, device: torch.device) -> bool:
        """Also makes the processes wait for one another."""
        return flag if self.size == 1 else bool(self.total(torch.tensor(float(flag), device=device)))


ALONE = Team()


def launched_team() -> Team:
    """As torchrun describes it."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return ALONE
    return Team(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))


@contextmanager
def connected(team: Team, device: torch.device) -> Iterator[None]:
    if team.size > 1:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    yield
    if team.size > 1:  # After a failure this would wait for the others, which torchrun ends instead.
        distributed.destroy_process_group()
