"""Baselines for each word, shared by REINFORCE, MIXER and rollouts."""

from typing import TypeVar

from torch import Tensor, nn

from captionrl.config.methods import Reinforce
from captionrl.objectives.base import Objective

Settings = TypeVar("Settings", bound=Reinforce)


class WithBaseline(Objective[Settings]):
    def __init__(self, method: Settings, width: int) -> None:
        super().__init__(method, width)
        self.network: nn.Module | None = None
        if method.baseline == "linear":
            self.network = nn.Linear(width, 1)
        elif method.baseline == "mlp":
            self.network = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
        self.warmup_steps = method.baseline_warmup if self.network else 0

    def baseline(self, hidden: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The baseline [tokens] without gradient, and its squared error, whose gradient never reaches the policy.

        `hidden` [tokens, width] is the state before each word is chosen, so subtracting the baseline adds no bias.
        """
        if self.network is None:
            value = target.new_full(target.shape, self.method.constant if self.method.baseline == "constant" else 0)
        else:
            value = self.network(hidden.detach().to(target.dtype))[:, 0]
        return value.detach(), (value - target).square()

    def total_loss(self, policy_loss: Tensor, baseline_error: Tensor, epoch: float) -> Tensor:
        if self.network is None:
            return policy_loss
        return baseline_error.sum() if epoch < 0 else policy_loss + baseline_error.sum()
