"""Length penalties, n best captions, top-k and nucleus sampling, and ensembles."""

from collections import Counter
from contextlib import nullcontext

import pytest
import torch

from captionrl.config.decoding import Decoding
from captionrl.data.vocabulary import EOS, UNK
from captionrl.decoding.beam import beam_search
from captionrl.decoding.policy import score
from captionrl.decoding.writer import Writer
from captionrl.kernels.cpu import plain_torch
from captionrl.models.dropout import NO_DROPOUT
from captionrl.models.ensemble import combine, joined
from captionrl.models.packing import token_counts
from tests import tiny

WORDS = ["<eos>", "UNK", "a", "dog", "runs"]


@pytest.mark.parametrize("path", [nullcontext, plain_torch])
@pytest.mark.parametrize(("penalty", "clean"), [(0, False), (0.7, False), (2, False), (1, True)])
def test_the_n_best_are_those_of_exhaustive_search(path, penalty, clean):
    model, features = tiny.model_and_features("updown", vocabulary=5, sharpness=1.5)
    captions = tiny.all_captions([2, 3, 4], 3)[1:]
    writer = Writer(model, WORDS, 3, len(captions), Decoding(length_penalty=penalty, clean_endings=clean, n_best=6))
    with path():
        found = writer.texts(writer.tokens(features, range(3)))
    for image in range(3):
        ranked = {}
        for row, count in zip(captions, token_counts(captions), strict=True):
            text = " ".join(WORDS[word] for word in row if word)
            if not (clean and text.split()[-1] == "a"):
                ranked[text] = tiny.PlainDecoder(model, features[image]).log_prob(row).item() / count**penalty
        assert found[image] == sorted(ranked, key=ranked.get, reverse=True)[:6]


def test_a_search_that_finds_fewer_than_n_gives_only_those():
    model, features = tiny.model_and_features("fc", vocabulary=5)
    writer = Writer(model, WORDS, 1, 2, Decoding(n_best=5))
    assert sorted(writer.texts(writer.tokens(features, range(3)))[0]) == WORDS[2:]


@pytest.mark.parametrize(
    "options", [{"top_k": 3}, {"top_p": 0.6}, {"top_p": 1, "temperature": 3}, {"top_k": 4, "top_p": 0.8}]
)
def test_samples_follow_the_truncated_distribution(options):
    model, features = tiny.model_and_features("fc", sharpness=2)
    writer = Writer(model, [], 1, 1, Decoding(n_best=64, **options))
    drawn = Counter(writer.tokens(features[[0] * 100], range(100)).flatten().tolist())
    probs = (tiny.PlainDecoder(model, features[0]).read(EOS) / options.get("temperature", 1)).exp().tolist()
    ranked = sorted(range(2, 9), key=lambda word: -probs[word])[: options.get("top_k")]
    kept, whole = [], sum(probs[word] for word in ranked)
    while ranked and sum(probs[word] for word in kept) < options.get("top_p", 1) * whole:
        kept.append(ranked.pop(0))
    assert set(drawn) == set(kept) and len(kept) > 1
    for word in kept:
        assert drawn[word] / 6400 == pytest.approx(probs[word] / sum(probs[each] for each in kept), abs=0.02)


def test_an_images_samples_depend_on_the_seed_and_not_on_its_batch():
    model, features = tiny.model_and_features("att2in2", sharpness=1)
    first, other = (Writer(model, [], 8, 1, Decoding(top_p=1, n_best=4, seed=seed)) for seed in (0, 1))
    whole = first.tokens(features, [5, 6, 7])
    assert torch.equal(first.tokens(features[2:], [7])[0], whole[2]) and not (whole == UNK).any()
    assert not torch.equal(other.tokens(features, [5, 6, 7]), whole)
    greedy = Writer(model, [], 8, 1, Decoding(top_k=1)).tokens(features, range(3))[:, 0]
    assert torch.equal(greedy, beam_search(model, features, 1, 8)[0])


def test_an_ensemble_is_the_normalised_geometric_mean_of_its_members():
    kinds = {"fc": 8, "updown": 16, "transformer": 12}
    pairs = [tiny.model_and_features(kind, 5, width, seed=width, sharpness=2) for kind, width in kinds.items()]
    models, features = zip(*pairs, strict=True)
    ensemble, captions = combine(models, [each.shape[1:] for each in features]), tiny.all_captions([2, 3, 4], 3)[1:]
    tokens, scores = beam_search(ensemble, joined(features), len(captions), 3)
    for image in range(3):
        exact = []
        for row in captions:
            parts = [tiny.PlainDecoder(model, own[image]).distributions(row) for model, own in pairs]
            mean = torch.stack([log_probs for log_probs, _ in parts]).mean(0).log_softmax(1)
            exact.append(mean.gather(1, parts[0][1][:, None]).sum().item())
        assert torch.equal(tokens[image], captions[exact.index(max(exact))])
        assert scores[image] == pytest.approx(max(exact), abs=1e-4)
    forced = score(ensemble, joined(features), NO_DROPOUT, torch.arange(3), tokens).log_probs.sum(1)
    torch.testing.assert_close(forced, scores, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "options", [{"top_k": 3, "length_penalty": 1}, {"temperature": 2}, {"top_p": 0}, {"n_best": 65}]
)
def test_options_that_cannot_apply_are_refused(options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        Decoding(**options)
