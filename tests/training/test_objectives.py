import copy

import numpy as np
import pytest
import torch

from captionrl.config.decoders import DECODERS
from captionrl.config.methods import OBJECTIVES
from captionrl.data.vocabulary import EOS, UNK
from captionrl.errors import UserError
from captionrl.models.packing import token_counts
from captionrl.objectives import base
from captionrl.objectives.scst import self_critical_samples
from tests import tiny

BOTH_KINDS = pytest.mark.parametrize("decoder", ["fc", "att2in2"])


def test_targets_are_cut_without_eos_and_rare_words_become_unk():
    references = tiny.References.encode(
        [[["a", "b", "rare"], ["a"]], [["b", "a", "b", "a"]]], ["<eos>", "UNK", "a", "b", "rare"]
    )
    targets = references.pick(np.array([1, 0]), 3, np.array([0.9, 0.6]), vocabulary=4, length=3)
    assert targets.tolist() == [[3, 2, 3]] * 3 + [[2, EOS, EOS], [2, 3, UNK], [2, EOS, EOS]]
    assert token_counts(torch.from_numpy(targets)).tolist() == [3, 3, 3, 2, 3, 2]


@BOTH_KINDS
def test_scheduled_sampling_matches_a_stepwise_reference(decoder):
    model, features = tiny.model_and_features(decoder)
    learner = tiny.learner(model, "xe", sampling_step=0.2, sampling_every=5, sampling_max=0.5, samples=10)
    batch = tiny.batch_of(learner, features, epoch=11)
    replaced, uniforms, log_probs, changed = batch.uniform("scheduled") < 0.4, batch.uniform("words"), [], 0
    for caption, targets in enumerate(batch.references().tolist()):
        plain, word = tiny.plain_for(batch, caption), EOS
        for position, target in enumerate(targets):
            distribution = plain.read(word)
            log_probs.append(distribution[target])
            if target == EOS:
                break
            word = tiny.word_at(distribution, uniforms[caption, position]) if replaced[caption, position] else target
            changed += word != target
    assert changed > 10
    expected = tiny.gradient(model, -torch.stack(log_probs).mean())
    torch.testing.assert_close(tiny.first_gradient(learner, features, epoch=11), expected, atol=1e-4, rtol=1e-4)


@BOTH_KINDS
@pytest.mark.parametrize(("dropout", "average"), [(0, "captions"), (0.5, "tokens")])
def test_ppos_first_update_has_ratio_one_and_scsts_gradient(decoder, dropout, average):
    model, features = tiny.model_and_features(decoder)
    ppo, scst = (tiny.learner(model, name, dropout=dropout, average=average) for name in ("ppo", "scst"))
    logs = next(ppo.objective.updates(tiny.batch_of(ppo, features))).logs
    assert logs["kl"] == 0 and logs["clip_fraction"] == 0
    expected = tiny.first_gradient(scst, features)
    assert expected.norm() > 0.01
    torch.testing.assert_close(tiny.first_gradient(ppo, features), expected)


@BOTH_KINDS
def test_ppos_later_updates_follow_the_clipped_objective(decoder):
    model, features = tiny.model_and_features(decoder)
    learner = tiny.learner(model, "ppo", dropout=0.5, average="captions", samples=20)
    batch = tiny.batch_of(learner, features)
    tokens, _, _, advantage = self_critical_samples(batch)

    def log_probs():
        return torch.stack([tiny.plain_for(batch, caption).log_prob(row) for caption, row in enumerate(tokens)])

    old, updates = log_probs().detach(), learner.objective.updates(batch)
    next(updates)
    for weight in model.parameters():
        weight.data += 0.02 * torch.randn_like(weight)
    batch.weights_changed()
    second, ratio = next(updates), (log_probs() - old).exp()
    held = ((ratio > 1.2) & (advantage > 0)) | ((ratio < 0.8) & (advantage < 0))
    assert 0 < held.sum() < len(held)
    assert second.logs["clip_fraction"] == pytest.approx(((ratio - 1).abs() > 0.2).float().mean().item())
    expected = tiny.gradient(model, -(ratio * advantage)[~held].sum())
    torch.testing.assert_close(tiny.gradient(model, second.loss), expected, atol=1e-3, rtol=1e-3)


ESTIMATORS = {
    "reinforce": ("reinforce", {"baseline": "none"}),
    "reinforce-constant": ("reinforce", {"baseline": "constant", "constant": 0.7}),
    "reinforce-learned": ("reinforce", {"baseline": "mlp"}),
    "scst": ("scst", {}),
    "rloo": ("rloo", {}),
    "rollouts": ("rollouts", {}),
    "rollouts-summed": ("rollouts", {"top_words": 2, "continuations": 1}),
}
REPEATS, SAMPLES = 20, 4000


def error_in_standard_errors(decoder, estimator):
    """How far the mean estimate lies from the exact gradient, in units of its own standard error (RMS over weights)."""
    model, features = tiny.model_and_features(decoder, vocabulary=4, width=8, images=2, sharpness=2)
    captions = tiny.all_captions([1, 2, 3], 3)
    expected_reward = 0
    for image in range(2):
        probs = torch.stack([tiny.PlainDecoder(model, features[image]).log_prob(row) for row in captions]).exp()
        assert probs.sum().item() == pytest.approx(1, abs=1e-5)
        expected_reward += probs @ torch.tensor(tiny.arbitrary_reward(captions.numpy(), image)).float() / 2
    exact = tiny.gradient(model, -expected_reward)
    objective, settings = ESTIMATORS[estimator]
    learner = tiny.learner(model, objective, 3, dropout=0, average="captions", samples=SAMPLES, **settings)
    estimates = torch.stack([tiny.first_gradient(learner, features, step=step) for step in range(REPEATS)])
    standard_error = (estimates.var(0).sum() / REPEATS).sqrt()
    assert standard_error < 0.05 * exact.norm()  # Otherwise agreement would say little.
    return (estimates.mean(0) - exact).norm() / standard_error


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("decoder", ["show_tell", "att2in2"])
def test_the_expected_estimate_is_the_exact_gradient(decoder, estimator):
    assert error_in_standard_errors(decoder, estimator) < 3


@pytest.mark.parametrize("estimator", ["reinforce", "scst", "rollouts"])
@pytest.mark.parametrize("mistake", ["sign", "mask"])
def test_that_check_catches_a_wrong_sign_or_mask(monkeypatch, estimator, mistake):
    if mistake == "sign":
        reward = base.Batch.reward
        monkeypatch.setattr(base.Batch, "reward", lambda *arguments: -reward(*arguments))
    else:  # Leaves EOS out of the loss.
        monkeypatch.setattr(
            "captionrl.decoding.policy.token_counts", lambda tokens: (tokens != EOS).sum(1).clamp(min=1)
        )
    assert error_in_standard_errors("show_tell", estimator) > 6


@pytest.mark.parametrize("decoder", DECODERS)
def test_rollouts_match_continuations_decoded_anew(decoder):
    model, features = tiny.model_and_features(decoder)
    learner = tiny.learner(model, "rollouts", dropout=0.5, samples=2, continuations=2, baseline="none", max_rows=14)
    batch = tiny.batch_of(learner, features)
    uniforms, loss, tokens = batch.uniform("rollouts", 1, 2, 5), 0, batch.sample()
    for caption, row in enumerate(tokens.tolist()):
        scorer = tiny.plain_for(batch, caption)
        for position in range(int(token_counts(tokens)[caption])):
            rollouts = []
            for chance in uniforms[caption, position, 0]:
                plain, words = tiny.plain_for(batch, caption), []
                while len(words) < 5 and EOS not in words:
                    distribution, place = plain.read([EOS, *words][-1]), len(words)
                    words.append(row[place] if place <= position else tiny.word_at(distribution, chance[place]))
                rollouts.append([*words, *[EOS] * 5][:5])
            q = tiny.arbitrary_reward(np.array(rollouts), caption // 2).mean()
            loss -= q * scorer.read([EOS, *row][position])[row[position]]
    expected = tiny.gradient(model, loss / token_counts(tokens).sum())
    torch.testing.assert_close(tiny.first_gradient(learner, features), expected, atol=1e-4, rtol=1e-4)


@BOTH_KINDS
def test_mixer_runs_from_xe_to_reinforce(decoder):
    model, features = tiny.model_and_features(decoder)
    mixer = tiny.learner(model, "mixer", prefix_step=2, prefix_every=5)
    assert [mixer.objective.prefix(epoch, 5) for epoch in (0, 4.9, 5, 10, 15, 99)] == [5, 5, 3, 1, 0, 0]
    for epoch, other in ((0, "xe"), (15, "reinforce")):
        expected = tiny.first_gradient(tiny.learner(model, other), features)
        torch.testing.assert_close(tiny.first_gradient(mixer, features, epoch=epoch), expected)


@pytest.mark.parametrize("objective", ["reinforce", "mixer", "rollouts"])
def test_the_baseline_is_fitted_first_and_sends_the_policy_no_gradient(objective):
    model, features = tiny.model_and_features("show_tell")
    learner, before = (
        tiny.learner(model, objective, baseline_learning_rate=0.02, samples=20),
        copy.deepcopy(model.state_dict()),
    )
    assert not tiny.first_gradient(learner, features, epoch=-1).any()
    errors = [learner.step(features, np.arange(3), step, -1)["baseline_error"] for step in range(-40, 0)]
    assert np.mean(errors[-5:]) < 0.6 * errors[0]
    assert all(torch.equal(before[name], weight) for name, weight in model.state_dict().items())


@BOTH_KINDS
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_micro_batches_give_the_same_update(decoder, objective):
    results = []
    for micro_batch in (None, 2):
        model, features = tiny.model_and_features(decoder, images=5)
        learner = tiny.learner(model, objective, images=5, micro_batch=micro_batch, optimizer="sgd", learning_rate=0.1)
        before = torch.nn.utils.parameters_to_vector(model.parameters())
        learner.step(features, np.arange(5), 0, epoch=11)
        results.append(torch.nn.utils.parameters_to_vector(model.parameters()) - before)
    assert results[0].abs().max() > 1e-3
    torch.testing.assert_close(*results, atol=2e-6, rtol=1e-3)


def test_a_step_clips_each_element_and_decays_the_rate():
    model, features = tiny.model_and_features("fc")
    learner = tiny.learner(model, "xe", optimizer="sgd", learning_rate=1, decay=0.8, decay_every=2, clip=0.01)
    gradient, before = (
        tiny.first_gradient(learner, features, epoch=4.5),
        torch.nn.utils.parameters_to_vector(model.parameters()),
    )
    learner.step(features, np.arange(3), 0, 4.5)
    assert gradient.abs().max() > 0.02
    torch.testing.assert_close(
        torch.nn.utils.parameters_to_vector(model.parameters()), before - 0.64 * gradient.clamp(-0.01, 0.01)
    )


def test_a_reward_that_is_not_finite_stops_before_the_weights_change():
    model, features = tiny.model_and_features("fc")
    learner = tiny.learner(model, "scst", reward=lambda tokens, images: np.full(len(tokens), np.nan))
    with pytest.raises(UserError, match=r"step 7 the loss and reward"):
        learner.step(features, np.arange(3), 7, 0)
    assert all(weight.isfinite().all() for weight in model.parameters())
