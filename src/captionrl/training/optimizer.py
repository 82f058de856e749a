"""Keeps the weights in fp32 while the model computes in the hardware's dtype."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from captionrl.config.methods import Method
from captionrl.hardware import Hardware


def _copy_all(pairs: Sequence[tuple[Tensor, Tensor]]) -> None:
    """To each pair's first from its second. On a GPU that is one launch."""
    if pairs:
        torch._foreach_copy_([target for target, _ in pairs], [source for _, source in pairs])


class Optimizer:
    """Updates fp32 copies of the model's weights, and the objective's own parameters, which always get Adam."""

    def __init__(self, model: nn.Module, objective: nn.Module, method: Method, hardware: Hardware) -> None:
        self._method = method
        # In fp32 a master and its working copy share memory.
        self.masters = {name: weight.detach() for name, weight in model.to(hardware.device).named_parameters()}
        self._working = list(model.to(hardware.dtype).parameters())
        self._own = dict(objective.to(hardware.device).named_parameters())
        self._averages = {name: weight.clone() for name, weight in self.masters.items() if method.moving_average}
        self._averaged = torch.zeros((), dtype=torch.float64)  # The sum of the shares that updates have in them.
        kind = torch.optim.AdamW if method.optimizer == "adam" else torch.optim.SGD
        self._optimizers: dict[str, torch.optim.Optimizer] = {
            "model": kind(self.masters.values(), weight_decay=method.weight_decay, fused=True)
        }
        if self._own:
            rate = getattr(method, "baseline_learning_rate", method.learning_rate)
            self._optimizers["objective"] = torch.optim.Adam(self._own.values(), rate, fused=True)

    def learning_rate(self, epoch: float) -> float:
        method, epoch = self._method, max(epoch, 0)
        rising = min(1, epoch / method.warmup) if method.warmup else 1
        return rising * method.learning_rate * method.decay ** (epoch // method.decay_every)

    def collect(self) -> None:
        """Add the last backward pass to the fp32 gradients."""
        widened = []
        for master, working in zip(self.masters.values(), self._working, strict=True):
            grad, working.grad = working.grad, None
            if grad is None:
                continue
            if master.grad is not None:
                master.grad += grad
            elif grad.dtype == master.dtype:
                master.grad = grad
            else:
                master.grad = torch.empty_like(master)
                widened.append((master.grad, grad))
        _copy_all(widened)

    def gradients(self) -> list[Tensor]:
        return [weight.grad for weight in (*self.masters.values(), *self._own.values()) if weight.grad is not None]

    def step(self, epoch: float) -> None:
        if self._method.clip:
            masters = [master for master in self.masters.values() if master.grad is not None]
            if masters:  # None has a gradient while a baseline warms up.
                nn.utils.clip_grad_value_(masters, self._method.clip, foreach=masters[0].is_cuda)
        self._optimizers["model"].param_groups[0]["lr"] = self.learning_rate(epoch)
        for optimizer in self._optimizers.values():
            optimizer.step()
            optimizer.zero_grad()
        self._refresh()
        if self._averages and epoch >= 0:  # Corrected as in Adam, so that the first weights leave no trace.
            fresh = 1 - self._method.moving_average
            self._averaged += fresh * (1 - self._averaged)
            averages, weights = list(self._averages.values()), list(self.masters.values())
            torch._foreach_lerp_(averages, weights, fresh / self._averaged.item())

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Meanwhile the model and `masters` hold the moving average, if there is one."""
        self._swap_averages()
        try:
            yield
        finally:
            self._swap_averages()

    def _swap_averages(self) -> None:
        for name, average in self._averages.items():
            self._averages[name] = self.masters[name].clone()
            self.masters[name].copy_(average)
        self._refresh()

    def _stored(self) -> dict[str, Tensor]:
        averages = self._averages | {"total share": self._averaged} if self._averages else {}
        parts: dict[str, Mapping[str, Tensor]] = {"model": self.masters, "objective": self._own, "average": averages}
        return {
            f"{part}/{name}": weight.detach() for part, weights in parts.items() for name, weight in weights.items()
        }

    @torch.no_grad()
    def _refresh(self) -> None:
        pairs = zip(self._working, self.masters.values(), strict=True)
        _copy_all([(working, master) for working, master in pairs if working.dtype != master.dtype])

    def state_dict(self) -> dict[str, Tensor]:
        tensors = self._stored()
        for part, optimizer in self._optimizers.items():
            for index, moments in optimizer.state_dict()["state"].items():
                tensors |= {
                    f"moments/{part}/{index}/{key}": value for key, value in moments.items() if value is not None
                }
        return tensors

    @torch.no_grad()
    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        for name, weight in self._stored().items():
            weight.copy_(tensors[name])
        for part, optimizer in self._optimizers.items():
            state: dict[int, dict[str, Tensor]] = {}
            for name, value in tensors.items():
                if name.startswith(f"moments/{part}/"):
                    index, key = name.split("/")[2:]
                    state.setdefault(int(index), {})[key] = value
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        self._refresh()
