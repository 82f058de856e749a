"""Intervals and tests that count both the chance in training and the chance in which images were tested.

Seeds and images are crossed, so a mean's variance is a part for each. The images' part is that of a bootstrap, and
the seeds' is their own variance over their number. The two are joined as Banerjee (1961) joins them, each with its
own quantile, because Welch's rule promises too much when three seeds happen to agree.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

from captionrl.metrics.catalog import metric_class

LEVEL = 0.05
LEAST_SEEDS = 3  # With fewer, their variance is unknown in effect.
RESAMPLES = 2000
LEAST_P = 1e-12


def resample_counts(images: int) -> np.ndarray:
    """How often each image counts [1 + RESAMPLES, images]. The first row is the set as it is."""
    drawn = np.random.default_rng(0).multinomial(images, np.full(images, 1 / images), RESAMPLES)
    return np.vstack([np.ones(images), drawn])


def resampled_scores(statistics: Mapping[str, np.ndarray], counts: np.ndarray) -> dict[str, np.ndarray]:
    """Each key's corpus score in every resample, from each metric's statistics [images, k]."""
    by_metric = (metric_class(name).scores(counts @ rows) for name, rows in statistics.items())
    return {key: scores for each in by_metric for key, scores in each.items()}


@dataclass(frozen=True)
class Estimate:
    mean: float
    seeds: int
    from_seeds: float  # The two parts of the mean's variance.
    from_images: float

    @classmethod
    def of(cls, scores: np.ndarray) -> "Estimate":
        """From scores, or paired differences of scores, [seeds, 1 + resamples]."""
        seeds, actual = len(scores), scores[:, 0]
        from_seeds = actual.var(ddof=1) / seeds if seeds >= LEAST_SEEDS else 0.0
        return cls(actual.mean(), seeds, from_seeds, scores[:, 1:].mean(0).var(ddof=1))

    def margin(self, level: float = LEVEL) -> float:
        """Half the width of the interval that misses with this chance."""
        over_seeds = stats.t.isf(level / 2, self.seeds - 1) ** 2 * self.from_seeds if self.from_seeds else 0
        return float(np.sqrt(over_seeds + stats.norm.isf(level / 2) ** 2 * self.from_images))

    def p_value(self) -> float:
        """The level at which the interval just reaches 0."""
        if abs(self.mean) < 1e-12:
            return 1.0
        if self.margin(LEAST_P) <= abs(self.mean):
            return LEAST_P
        return float(np.exp(optimize.brentq(lambda x: self.margin(np.exp(x)) - abs(self.mean), np.log(LEAST_P), 0)))


def lead(row: Mapping[int, np.ndarray], baseline: Mapping[int, np.ndarray]) -> Estimate:
    """From each side's resampled scores by seed. Sides whose seeds differ are paired by image alone."""
    if row.keys() == baseline.keys():
        return Estimate.of(np.array([row[seed] - baseline[seed] for seed in row]))
    return Estimate.of((np.mean(list(row.values()), 0) - np.mean(list(baseline.values()), 0))[None])


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Corrected so that the chance of any false finding among them stays at the level (Holm, 1979)."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1)
