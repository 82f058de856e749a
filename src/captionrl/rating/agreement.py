"""How far raters agree."""

from collections.abc import Sequence

import numpy as np


def ordinal_alpha(units: Sequence[Sequence[int]], levels: int) -> float | None:
    """Krippendorff's alpha, from the grades that each unit got: 1 is full agreement, and 0 is that of chance.

    None if no unit has two grades, or if all grades are the same.
    """
    counts = np.array([np.bincount(unit, minlength=levels) for unit in units if len(unit) > 1]).reshape(-1, levels)
    totals = counts.sum(0)
    ranks = totals.cumsum() - totals / 2
    distances = (ranks[:, None] - ranks) ** 2
    if not (by_chance := totals @ distances @ totals):
        return None
    observed = (((counts @ distances) * counts).sum(1) / (counts.sum(1) - 1)).sum()
    return float(1 - (totals.sum() - 1) * observed / by_chance)
