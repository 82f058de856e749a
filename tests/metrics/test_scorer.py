"""Scoring text: what is prepared when, and the published scores."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from captionrl.data.caption_files import coco_captions, read_results
from captionrl.data.ptb import tokenize
from captionrl.errors import UserError
from captionrl.metrics.meteor.metric import Meteor
from captionrl.metrics.scorer import Scorer, TooFewImages

KEYS = ["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr"]
REFERENCES = {"a": ["A dog runs.", "A brown dog."], 2: ["Cats on a couch."], 3: ["A man rides a horse."]}


def assert_ngram_scores_equal_pycocoevalcap(scores, references, captions):
    truths = {image: [" ".join(tokenize(text)) for text in references[image]] for image in captions}
    candidates = {image: [" ".join(tokenize(text))] for image, text in captions.items()}
    expected = dict(zip(KEYS, zip(*Bleu(4).compute_score(truths, candidates, verbose=0), strict=True), strict=False))
    expected |= {
        "ROUGE_L": Rouge().compute_score(truths, candidates),
        "CIDEr": Cider().compute_score(truths, candidates),
    }
    for key, (corpus, per_image) in expected.items():
        assert scores.corpus[key] == pytest.approx(corpus, abs=1e-9)
        np.testing.assert_allclose(scores.per_image[key], per_image, rtol=0, atol=1e-9)


TEXT = st.lists(st.sampled_from(["a", "Dog", "on", "1 1/2", "1", "UNK", "<eos>", "😀", "猫", ".", "\n"])).map(" ".join)


@given(st.lists(st.tuples(TEXT, st.lists(TEXT, min_size=1, max_size=3)), min_size=1, max_size=4))
def test_generated_text_scores_as_in_pycocoevalcap(images):
    images = [*images, ("a horse", ["one horse"])]  # So that CIDEr has something to weigh.
    captions, references = (dict(enumerate(column)) for column in zip(*images, strict=True))
    scores = Scorer(references, [key for key in KEYS if key != "METEOR"]).score(captions)
    assert_ngram_scores_equal_pycocoevalcap(scores, references, captions)


def test_later_calls_score_as_first_calls_and_prepare_only_when_they_must(monkeypatch):
    calls = [
        ({"a": "a dog", 2: "cats", 3: "a man"}, True),
        ({3: "a UNK", 2: "cats on a sofa", "a": "a dog"}, False),  # Expected words, in another order.
        ({"a": "dogs running", 2: "cats", 3: "a man"}, True),  # New words, which METEOR matches by stem.
        ({"a": "a dog", 2: "cats"}, True),  # Fewer images change CIDEr's frequencies.
    ]
    expected = [Scorer(REFERENCES, KEYS).score(captions) for captions, _ in calls]
    prepared, prepare = [], Meteor.prepare
    monkeypatch.setattr(Meteor, "prepare", lambda *args, **named: prepared.append(1) or prepare(*args, **named))
    scorer = Scorer(REFERENCES, KEYS, words=["<eos>", "UNK", "sofa"])
    for (captions, prepares), fresh in zip(calls, expected, strict=True):
        prepared.clear()
        scores = scorer.score(captions)
        assert scores.corpus == pytest.approx(fresh.corpus)
        assert scores.ids == list(captions)
        assert bool(prepared) == prepares
        assert_ngram_scores_equal_pycocoevalcap(scores, REFERENCES, captions)


@pytest.mark.parametrize("references", [{1: ["a dog"]}, {1: ["a dog"], 2: ["A dog."]}])
def test_cider_is_never_a_silent_zero(references):
    with pytest.raises(TooFewImages, match="would score 0"):
        Scorer(references, ["CIDEr"]).score(dict.fromkeys(references, "a dog"))


def test_an_image_without_references_is_named():
    with pytest.raises(UserError, match="Image 7 has no references"):
        Scorer(REFERENCES, KEYS).score({2: "cats", 7: "a dog"})


def test_the_published_scores(shared):
    captions = read_results(shared / "scores" / "captions_val2014_fakecap_results.json")
    references = coco_captions("val2014")
    scores = Scorer(references, KEYS).score(captions)
    assert [round(scores.corpus[key], 3) for key in KEYS] == [0.579, 0.404, 0.279, 0.191, 0.195, 0.396, 0.600]
    assert_ngram_scores_equal_pycocoevalcap(scores, references, captions)


@pytest.mark.slow
def test_real_systems_score_as_in_pycocoevalcap(shared):
    def lines(name):
        return map(json.loads, (shared / "scores" / name).read_text(encoding="utf-8").splitlines())

    references = {entry["seg_id"]: entry["refs"] for entry in lines("mscoco_THumB_references.jsonl")}
    systems = {}
    for entry in lines("mscoco_THumB-1.0.jsonl"):
        systems.setdefault(entry["SYS"], {})[entry["seg_id"]] = entry["hyp"]
    assert len(systems) == 5
    scorer = Scorer(references, KEYS)
    for captions in systems.values():
        assert_ngram_scores_equal_pycocoevalcap(scorer.score(captions), references, captions)
