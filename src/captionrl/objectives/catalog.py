"""The objectives that `methods.<name>.objective` can name."""

from captionrl.config.plugins import load_class
from captionrl.objectives.base import Objective
from captionrl.objectives.mixer import MIXER
from captionrl.objectives.ppo import PPO
from captionrl.objectives.reinforce import REINFORCE
from captionrl.objectives.rollouts import RolloutGradient
from captionrl.objectives.scst import SCST
from captionrl.objectives.xe import XE

OBJECTIVES: dict[str, type[Objective]] = {
    "xe": XE,
    "scst": SCST,
    "ppo": PPO,
    "reinforce": REINFORCE,
    "mixer": MIXER,
    "rollouts": RolloutGradient,
}


def objective_class(name: str) -> type[Objective]:
    return OBJECTIVES.get(name) or load_class(name, Objective)  # type: ignore[type-abstract]
