"""BLEU-1..4 (Papineni et al., 2002), with pycocoevalcap's smoothing and closest reference length."""

import numpy as np

from captionrl.metrics.batches import Batch, make_batch
from captionrl.metrics.kernels import kernel
from captionrl.metrics.ngrams import ORDERS, NgramMetric, count_group

# Added to the numerator and the denominator of every ratio, so that 0 / 0 is close to 0.
ABOVE, BELOW = 1e-15, 1e-9


class Bleu(NgramMetric):
    """Statistics: correct n-grams [4], all n-grams [4], and the reference length."""

    keys = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4")

    def statistics(self, tokens: np.ndarray, images: np.ndarray) -> np.ndarray:
        return _statistics(make_batch(self.tables, tokens, images))

    @classmethod
    def scores(cls, statistics: np.ndarray) -> dict[str, np.ndarray]:
        correct, guessed, reference_length = statistics.T[:ORDERS], statistics.T[ORDERS:-1], statistics.T[-1]
        precisions = np.cumprod((correct + ABOVE) / (guessed + BELOW), axis=0)
        brevity = np.exp(np.minimum(0, 1 - (reference_length + BELOW) / (guessed[0] + ABOVE)))
        return {key: brevity * precisions[order] ** (1 / (order + 1)) for order, key in enumerate(cls.keys)}


@kernel
def _statistics(batch: Batch) -> np.ndarray:
    statistics = np.empty((len(batch.tokens), 2 * ORDERS + 1))
    for group in range(len(batch.group_starts) - 1):
        found, rows, _, references = count_group(batch, group)
        most = np.zeros(len(found.keys), np.int32)  # Each n-gram's highest count in one reference.
        for entry in range(found.starts[references * ORDERS]):
            most[found.ngrams[entry]] = max(most[found.ngrams[entry]], found.counts[entry])
        for index, row in enumerate(rows):
            caption = references + index
            length = found.lengths[caption]
            for order in range(ORDERS):
                correct = 0
                for entry in range(found.starts[caption * ORDERS + order], found.starts[caption * ORDERS + order + 1]):
                    correct += min(found.counts[entry], most[found.ngrams[entry]])
                statistics[row, order] = correct
                statistics[row, ORDERS + order] = max(0, length - order)
            closest = found.lengths[0]
            for reference in range(1, references):
                other = found.lengths[reference]
                if (abs(other - length), other) < (abs(closest - length), closest):
                    closest = other
            statistics[row, -1] = closest
    return statistics
