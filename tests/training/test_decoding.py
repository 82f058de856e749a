from contextlib import nullcontext

import pytest
import torch

from captionrl.config.decoders import DECODERS
from captionrl.data.vocabulary import EOS, UNK
from captionrl.decoding.beam import beam_search
from captionrl.decoding.policy import Stepper
from captionrl.decoding.sampling import FREE, complete
from captionrl.kernels.cpu import plain_torch
from captionrl.models.packing import token_counts
from captionrl.objectives.scst import self_critical_samples
from tests import tiny

pytestmark = pytest.mark.parametrize("decoder", DECODERS)
DROPOUT = pytest.mark.parametrize("dropout", [0, 0.5])


@pytest.fixture(params=[nullcontext, plain_torch])
def either_path(request):
    with request.param():
        yield


def sampling_batch(decoder, dropout, **options):
    model, features = tiny.model_and_features(decoder)
    return tiny.batch_of(tiny.learner(model, "scst", dropout=dropout, **options), features)


@DROPOUT
def test_packed_pass_and_its_gradient_match_the_equations(decoder, dropout):
    batch = sampling_batch(decoder, dropout)
    tokens, weights = batch.references(), torch.randn(len(batch.captions))
    ours = batch.score(tokens).log_probs.sum(1)
    plain = torch.stack([tiny.plain_for(batch, caption).log_prob(row) for caption, row in enumerate(tokens)])
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=1e-5)
    gradients = [tiny.gradient(batch.model, weights @ log_probs) for log_probs in (ours, plain)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


@DROPOUT
def test_sampled_and_recomputed_log_probs_agree(decoder, dropout):
    """The sampler's words are those that the same uniforms pick from the recomputed policy's distributions."""
    batch = sampling_batch(decoder, dropout, samples=20)
    tokens, uniforms = self_critical_samples(batch)[0], batch.uniform("words")
    recomputed = batch.score(tokens).log_probs
    assert token_counts(tokens).unique().numel() > 2
    stepper, words = Stepper(batch.model, batch.embedded, batch.dropout), torch.full_like(batch.images, EOS)
    state = stepper.start(batch.images)
    for position in range(tokens.shape[1]):
        with torch.no_grad():
            state = stepper.step(state, words, batch.captions, position)
            log_probs = stepper.logits(state.hidden, batch.captions, position).log_softmax(1)
        words, alive = tokens[:, position], position < token_counts(tokens)
        for row in alive.nonzero()[:, 0]:
            assert words[row] == tiny.word_at(log_probs[row], uniforms[row, position])
        torch.testing.assert_close(
            recomputed[:, position], log_probs.gather(1, words[:, None])[:, 0] * alive, atol=1e-4, rtol=0
        )


def test_dropout_drops_its_share_and_keeps_the_mean(decoder):
    batch = sampling_batch(decoder, 0.25, samples=200)
    mask = batch.dropout.on_words(batch.captions, 1)("output", torch.ones(len(batch.captions), 16))
    assert (mask == 0).float().mean() == pytest.approx(0.25, abs=0.02)
    assert mask.mean() == pytest.approx(1, abs=0.03)


def test_the_greedy_baseline_has_no_dropout(decoder):
    batch = sampling_batch(decoder, 0.5)
    *_, reward, advantage = self_critical_samples(batch)
    greedy = torch.full((3, 5), EOS)
    for image in range(3):
        plain, word = tiny.PlainDecoder(batch.model, batch.features[image]), EOS
        for position in range(5):
            word = greedy[image, position] = plain.read(word).argmax()
            if word == EOS:
                break
    torch.testing.assert_close(reward - advantage, batch.reward(greedy, torch.arange(3))[batch.images])


@DROPOUT
@pytest.mark.parametrize("with_counts", [False, True])
def test_the_gpus_way_of_sampling_gives_the_cpus_words(decoder, dropout, with_counts):
    batch = sampling_batch(decoder, dropout, samples=30, length=10)
    plan = batch.references().masked_fill(batch.uniform("test") < 0.7, FREE)
    counts = torch.randint(1, 11, (len(plan),)) if with_counts else None
    arguments = (
        Stepper(batch.model, batch.embedded, batch.dropout),
        batch.images,
        batch.captions,
        plan,
        batch.uniform("words"),
        counts,
    )
    assert torch.equal(complete(*arguments, share=True), complete(*arguments, share=False))


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_finds_what_exhaustive_search_finds(decoder, seed, either_path):
    model, features = tiny.model_and_features(decoder, vocabulary=5, seed=seed)
    model.output.bias.data[EOS] -= 2 * seed  # From short captions to ones that reach the limit.
    captions = tiny.all_captions([2, 3, 4], 4)[1:]
    tokens, scores = beam_search(model, features, len(captions), 4)
    for image in range(len(features)):
        exact = torch.stack([tiny.PlainDecoder(model, features[image]).log_prob(row) for row in captions])
        assert torch.equal(tokens[image], captions[exact.argmax()])
        assert scores[image] == pytest.approx(exact.max().item(), abs=1e-4)


@pytest.mark.parametrize("width", [1, 2, 3])
def test_a_narrow_beam_matches_a_plain_search_without_pruning(decoder, width, either_path):
    model, features = tiny.model_and_features(decoder, vocabulary=7, images=8)
    tokens, _ = beam_search(model, features, width, 5)
    for image in range(len(features)):
        beams, finished = [(0.0, [])], []
        for position in range(5):
            options = []
            for total, words in beams:
                plain = tiny.PlainDecoder(model, features[image])
                log_probs = [plain.read(word) for word in [EOS, *words]][-1].tolist()
                options += [(total + value, [*words, word]) for word, value in enumerate(log_probs)]
            kept = sorted((each for each in options if UNK not in each[1] and each[1] != [EOS]), reverse=True)[:width]
            finished += [each for each in kept if each[1][-1] == EOS or position == 4]
            beams = [each for each in kept if each[1][-1] != EOS]
        assert tokens[image].tolist() == [*max(finished)[1], *[EOS] * 5][:5]
