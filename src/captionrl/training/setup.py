"""Builds a run's model and learner."""

import torch

from captionrl.hardware import Hardware
from captionrl.metrics.reward import Reward
from captionrl.models.saved import load_model
from captionrl.objectives.base import Task
from captionrl.run_inputs import RunInputs
from captionrl.training.learner import Learner


def build_learner(inputs: RunInputs, hardware: Hardware) -> Learner:
    run, references = inputs.run, inputs.dataset.training_references
    torch.manual_seed(run.seed)
    model = load_model(run.start / "model.safetensors", inputs.blueprint) if run.start else inputs.blueprint.build()
    reward = Reward(run.reward if run.method.objective != "xe" else {}, run.tables, references)
    return Learner(model, Task(references, reward, run.model.max_length), run.method, run.seed, hardware)
