"""Builds a run's model and learner."""

import sys

import torch

from captionrl.config.exported import DECODER
from captionrl.config.plugins import source_hash
from captionrl.data.limits import limit_warnings
from captionrl.errors import UserError
from captionrl.hardware import Hardware
from captionrl.metrics.reward import Reward
from captionrl.models.base import Decoder
from captionrl.models.saved import load_into_larger, load_model
from captionrl.objectives.base import Task
from captionrl.run_inputs import RunInputs
from captionrl.training.learner import Learner
from captionrl.training.team import ALONE, Team


def starting_model(inputs: RunInputs) -> Decoder:
    run, dataset, blueprint = inputs.run, inputs.dataset, inputs.blueprint
    if run.start:
        model = load_model(run.start / "model.safetensors", blueprint)
        for weight in model.output.parameters():
            weight.data *= run.method.sharpen
        return model
    for warning in limit_warnings(dataset.vocabulary, dataset.lengths, inputs.min_count, blueprint.max_length):
        print(warning, file=sys.stderr)
    model = blueprint.build()
    if run.model.quick_start:
        counts = dataset.vocabulary.target_counts(len(blueprint.words), len(dataset.lengths))
        model.quick_start(torch.from_numpy(counts))
    if run.pretrained:
        load_into_larger(run.pretrained / DECODER, model, blueprint)
    return model


def build_learner(inputs: RunInputs, hardware: Hardware, team: Team = ALONE) -> Learner:
    run, references = inputs.run, inputs.dataset.training_references
    if edited := [path for path, planned in run.own_code.items() if source_hash(path) != planned]:
        raise UserError(f"The module of {edited[0]} was edited after this run was planned. Start the workflow again.")
    torch.manual_seed(run.seed)
    reward = Reward(run.reward if run.method.objective != "xe" else {}, run.tables, references)
    task = Task(references, reward, inputs.blueprint.max_length)
    return Learner(starting_model(inputs), task, run.method, run.seed, hardware, team)
