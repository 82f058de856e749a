"""One training step, for any model and objective."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from captionrl.config.methods import Method
from captionrl.errors import UserError
from captionrl.hardware import Hardware
from captionrl.models.base import Decoder
from captionrl.objectives.base import Batch, Task, Update
from captionrl.objectives.catalog import objective_class
from captionrl.objectives.penalties import Penalties
from captionrl.randomness import Randomness
from captionrl.training.optimizer import Optimizer
from captionrl.training.team import ALONE, Team


class Learner:
    def __init__(
        self, model: Decoder, task: Task, method: Method, seed: int, hardware: Hardware, team: Team = ALONE
    ) -> None:
        self.model, self.task, self.method, self.seed = model, task, method, seed
        self.hardware, self.team = hardware, team
        self.objective = objective_class(method.objective)(method, model.width)
        self._penalties = Penalties(method, model, hardware)
        self.optimizer = Optimizer(model, self.objective, method, hardware)
        self._averaging = team.averaging(model, self.objective)

    def parts(self, features: Tensor, rows: np.ndarray, step: int, epoch: float) -> list[Batch]:
        """`rows` are the whole batch's images, and `features` those of this process's share of them."""
        first, batches = self.team.share(len(rows)).start, []
        for part, weight in self.team.parts(len(rows), self.method.micro_batch):
            random = Randomness(self.seed, step, len(rows), part, self.hardware.device)
            own = features[part.start - first : part.stop - first]
            batches.append(Batch(self.model, self.task, self.method, own, rows[part], random, epoch, weight))
        return batches

    def step(self, features: Tensor, rows: np.ndarray, step: int, epoch: float) -> dict[str, float]:
        """Make all the updates of one batch. Returns their number, and the mean of what they logged."""
        parts = self.parts(features, rows, step, epoch)
        streams = [self.objective.updates(part) for part in parts]
        logs: list[dict[str, float]] = []
        while found := self._gradients(parts, streams):
            if broken := [key for key, value in found.items() if not math.isfinite(value)]:
                raise UserError(
                    f"At step {step} the {' and '.join(broken)} stopped being finite. "
                    "The last checkpoint is kept. Try a lower learning_rate."
                )
            self.optimizer.step(epoch)
            logs.append(found)
        means = {key: sum(log[key] for log in logs) / len(logs) for key in logs[0]}
        return {"updates": len(logs), "learning_rate": self.optimizer.learning_rate(epoch), **means}

    def _gradients(self, parts: Sequence[Batch], streams: Sequence[Iterator[Update]]) -> dict[str, float] | None:
        """Work out the gradients of the next update, if there is one, and return its loss and logs."""
        whole, sums = len(parts) * self.team.size == 1, []
        for part, stream in zip(parts, streams, strict=True):
            if (update := next(stream, None)) is None:
                return None
            update = self._penalties(update, part)
            self._averaging(update.loss / update.count if whole else update.loss * part.weight).backward()
            self.optimizer.collect()
            part.weights_changed()
            share = len(part.rows) / part.random.batch
            values = [update.count, update.loss.detach(), *(share * value for value in update.logs.values())]
            numbers = [torch.as_tensor(value, dtype=torch.float64, device=self.hardware.device) for value in values]
            sums.append(part.weight * torch.stack(numbers))
            keys = list(update.logs)
        count, loss, *logged = self.team.total(torch.stack(sums).sum(0)).tolist()
        if not whole:
            torch._foreach_div_(self.optimizer.gradients(), count / self.team.size)
        return {"loss": loss / count, **dict(zip(keys, logged, strict=True))}
