"""ROUGE-L (Lin, 2004) as pycocoevalcap has it: precision and recall are each the best over the references."""

import numpy as np

from captionrl.data.references import References
from captionrl.metrics.base import Tables
from captionrl.metrics.batches import Batch, make_batch
from captionrl.metrics.kernels import kernel
from captionrl.metrics.ngrams import NgramMetric

BETA = 1.2
BLOCK = 62  # Candidate words per machine word, leaving room for a carry and the sign.


class RougeL(NgramMetric):
    """Statistics: the score, and 1."""

    keys = ("ROUGE_L",)

    @classmethod
    def prepare(cls, references: References, as_reward: bool) -> Tables:
        sizes = [len(references.words), np.diff(references.caption_starts[references.image_starts]).max(initial=0)]
        most_references = np.diff(references.image_starts).max(initial=0)
        return {**super().prepare(references, as_reward), "sizes": np.array([*sizes, most_references])}

    def statistics(self, tokens: np.ndarray, images: np.ndarray) -> np.ndarray:
        return _statistics(make_batch(self.tables, tokens, images), *self.tables["sizes"])

    @classmethod
    def scores(cls, statistics: np.ndarray) -> dict[str, np.ndarray]:
        return {"ROUGE_L": statistics[:, 0] / statistics[:, 1]}


@kernel
def _statistics(batch: Batch, words: int, most_tokens: int, most_references: int) -> np.ndarray:
    """Longest common subsequences by the bit-vector method of Crochemore et al. (2001).

    Bit i of `unmatched` is cleared when the subsequence grows at candidate word i. A long candidate takes several
    blocks, with the addition's carry passed from one to the next.
    """
    statistics = np.ones((len(batch.tokens), 2))
    positions = np.zeros(words, np.int64)  # For each word, the bits at which the block has it.
    carries = np.empty(most_tokens + most_references, np.int64)  # Each reference may have gained an EOS.
    common = np.empty(most_references, np.int64)
    full = (1 << BLOCK) - 1
    for row in batch.rows:
        first = batch.image_starts[batch.images[row]]
        references = batch.image_starts[batch.images[row] + 1] - first
        length, begin = batch.lengths[row], batch.caption_starts[first]
        carries[: batch.caption_starts[first + references] - begin] = 0
        common[:references] = 0
        for block in range(0, length, BLOCK):
            width = min(BLOCK, length - block)
            for bit in range(width):
                if batch.tokens[row, block + bit] < words:
                    positions[batch.tokens[row, block + bit]] |= 1 << bit
            for reference in range(references):
                unmatched = full
                for at in range(batch.caption_starts[first + reference], batch.caption_starts[first + reference + 1]):
                    hits = unmatched & positions[batch.reference_tokens[at]]
                    total = unmatched + hits + carries[at - begin]
                    carries[at - begin] = total >> BLOCK
                    unmatched = (total | (unmatched - hits)) & full
                matched = full - unmatched
                while matched:
                    matched &= matched - 1
                    common[reference] += 1
            for bit in range(width):
                if batch.tokens[row, block + bit] < words:
                    positions[batch.tokens[row, block + bit]] = 0
        precision = recall = 0.0
        for reference in range(references):
            if common[reference]:
                reference_length = batch.caption_starts[first + reference + 1] - batch.caption_starts[first + reference]
                precision = max(precision, common[reference] / length)
                recall = max(recall, common[reference] / reference_length)
        statistics[row, 0] = (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision) if recall else 0.0
    return statistics
