"""METEOR against the jar."""

import random
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from captionrl.data.caption_files import coco_captions
from captionrl.data.ptb import tokenize
from captionrl.evaluation.official import OfficialMeteor
from captionrl.metrics.meteor import paraphrases
from captionrl.metrics.scorer import Scorer

# Stems, synonyms, paraphrases, function words, and words that -norm splits or changes.
PHRASES = [
    *("a", "the", "of", "on", "is", "man", "men", "guy", "person", "people", "dog", "dogs", "sits", "sitting", "sat"),
    *("couch", "sofa", "big", "large", "evening", "even", "adding", "add", "next to", "beside", "close to", "near"),
    *("a lot of", "many", "a number of", "several", "in front of", "before", "double-decker", "jack-o-lantern"),
    *("man's", "isn't", "t.v.", "tv", "st.", "1 1/2", "3.5", "(red)", "o'clock", "café", "猫が", "|||"),
]


@pytest.fixture(scope="module")
def jar(java):
    with OfficialMeteor() as meteor:
        yield meteor


def assert_equal_to_jar(jar, references, captions):
    ours = Scorer(references, ["METEOR"]).score(captions)
    corpus, per_image = jar.compute_score(
        {image: [" ".join(tokenize(text)) for text in references[image]] for image in captions},
        {image: [" ".join(tokenize(text))] for image, text in captions.items()},
    )
    np.testing.assert_allclose(ours.per_image["METEOR"], per_image, rtol=0, atol=1e-9)
    assert ours.corpus["METEOR"] == pytest.approx(corpus, abs=1e-6)


def texts(least):
    return st.lists(st.sampled_from(PHRASES), min_size=least, max_size=14).map(" ".join)


@given(st.lists(st.tuples(texts(0), st.lists(texts(1), min_size=1, max_size=4)), min_size=1, max_size=8))
def test_generated_captions(jar, images):
    captions, references = zip(*images, strict=True)
    assert_equal_to_jar(jar, dict(enumerate(references)), dict(enumerate(captions)))


def test_identical_long_and_repetitive_captions(jar):
    long = " ".join(PHRASES * 2)
    pairs = [("a big large dog", "a big large dog"), (long, long), (long, "a " + long), ("a " * 70, "a dog " * 40)]
    assert_equal_to_jar(jar, {n: [text] for n, (text, _) in enumerate(pairs)}, dict(enumerate(c for _, c in pairs)))


@pytest.mark.parametrize("count", [600, pytest.param(15_000, marks=pytest.mark.slow)])
def test_coco_captions_and_word_salad(jar, count):
    draw = random.Random(0)
    images = dict(islice(coco_captions("val2014").items(), count))
    captions = {
        image: texts[0] if number % 3 else " ".join(draw.choices(" ".join(texts).split(), k=draw.randint(0, 20)))
        for number, (image, texts) in enumerate(images.items())
    }
    assert_equal_to_jar(jar, {image: texts[1:] for image, texts in images.items()}, captions)


@pytest.mark.parametrize("trouble", ["cut short", "unwritable"])
def test_a_faulty_cache_is_rebuilt(trouble, tmp_path, monkeypatch):
    index = {"targets": np.arange(100)}
    monkeypatch.setattr(paraphrases, "user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setattr(paraphrases, "_build_index", lambda: index)
    load = paraphrases.paraphrase_index.__wrapped__
    if trouble == "unwritable":
        (tmp_path / "captionrl").write_text("a file where the folder should be")
    else:
        load()
        (saved,) = tmp_path.rglob("targets.npy")
        saved.write_bytes(saved.read_bytes()[:200])
    np.testing.assert_array_equal(load()["targets"], index["targets"])
