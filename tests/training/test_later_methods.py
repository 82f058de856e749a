"""RLOO, GRPO, and the settings that any method can have."""

import copy

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector

from captionrl.config.decoders import DECODERS
from captionrl.config.methods import OBJECTIVES
from tests import tiny


def stepped(learner, features, **when):
    """The gradient that a whole step of SGD followed, penalties included."""
    before = parameters_to_vector(learner.model.parameters())
    logs = learner.step(features, np.arange(len(features)), **{"step": 0, "epoch": 0} | when)
    return (before - parameters_to_vector(learner.model.parameters())) / learner.method.learning_rate, logs


def shake(model, amount):
    for weight in model.parameters():
        weight.data += amount * torch.randn_like(weight)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("decoder", DECODERS)
def test_every_method_trains_every_weight_of_every_model(decoder, objective):
    model, features = tiny.model_and_features(decoder)
    before = copy.deepcopy(model.state_dict())
    penalties = {"entropy_bonus": 0.01} | ({} if objective == "xe" else {"kl_weight": 0.1})
    hardware = tiny.Hardware(tiny.CPU, torch.bfloat16)
    learner = tiny.learner(model, objective, hardware=hardware, **penalties)
    learner.step(features.bfloat16(), np.arange(3), 0, 11)
    assert not [name for name, weight in learner.optimizer.masters.items() if torch.equal(weight, before[name])]


def test_rloos_baseline_is_the_mean_of_the_other_samples():
    model, features = tiny.model_and_features("att2in2")
    learner = tiny.learner(model, "rloo", samples=4, average="captions")
    batch, loss = tiny.batch_of(learner, features), 0
    rewards = batch.reward(tokens := batch.sample())
    for n, row in enumerate(tokens):
        others = [rewards[other] for other in range(12) if other // 4 == n // 4 and other != n]
        loss -= (rewards[n] - sum(others) / 3) * tiny.plain_for(batch, n).log_prob(row) / 12
    torch.testing.assert_close(tiny.first_gradient(learner, features), tiny.gradient(model, loss), atol=1e-4, rtol=1e-4)


def test_grpo_standardises_within_an_image_and_clips_each_token():
    model, features = tiny.model_and_features("att2in2")
    learner = tiny.learner(model, "grpo", samples=8, updates=2)
    batch = tiny.batch_of(learner, features)
    rewards = batch.reward(tokens := batch.sample()).view(3, 8).numpy()
    advantages = ((rewards - rewards.mean(1, keepdims=True)) / (rewards.std(1, ddof=1, keepdims=True) + 1e-4)).ravel()

    def log_probs():
        return [tiny.plain_for(batch, n).token_log_probs(row) for n, row in enumerate(tokens)]

    old, updates = log_probs(), learner.objective.updates(batch)
    assert next(updates).logs["clip_fraction"] == 0
    shake(model, 0.03)
    batch.weights_changed()
    ratio = (torch.cat(log_probs()) - torch.cat(old).detach()).exp()
    advantage = torch.tensor(advantages.repeat(list(map(len, old))))
    held = ((ratio > 1.2) & (advantage > 0)) | ((ratio < 0.8) & (advantage < 0))
    assert 0 < held.sum() < len(held)
    expected = tiny.gradient(model, -(ratio * advantage)[~held].sum())
    torch.testing.assert_close(tiny.gradient(model, next(updates).loss), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("objective", "settings"), [("scst", {}), ("rollouts", {"top_words": 2, "baseline": "none"})])
def test_the_entropy_bonus_and_the_kl_term_add_their_gradients(objective, settings):
    model, features = tiny.model_and_features("att2in2")
    start, settings = copy.deepcopy(model), settings | {"optimizer": "sgd", "clip": None, "learning_rate": 0.1}
    learner = tiny.learner(model, objective, entropy_bonus=0.3, kl_weight=0.7, **settings)
    shake(model, 0.05)
    batch = tiny.batch_of(learner, features)
    entropy, divergence = [], []
    for n, row in enumerate(batch.sample()):
        plain = tiny.plain_for(batch, n)
        log_probs, targets = plain.distributions(row)
        entropy.append(-(log_probs.exp() * log_probs).sum(1))
        first = tiny.PlainDecoder(start, features[n // 5], plain.mask).token_log_probs(row).detach()
        ratio = (first - log_probs[range(len(targets)), targets]).exp()
        divergence.append(ratio - 1 - ratio.log())
    added = tiny.gradient(model, 0.7 * torch.cat(divergence).mean() - 0.3 * torch.cat(entropy).mean())
    expected = tiny.first_gradient(tiny.learner(model, objective, **settings), features) + added
    found, logs = stepped(learner, features)
    assert added.norm() > 0.1 and logs["kl_start"] == pytest.approx(torch.cat(divergence).mean().item(), rel=1e-3)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)


def test_penalties_leave_the_policy_alone_while_a_baseline_warms_up():
    model, features = tiny.model_and_features("fc")
    assert not stepped(tiny.learner(model, "reinforce", entropy_bonus=1), features, step=-1, epoch=-1)[0].any()


def test_label_smoothing_is_torchs():
    model, features = tiny.model_and_features("updown")
    learner = tiny.learner(model, "xe", label_smoothing=0.2)
    batch = tiny.batch_of(learner, features)
    parts = [tiny.plain_for(batch, n).distributions(row) for n, row in enumerate(batch.references())]
    loss = torch.nn.functional.cross_entropy(*map(torch.cat, zip(*parts, strict=True)), label_smoothing=0.2)
    update = next(learner.objective.updates(batch))
    assert (update.loss / update.count).item() == pytest.approx(loss.item(), rel=1e-5)
    torch.testing.assert_close(tiny.first_gradient(learner, features), tiny.gradient(model, loss), atol=1e-4, rtol=1e-4)


def test_warmup_and_weight_decay():
    model, features = tiny.model_and_features("fc")
    learner = tiny.learner(model, "xe", optimizer="sgd", learning_rate=1, clip=None, warmup=2, weight_decay=0.1)
    expected = 0.25 * (tiny.first_gradient(learner, features) + 0.1 * parameters_to_vector(model.parameters()))
    torch.testing.assert_close(stepped(learner, features, epoch=0.5)[0], expected, atol=1e-5, rtol=1e-4)
    assert learner.optimizer.learning_rate(2.5) == 1


def test_the_moving_average_weighs_each_update_and_does_not_steer_training():
    (model, features), twin, seen = tiny.model_and_features("fc"), tiny.model_and_features("fc")[0], []
    averaging, plain = tiny.learner(model, "xe", moving_average=0.5), tiny.learner(twin, "xe")
    for step in range(3):
        for learner in (averaging, plain):
            learner.step(features, np.arange(3), step, 0)
        seen.append(parameters_to_vector(twin.parameters()))
        resumed = tiny.learner(tiny.model_and_features("fc")[0], "xe", moving_average=0.5)
        resumed.optimizer.load_state_dict(averaging.optimizer.state_dict())
        expected = sum(2**n * each for n, each in enumerate(seen)) / (2 ** len(seen) - 1)
        for learner in (averaging, resumed):
            with learner.optimizer.averaged():
                torch.testing.assert_close(parameters_to_vector(learner.model.parameters()), expected)
        assert torch.equal(parameters_to_vector(model.parameters()), seen[-1])
