"""Finds the objective that `methods.<name>.objective` names."""

from captionrl.config.methods import OBJECTIVES
from captionrl.config.plugins import class_in, load_class
from captionrl.objectives.base import Objective


def objective_class(name: str) -> type[Objective]:
    base: type = Objective
    return class_in(f"captionrl.objectives.{name}", base) if name in OBJECTIVES else load_class(name, base)
