"""Keeps the weights in fp32 while the model computes in the hardware's dtype."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from captionrl.config.methods import Method
from captionrl.hardware import Hardware


class Optimizer:
    """Updates fp32 copies of the model's weights, and the objective's own parameters, which always get Adam."""

    def __init__(self, model: nn.Module, objective: nn.Module, method: Method, hardware: Hardware) -> None:
        self._method = method
        # In fp32 a master and its working copy share memory.
        self.masters = {name: weight.detach() for name, weight in model.to(hardware.device).named_parameters()}
        self._working = list(model.to(hardware.dtype).parameters())
        self._own = dict(objective.to(hardware.device).named_parameters())
        kind = torch.optim.Adam if method.optimizer == "adam" else torch.optim.SGD
        self._optimizers: dict[str, torch.optim.Optimizer] = {"model": kind(self.masters.values(), fused=True)}
        if self._own:
            rate = getattr(method, "baseline_learning_rate", method.learning_rate)
            self._optimizers["objective"] = torch.optim.Adam(self._own.values(), rate, fused=True)

    def learning_rate(self, epoch: float) -> float:
        return self._method.learning_rate * self._method.decay ** (max(epoch, 0) // self._method.decay_every)

    def collect(self) -> None:
        """Add the last backward pass to the fp32 gradients."""
        for master, working in zip(self.masters.values(), self._working, strict=True):
            if working.grad is not None:
                master.grad = working.grad.float() if master.grad is None else master.grad.add_(working.grad)
                working.grad = None

    def gradients(self) -> list[Tensor]:
        return [weight.grad for weight in (*self.masters.values(), *self._own.values()) if weight.grad is not None]

    def step(self, epoch: float) -> None:
        if self._method.clip:
            for master in self.masters.values():
                if master.grad is not None:
                    master.grad.clamp_(-self._method.clip, self._method.clip)
        self._optimizers["model"].param_groups[0]["lr"] = self.learning_rate(epoch)
        for optimizer in self._optimizers.values():
            optimizer.step()
            optimizer.zero_grad()
        self._refresh()

    @torch.no_grad()
    def _refresh(self) -> None:
        for master, working in zip(self.masters.values(), self._working, strict=True):
            if working.dtype != master.dtype:
                working.copy_(master)

    def state_dict(self) -> dict[str, Tensor]:
        tensors = {f"model/{name}": weight for name, weight in self.masters.items()}
        tensors |= {f"objective/{name}": weight.detach() for name, weight in self._own.items()}
        for part, optimizer in self._optimizers.items():
            for index, moments in optimizer.state_dict()["state"].items():
                tensors |= {
                    f"moments/{part}/{index}/{key}": value for key, value in moments.items() if value is not None
                }
        return tensors

    @torch.no_grad()
    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        for part, weights in (("model", self.masters), ("objective", self._own)):
            for name, weight in weights.items():
                weight.copy_(tensors[f"{part}/{name}"])
        for part, optimizer in self._optimizers.items():
            state: dict[int, dict[str, Tensor]] = {}
            for name, value in tensors.items():
                if name.startswith(f"moments/{part}/"):
                    index, key = name.split("/")[2:]
                    state.setdefault(int(index), {})[key] = value
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        self._refresh()
