"""Mixes, repeated rows, and a user's own reward."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.rouge.rouge import Rouge

from captionrl.data.references import References
from captionrl.data.vocabulary import EOS, UNK, Vocabulary
from captionrl.errors import UserError
from captionrl.metrics.catalog import METRIC_OF_KEY, metric_class
from captionrl.metrics.reward import Reward, prepare_tables
from captionrl.metrics.scorer import Scorer

TEXTS = [
    ["a dog runs on the grass", "a brown dog is running"],
    ["two cats sit on a sofa", "cats on a couch", "the unk cats"],
    ["a man rides a horse"],
]
IMAGES = [[text.split() for text in image] for image in TEXTS]
WORDS = Vocabulary.count(caption for image in IMAGES for caption in image).words
REFERENCES = References.encode(IMAGES, WORDS)
CAPTIONS = ["a dog runs", "two cats sit on a couch", "a man is running on a horse", ""]
OF_IMAGE = np.array([0, 1, 2, 0])


def encode(captions):
    return np.array([([*map(WORDS.index, text.split())] + [EOS] * 9)[:9] for text in captions])


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folders = {name: tmp_path_factory.mktemp(name) for name in ("bleu", "rouge_l", "rouge_n", "cider", "meteor")}
    for name, folder in folders.items():
        prepare_tables(name, REFERENCES, folder)
    return folders


def test_the_catalog_lists_each_metrics_keys():
    assert {key: name for name in set(METRIC_OF_KEY.values()) for key in metric_class(name).keys} == METRIC_OF_KEY


def test_a_mix_is_the_weighted_sum_and_only_ngram_metrics_count_eos(tables):
    truths = {row: [f"{text} <eos>" for text in TEXTS[image]] for row, image in enumerate(OF_IMAGE)}
    candidates = {row: [f"{text} <eos>".strip()] for row, text in enumerate(CAPTIONS)}
    bleu = np.array(Bleu(4).compute_score(truths, candidates, verbose=0)[1])
    scorer = Scorer({row: TEXTS[image] for row, image in enumerate(OF_IMAGE)}, ["METEOR"])
    meteor = scorer.score(dict(enumerate(CAPTIONS))).per_image["METEOR"]
    expected = 0.5 * bleu[0] + bleu[3] + 2 * Rouge().compute_score(truths, candidates)[1] + 5 * meteor
    reward = Reward({"Bleu_1": 0.5, "Bleu_4": 1, "ROUGE_L": 2, "METEOR": 5}, tables, REFERENCES)
    np.testing.assert_allclose(reward(encode(CAPTIONS), OF_IMAGE), expected)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64])
def test_a_rows_reward_does_not_depend_on_its_batch(tables, dtype):
    random = np.random.default_rng(0)
    tokens = random.integers(0, 5, (400, 4)).astype(dtype)  # Many repeats, some differing only after EOS.
    images = random.integers(0, 3, 400).astype(dtype)
    reward = Reward({"CIDEr": 1, "METEOR": 1, "ROUGE_2": 1, "ROUGE_L": 1, "Bleu_2": 1}, tables, REFERENCES)
    alone = [reward(tokens[[row]], images[[row]])[0] for row in range(400)]
    np.testing.assert_allclose(reward(np.asfortranarray(tokens), images), alone)
    assert reward(tokens[:0], images[:0]).shape == (0,)


def test_unk_earns_nothing_even_where_a_reference_says_unk(tables):
    reward = Reward({"CIDEr": 1, "METEOR": 1, "ROUGE_1": 1, "ROUGE_L": 1}, tables, REFERENCES)
    assert reward(np.full((1, 3), UNK), np.array([1])) == [0]


@pytest.mark.parametrize(("token", "image"), [(-1, 0), (len(WORDS), 0), (2, -1), (2, 3)])
def test_ids_out_of_range_are_refused(tables, token, image):
    with pytest.raises(ValueError, match="must lie in"):
        Reward({"CIDEr": 1}, tables, REFERENCES)(np.array([[token]]), np.array([image]))


def test_the_documented_reward_runs(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text(encoding="utf-8")
    (tmp_path / "my_rewards.py").write_text(re.search(r"```python\n(# my_rewards.py\n.*?)```", manual, re.S)[1])
    monkeypatch.syspath_prepend(tmp_path)
    reward = Reward({re.search(r'"(my_rewards:\w+)"', manual)[1]: 2.0}, {}, REFERENCES)
    np.testing.assert_allclose(reward(encode(["a dog rides a horse", "a dog", ""]), np.array([2, 0, 1])), [1.5, 2, 0])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda captions, references: [1.0], "given 4 captions and returned shape"),
        (lambda captions, references: None, "one number per caption"),
        (lambda captions, references: captions, "sequence of numbers"),
        (lambda captions, references: [np.nan, 0, 0, 0], "returned nan for the caption 'a dog runs'"),
        (3, "not a function"),
    ],
)
def test_a_faulty_reward_is_named(function, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "faulty", SimpleNamespace(reward=function))
    with pytest.raises(UserError, match=f"faulty:reward .*{message}"):
        Reward({"faulty:reward": 1}, {}, REFERENCES)(encode(CAPTIONS), OF_IMAGE)


@pytest.mark.parametrize("key", ["no_such_module:reward", "math:no_such_function", "CIDER"])
def test_an_unknown_reward_is_named(key):
    with pytest.raises(UserError, match=key):
        Reward({key: 1}, {}, REFERENCES)
