"""The F score between the scene graph of a caption and that of its references."""

import numpy as np

from captionrl.data.references import References
from captionrl.metrics.base import Metric, Tables
from captionrl.metrics.batches import row_lengths
from captionrl.metrics.spice.features import describe_words
from captionrl.metrics.spice.graphs import Graphs, count_matches, merge_tuples
from captionrl.metrics.spice.lexicon import Lexicon, build_lexicon
from captionrl.metrics.spice.parser import parse, shipped_weights
from captionrl.metrics.spice.syntax import Captions
from captionrl.metrics.spice.tuples import Tuples, extract_tuples


class SpiceApprox(Metric):
    keys = ("SPICE_approx",)

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables)
        self.lexicon = Lexicon(*(tables[name] for name in Lexicon._fields))
        self.references = Graphs(*(tables[name] for name in Graphs._fields))

    @classmethod
    def prepare(cls, references: References, as_reward: bool) -> Tables:
        lexicon = build_lexicon(references.words)
        descriptions = describe_words(references.words, shipped_weights().known, shipped_weights().usual_tags)
        tuples = _read(Captions(references.tokens, references.caption_starts), descriptions, lexicon)
        graphs = merge_tuples(tuples.concepts, tuples.starts[references.image_starts], lexicon)
        return {"descriptions": descriptions, **lexicon._asdict(), **graphs._asdict()}

    def statistics(self, tokens: np.ndarray, images: np.ndarray) -> np.ndarray:
        """The F score and a count of 1, since a corpus scores the mean of its captions."""
        return np.stack([f_scores(self.counts(tokens, images)), np.ones(len(tokens))], axis=1)

    @classmethod
    def scores(cls, statistics: np.ndarray) -> dict[str, np.ndarray]:
        return {cls.keys[0]: statistics[:, 0] / np.maximum(statistics[:, 1], 1)}

    def counts(self, tokens: np.ndarray, images: np.ndarray) -> np.ndarray:
        """int64 [rows, 3]: matched tuples, the caption's tuples and the references' tuples."""
        lengths = row_lengths(tokens, False)
        captions = Captions(tokens[np.arange(tokens.shape[1]) < lengths[:, None]], np.append(0, lengths.cumsum()))
        candidates = merge_tuples(*_read(captions, self.tables["descriptions"], self.lexicon), self.lexicon)
        return count_matches(candidates, self.references, images, self.lexicon)


def f_scores(counts: np.ndarray) -> np.ndarray:
    return 2 * counts[:, 0] / np.maximum(counts[:, 1] + counts[:, 2], 1)


def _read(captions: Captions, descriptions: np.ndarray, lexicon: Lexicon) -> Tuples:
    return extract_tuples(captions, parse(captions, descriptions, shipped_weights()), lexicon)
