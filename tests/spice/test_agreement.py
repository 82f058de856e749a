"""Against the Java scorer's published outputs, and against spaCy where it is installed."""

from itertools import islice
from random import Random

import numpy as np
import pytest

from benchmarks.coco import raw_captions
from benchmarks.spice_agreement import (
    REPETITIONS,
    agreement_with_java,
    compare_parsers,
    is_held_out,
    score_of_results,
    spice,
)
from captionrl.data.ptb import tokenize
from captionrl.files import read_json
from captionrl.metrics.spice.curriculum import FAULTS


@pytest.fixture(scope="module")
def experts(shared):
    return read_json(shared / "scores" / "flickr8k_expert_spice.json")


@pytest.fixture(scope="module")
def coco():
    """A caption for each of 1,000 images, and the images' other captions."""
    images = list(islice(raw_captions().values(), 1000))
    return [tokenize(image[0]) for image in images], [image[1:] for image in images]


def test_held_out_scores_follow_java(experts):
    found = agreement_with_java([entry for entry in experts if is_held_out(entry)])
    assert found["captions"] > 1000
    assert found["pearson"] >= 0.94
    assert found["tau"] == pytest.approx(found["java_tau"], abs=1)


def test_experts_agree_with_it_as_with_java(experts):
    found = agreement_with_java(experts)
    assert found["java_tau"] == pytest.approx(45.7, abs=0.05)
    assert found["tau"] == pytest.approx(45.7, abs=1)


def test_published_corpus_score(shared):
    results = shared / "scores" / "captions_val2014_fakecap_results.json"
    assert score_of_results(results) == pytest.approx(0.133, abs=0.005)


def test_no_habit_of_repetition_pays(coco):
    captions, references = coco
    plain = spice([" ".join(words) for words in captions], references).mean()
    for name, repeat in REPETITIONS.items():
        assert spice([" ".join(repeat(words)) for words in captions], references).mean() < plain, name


@pytest.mark.parametrize("fault", FAULTS)
def test_faulty_captions_score_as_with_spacy(teacher, experts, fault):
    """On Flickr8k's captions, which the parser never learned from."""
    images = {entry["image_id"]: [tokenize(caption) for caption in entry["refs"]] for entry in experts}.values()
    random, firsts = Random(0), [image[0] for image in images]
    captions = [fault(words, random.choice(firsts), random) for words in firsts]
    (ours, theirs), _ = compare_parsers(teacher, captions, [image[1:] for image in images])
    assert np.corrcoef(ours, theirs)[0, 1] > 0.9
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.05)


@pytest.fixture(scope="module")
def teacher():
    pytest.importorskip("en_core_web_sm", reason="needs spaCy and its model")
    from captionrl.metrics.spice.teacher import Teacher

    return Teacher()
