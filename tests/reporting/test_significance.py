"""The intervals and tests, on simulated systems whose true scores are known."""

import numpy as np
import pytest
from scipy import stats

from captionrl.evaluation import significance
from captionrl.evaluation.significance import Estimate, holm, lead, resample_counts, resampled_scores
from captionrl.metrics.scorer import Scorer

IMAGES, TRIALS = 200, 1000


@pytest.fixture
def counts(monkeypatch):
    monkeypatch.setattr(significance, "RESAMPLES", 200)
    return resample_counts(IMAGES)


def experiment(chance, counts, seeds, seed_noise, truths):
    """Each system's resampled scores by seed. Images are skewed and shared, and so is part of a seed's luck."""
    difficulty, start, systems = chance.gamma(2, 0.4, IMAGES) - 0.8, chance.normal(0, seed_noise, (seeds, 1)), []
    for truth in truths:
        own = (
            chance.normal(0, seed_noise, (seeds, 1))
            + chance.normal(0, 0.15, IMAGES)
            + chance.normal(0, 0.25, (seeds, IMAGES))
        )
        systems.append(dict(enumerate((truth + difficulty + start + own) @ counts.T / IMAGES)))
    return systems


@pytest.mark.parametrize(("seeds", "seed_noise"), [(1, 0), (3, 0), (3, 0.02), (3, 0.2), (8, 0.05)])
def test_intervals_cover_and_equal_systems_are_not_told_apart(counts, seeds, seed_noise):
    chance, covered, false_findings = np.random.default_rng(seeds), [], []
    for _ in range(TRIALS):
        first, *others = experiment(chance, counts, seeds, seed_noise, [0.8] * 4)
        own, leads = Estimate.of(np.array(list(first.values()))), [lead(other, first) for other in others]
        covered.append([abs(own.mean - 0.8) < own.margin(), abs(leads[0].mean) < leads[0].margin()])
        false_findings.append(
            any(abs(each.mean) > each.margin(0.05 / len(leads)) for each in leads)
        )  # Holm's first step.
    assert np.mean(covered, 0).min() > 0.93 and np.mean(false_findings) < 0.065
    assert np.mean(covered, 0).max() < 0.999


def test_leaving_the_seeds_out_would_fail_that_check(counts):
    chance = np.random.default_rng(0)
    leads = [lead(*experiment(chance, counts, 2, 0.05, [0.8, 0.8])) for _ in range(200)]
    assert np.mean([each.p_value() < 0.05 for each in leads]) > 0.3


def test_a_real_lead_is_found_and_pairing_helps(counts):
    chance = np.random.default_rng(0)
    pairs = [experiment(chance, counts, 3, 0.005, [0.95, 0.8]) for _ in range(200)]
    assert np.mean([lead(*pair).p_value() < 0.05 for pair in pairs]) > 0.8
    assert (
        np.mean([lead(*pair).from_images / Estimate.of(np.array([*pair[0].values()])).from_images for pair in pairs])
        < 0.4
    )


def test_each_part_alone_gives_the_textbook_test():
    differences = np.array([0.02, 0.05, 0.03, 0.045])
    only_seeds = Estimate.of(np.tile(differences[:, None], 5))
    assert only_seeds.p_value() == pytest.approx(stats.ttest_1samp(differences, 0).pvalue)
    assert Estimate(0.02, 1, 0, 0.01**2).p_value() == pytest.approx(2 * stats.norm.sf(2))
    assert Estimate.of(np.zeros((3, 9))).p_value() == 1


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]).tolist() == [1, 1]


def test_a_resample_is_scored_as_a_corpus_and_not_as_a_mean_of_images():
    captions = ["a dog runs on the grass", "a cat", "two men ride horses on a beach"]
    references = [["a dog runs on the green grass"], ["a cat sleeps on a red sofa"], ["two men ride on a beach"]]
    scores = Scorer(dict(enumerate(references)), ["Bleu_4"]).score(dict(enumerate(captions)))
    drawn = [0, 1, 1]
    corpus = Scorer({n: references[i] for n, i in enumerate(drawn)}, ["Bleu_4"]).score(
        {n: captions[i] for n, i in enumerate(drawn)}
    )
    (resampled,) = resampled_scores(scores.statistics, np.array([[1, 2, 0]]))["Bleu_4"]
    assert resampled == pytest.approx(corpus.corpus["Bleu_4"])
    assert resampled != pytest.approx(scores.per_image["Bleu_4"][drawn].mean(), abs=0.01)
