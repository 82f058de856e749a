"""BLEU, ROUGE and CIDEr over token ids, against pycocoevalcap and a plain ROUGE-N."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.cider.cider_scorer import CiderScorer
from pycocoevalcap.rouge.rouge import Rouge

from captionrl.data.references import References
from captionrl.data.vocabulary import EOS, SPECIAL_WORDS
from captionrl.metrics.catalog import metric_class

# Few words, so that long n-grams recur. Only candidates use UNK and the last.
WORDS = [*SPECIAL_WORDS, "a", "dog", "on", "grass", "unseen"]


def captions(words, least):
    """Some are longer than the 62 words that ROUGE-L fits in one machine word."""
    word = st.sampled_from(words)
    return st.lists(word, min_size=least, max_size=12) | st.lists(word, min_size=60, max_size=130)


@st.composite
def batches(draw):
    images = draw(st.lists(st.lists(captions(WORDS[2:-1], 1), min_size=1, max_size=4), min_size=1, max_size=4))
    row = st.tuples(st.integers(0, len(images) - 1), captions(WORDS[1:], 0))
    return images, draw(st.lists(row, min_size=1, max_size=6))


def statistics(name, images, rows, as_reward):
    """The longest captions fill their row, as if stopped by the length limit. What follows an EOS is junk."""
    width = max(1, *(len(caption) for _, caption in rows))
    tokens = np.full((len(rows), width), WORDS.index("dog"), np.int32)
    for row, (_, caption) in zip(tokens, rows, strict=True):
        row[: len(caption) + 1] = [*map(WORDS.index, caption), EOS][:width]
    kind = metric_class(name)
    metric = kind(kind.prepare(References.encode(images, WORDS), as_reward))
    end = ["<eos>"] * as_reward
    truths = {row: [" ".join(text + end) for text in images[image]] for row, (image, _) in enumerate(rows)}
    candidates = {row: [" ".join((caption + end)[:width])] for row, (_, caption) in enumerate(rows)}
    return metric.statistics(tokens, np.array([image for image, _ in rows])), truths, candidates


def assert_scores(name, found, key, per_caption, corpus):
    scores = metric_class(name).scores
    np.testing.assert_allclose(scores(found)[key], per_caption, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(scores(found.sum(axis=0, keepdims=True))[key], [corpus], rtol=1e-9, atol=1e-12)


@given(batches(), st.booleans())
def test_bleu_equals_pycocoevalcap(batch, as_reward):
    found, truths, candidates = statistics("bleu", *batch, as_reward)
    corpus, per_caption = Bleu(4).compute_score(truths, candidates, verbose=0)
    for order in range(4):
        assert_scores("bleu", found, f"Bleu_{order + 1}", per_caption[order], corpus[order])


@given(batches(), st.booleans())
def test_rouge_l_equals_pycocoevalcap(batch, as_reward):
    found, truths, candidates = statistics("rouge_l", *batch, as_reward)
    corpus, per_caption = Rouge().compute_score(truths, candidates)
    assert_scores("rouge_l", found, "ROUGE_L", per_caption, corpus)


@given(batches(), st.booleans())
def test_cider_equals_pycocoevalcap_with_every_image_in_the_frequencies(batch, as_reward):
    images, rows = batch
    found, _, candidates = statistics("cider", images, rows, as_reward)
    everything = {
        number: [" ".join(text + ["<eos>"] * as_reward) for text in image] for number, image in enumerate(images)
    }
    expected = [
        Cider().compute_score(everything, dict.fromkeys(everything, candidates[row]))[1][image]
        for row, (image, _) in enumerate(rows)
    ]
    assert_scores("cider", found, "CIDEr", expected, np.mean(expected))


def plain_rouge_n(candidate, references, order):
    def ngrams(text):
        words = text.split()
        return Counter(tuple(words[at : at + order]) for at in range(len(words) - order + 1))

    best = 0.0
    for reference in references:
        if shared := (ngrams(candidate) & ngrams(reference)).total():
            precision, recall = shared / ngrams(candidate).total(), shared / ngrams(reference).total()
            best = max(best, 2 * precision * recall / (precision + recall))
    return best


@given(batches(), st.booleans())
def test_rouge_n_equals_its_definition(batch, as_reward):
    found, truths, candidates = statistics("rouge_n", *batch, as_reward)
    for order in (1, 2, 3, 4):
        expected = [plain_rouge_n(candidates[row][0], truths[row], order) for row in truths]
        assert_scores("rouge_n", found, f"ROUGE_{order}", expected, np.mean(expected))


def test_cider_takes_its_frequencies_from_another_corpus():
    corpus = [["a dog on grass", "a dog"], ["a dog on a dog"], ["grass"], ["on grass"]]
    references, caption = ["a dog on grass on a dog", "unseen grass"], "a dog on unseen grass"
    official = CiderScorer()
    for image in corpus:
        official += (caption, image)
    official.compute_doc_freq()
    official.crefs[0] = CiderScorer(caption, references).crefs[0]

    def encode(images):
        return References.encode([[text.split() for text in image] for image in images], WORDS)

    cider = metric_class("cider")
    metric = cider(cider.prepare(encode([references]), as_reward=False, corpus=encode(corpus)))
    found = metric.statistics(np.array([[*map(WORDS.index, caption.split())]], np.int32), np.array([0]))
    assert found[0, 0] == pytest.approx(official.compute_cider()[0])
    assert found[0, 0] > 1
