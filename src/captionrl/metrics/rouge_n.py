"""ROUGE-1..4: the F1 of n-gram precision and recall, against the reference that gives the highest."""

import numpy as np

from captionrl.metrics.batches import Batch, make_batch
from captionrl.metrics.kernels import kernel
from captionrl.metrics.ngrams import ORDERS, NgramMetric, count_group, reference_counts


class RougeN(NgramMetric):
    """Statistics: the four scores, and 1."""

    keys = ("ROUGE_1", "ROUGE_2", "ROUGE_3", "ROUGE_4")

    def statistics(self, tokens: np.ndarray, images: np.ndarray) -> np.ndarray:
        return _statistics(make_batch(self.tables, tokens, images))

    @classmethod
    def scores(cls, statistics: np.ndarray) -> dict[str, np.ndarray]:
        return {key: statistics[:, order] / statistics[:, -1] for order, key in enumerate(cls.keys)}


@kernel
def _statistics(batch: Batch) -> np.ndarray:
    statistics = np.ones((len(batch.tokens), ORDERS + 1))
    for group in range(len(batch.group_starts) - 1):
        found, rows, _, references = count_group(batch, group)
        held = reference_counts(found, references)
        shared = np.empty(references, np.int64)
        for index, row in enumerate(rows):
            caption = references + index
            for order in range(ORDERS):
                shared[:] = 0
                for entry in range(found.starts[caption * ORDERS + order], found.starts[caption * ORDERS + order + 1]):
                    if found.ngrams[entry] < len(held):
                        for reference in range(references):
                            shared[reference] += min(found.counts[entry], held[found.ngrams[entry], reference])
                best = 0.0
                for reference in range(references):
                    if shared[reference]:
                        both = found.lengths[caption] + found.lengths[reference] - 2 * order
                        best = max(best, 2 * shared[reference] / both)
                statistics[row, order] = best
    return statistics
