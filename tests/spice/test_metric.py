import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from captionrl.data.references import References
from captionrl.data.vocabulary import EOS, UNK, Vocabulary
from captionrl.metrics.reward import Reward, prepare_tables
from captionrl.metrics.spice.metric import SpiceApprox

IMAGES = [
    # man, horse, beach, (horse, brown), (man, ride, horse), (horse, on, beach)
    ["a man riding a brown horse", "a horse on a beach"],
    # child, couch, (child, two), (couch, red), (child, sit on, couch)
    ["two children sitting on a red couch"],
    ["a boy looking at a kite"],
    ["a unk on a beach"],
    [""],
]
MORE_WORDS = "kids sofa dog and is of in front next to his it them bunch lots that 's by considering 🐴"
TOKENIZED = [[caption.split() for caption in image] for image in IMAGES]
WORDS = Vocabulary.count([*(caption for image in TOKENIZED for caption in image), MORE_WORDS.split()]).words
REFERENCES = References.encode(TOKENIZED, WORDS)

any_rows = st.lists(
    st.tuples(st.lists(st.integers(UNK, len(WORDS) - 1), max_size=30), st.integers(0, len(IMAGES) - 1)),
    min_size=1,
    max_size=6,
)


@pytest.fixture(scope="module")
def metric():
    return SpiceApprox(SpiceApprox.prepare(REFERENCES, as_reward=False))


def encode(caption):
    return [WORDS.index(word) for word in caption.split()]


def batch(rows):
    """The longest row has no EOS, like one stopped by the length limit."""
    width = max(len(ids) for ids, _ in rows)
    tokens = np.array([ids + [EOS] * (width - len(ids)) for ids, _ in rows], np.int32)
    return tokens, np.array([image for _, image in rows])


def scores(metric, rows):
    return metric.scores(metric.statistics(*batch(rows)))["SPICE_approx"]


@pytest.mark.parametrize(
    ("caption", "image", "expected"),
    [
        ("a man riding a horse", 0, 2 * 3 / (3 + 6)),
        ("a man riding a brown horse", 0, 2 * 4 / (4 + 6)),
        ("a horse riding a man", 0, 2 * 2 / (3 + 6)),
        ("a red dog on a beach", 0, 2 * 1 / (4 + 6)),
        ("two kids sitting on a red sofa", 1, 1),
        ("a boy considering a kite", 2, 1),  # WordNet lists "look at" with "consider".
        ("a UNK on a beach", 3, 2 * 1 / (3 + 3)),
        ("", 0, 0),
        ("a dog", 4, 0),
        ("", 4, 0),
    ],
)
def test_hand_worked_scores(metric, caption, image, expected):
    assert scores(metric, [(encode(caption), image)]) == pytest.approx([expected])


def test_a_corpus_scores_the_mean_of_its_captions(metric):
    statistics = metric.statistics(*batch([(encode("a man riding a horse"), 0), (encode("a dog"), 1)]))
    assert metric.scores(statistics.sum(axis=0, keepdims=True))["SPICE_approx"] == pytest.approx([(2 / 3 + 0) / 2])


def test_nothing_after_eos_counts(metric):
    assert scores(metric, [([*encode("a man"), EOS, *encode("a horse")], 0)]) == pytest.approx([2 * 1 / (1 + 6)])


def test_a_very_long_loop_earns_no_more_than_saying_it_once(metric):
    once, looped = scores(metric, [(encode("a horse on a beach"), 0), (encode("a horse on a beach and") * 300, 0)])
    assert 0 < looped <= once


@given(any_rows)
def test_any_words_score_between_0_and_1_whatever_the_batch(metric, rows):
    together = scores(metric, rows)
    assert ((together >= 0) & (together <= 1)).all()
    assert together.tolist() == [scores(metric, [row])[0] for row in rows]


def test_saved_tables_serve_as_a_reward(tmp_path):
    prepare_tables("spice", REFERENCES, tmp_path)
    reward = Reward({"SPICE_approx": 3.0}, {"spice": tmp_path}, REFERENCES)
    assert reward(*batch([(encode("a man riding a horse"), 0), ([], 1)])) == pytest.approx([2, 0])


def test_scoring_imports_neither_spacy_nor_torch():
    program = "import sys, captionrl.metrics.spice.metric; print(*{'spacy', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", program], check=True, capture_output=True).stdout.strip() == b""
