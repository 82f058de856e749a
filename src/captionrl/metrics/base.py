"""What every metric provides."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from itertools import chain
from typing import ClassVar

import numpy as np

from captionrl.data.references import References

Tables = dict[str, np.ndarray]


def flatten(groups: Sequence[Collection[int]]) -> tuple[np.ndarray, np.ndarray]:
    """int64 [groups + 1], where each group starts, and int32 [values], the groups end to end."""
    return np.cumsum([0, *map(len, groups)], dtype=np.int64), np.fromiter(chain.from_iterable(groups), np.int32)


class Metric(ABC):
    """Scores rows of token ids against references that were prepared once.

    Candidates are `tokens`, int32 [rows, width], and `images`, int64 [rows], which index the references. A row
    ends at its first EOS. A row with no EOS was stopped by the length limit.
    """

    keys: ClassVar[tuple[str, ...]]

    def __init__(self, tables: Tables) -> None:
        self.tables = tables

    @classmethod
    @abstractmethod
    def prepare(cls, references: References, as_reward: bool) -> Tables:
        """Do all the work that depends on the references alone. As rewards, the n-gram metrics count EOS."""

    @abstractmethod
    def statistics(self, tokens: np.ndarray, images: np.ndarray) -> np.ndarray:
        """float64 [rows, k], such that a sum over rows gives the statistics of that corpus."""

    @classmethod
    @abstractmethod
    def scores(cls, statistics: np.ndarray) -> dict[str, np.ndarray]:
        """Turn statistics [n, k], of single captions or summed over corpora, into [n] scores for each key."""
