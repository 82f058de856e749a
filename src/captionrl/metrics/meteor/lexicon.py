"""Everything that METEOR needs to know about a vocabulary, as arrays.

A vocabulary word becomes one or more terms, the words that METEOR aligns: "double-decker" is two.
"""

from collections import defaultdict, namedtuple
from collections.abc import Sequence
from itertools import count

import numpy as np

# Not snowballstemmer.stemmer(), which hands over to PyStemmer, whose version may stem differently.
from snowballstemmer.english_stemmer import EnglishStemmer

from captionrl.data.official_files import METEOR_JAR, read_from_jar
from captionrl.data.vocabulary import SPECIAL_WORDS
from captionrl.metrics.base import flatten
from captionrl.metrics.kernels import EMPTY, kernel
from captionrl.metrics.meteor.normalize import FOLLOWERS, follower_kind, normalize
from captionrl.metrics.meteor.paraphrases import paraphrase_index
from captionrl.metrics.synsets import synsets

KINDS = len(FOLLOWERS)

Lexicon = namedtuple(
    "Lexicon",
    [
        "kinds",  # [words]: what kind of follower each word is
        "term_starts",  # [words * KINDS + 1], into terms: a word's terms before each kind of follower
        "terms",
        "is_function",  # [terms]
        "stems",  # [terms]
        "synset_starts",  # [terms + 1], into synsets, which ascend for each term
        "synsets",
        "signatures",  # [terms]: a bit for each synset, modulo 63. Terms with no common bit are not synonyms.
        "table_words",  # [terms]: the id in the paraphrase index, or EMPTY
        "edges",  # The rest is the paraphrase index.
        "phrases",
        "target_starts",
        "targets",
    ],
)


def build_lexicon(words: Sequence[str]) -> Lexicon:
    term_ids: dict[str, int] = defaultdict(count().__next__)
    expansions = []
    for number, word in enumerate(words):
        if number < len(SPECIAL_WORDS) or (word.isascii() and word.isalpha() and word.islower()):
            expansions += [[term_ids[word]]] * KINDS
        else:
            expansions += [[term_ids[term] for term in normalize(word, follower)] for follower in FOLLOWERS]

    function_words = set(read_from_jar(METEOR_JAR, "function/english.words").split())
    stem_ids: dict[str, int] = defaultdict(count().__next__)
    term_synsets = [sorted(synsets(term)) for term in term_ids]
    index = dict(paraphrase_index())
    table_words = {word: number for number, word in enumerate(index.pop("words").tobytes().decode().split("\n"))}
    return Lexicon(
        np.array([follower_kind(word.lower()) for word in words], np.int8),
        *flatten(expansions),
        np.array([term in function_words for term in term_ids]),
        np.array([stem_ids[stem] for stem in EnglishStemmer().stemWords(term_ids)], np.int32),
        *flatten(term_synsets),
        np.array([sum({1 << synset % 63 for synset in listed}) for listed in term_synsets], np.int64),
        np.array([table_words.get(term, EMPTY) for term in term_ids], np.int32),
        **index,
    )


@kernel
def to_terms(
    words: np.ndarray, starts: np.ndarray, kinds: np.ndarray, term_starts: np.ndarray, terms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Turn captions that lie end to end, from each start to the next, into terms that lie the same way."""
    expansions = np.empty(len(words), np.int64)
    new_starts = np.zeros(len(starts), np.int64)
    total = 0
    for caption in range(len(starts) - 1):
        for at in range(starts[caption], starts[caption + 1]):
            expansions[at] = words[at] * KINDS + (kinds[words[at + 1]] if at + 1 < starts[caption + 1] else 0)
            total += term_starts[expansions[at] + 1] - term_starts[expansions[at]]
        new_starts[caption + 1] = total
    expanded = np.empty(total, np.int32)
    total = 0
    for expansion in expansions:
        for at in range(term_starts[expansion], term_starts[expansion + 1]):
            expanded[total] = terms[at]
            total += 1
    return expanded, new_starts
