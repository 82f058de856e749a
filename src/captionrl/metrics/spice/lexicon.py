"""What SPICE needs to know about each word of a vocabulary: its lemma, its synonyms and its part in the rules.

A *concept* is a lemma or a phrase such as "sit on". Lemmas, and the phrases that WordNet lists, are numbered from 0
and have synsets. Any other phrase is known only by its key, a hash that is larger than those numbers.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from captionrl.metrics.base import flatten
from captionrl.metrics.kernels import kernel
from captionrl.metrics.synsets import base_forms, synset_lists, synsets

HAVE = 0  # The concept of every possessive.
NO_WORD = -1
FIRST_KEY = 2**30


class Kind(IntEnum):
    """The closed classes of words that the rules ask for."""

    OTHER = 0
    BE = 1
    ARTICLE = 2
    OF = 3
    AMOUNT = 4  # A *bunch* of bananas.
    AMOUNTS = 5  # *Lots* of bananas.
    SINGULAR_PRONOUN = 6
    PLURAL_PRONOUN = 7


MEMBERS = {
    Kind.BE: "be is are was were been being 's 're",
    Kind.ARTICLE: "a an",
    Kind.OF: "of",
    Kind.AMOUNT: """array assortment bit bunch couple dozen form handful heap kind lot mountain multitude number pair
        plethora range series slew sort string ton total type variety version wad wave""",
    Kind.AMOUNTS: "dozens hundreds loads lots many millions mountains multitudes pairs plenty several thousands tons",
    Kind.SINGULAR_PRONOUN: "he her him his it its she",
    Kind.PLURAL_PRONOUN: "their them they",
}
LONG_PREPOSITIONS = (
    *("across from", "ahead of", "along with", "alongside of", "apart from", "because of", "close to"),
    *("in addition to", "in back of", "in front of", "in place of", "inside of", "instead of", "near to"),
    *("next to", "off of", "on top of", "out of", "outside of", "together with"),
)
PHRASE_ENDINGS = frozenset(
    """about across after against along around at away back behind by down for from in into of off on onto out over
    through to together under up upon with""".split()  # noqa: SIM905
)
# WordNet's lists lack the contractions, and have no parts of speech to tell "does" from the plural of "doe".
LEMMAS = {"being": "be", "does": "do", "'s": "be", "'re": "be"}
# Endings that may have swallowed an e or not. "Taping" surely has, since "tap" would have doubled its p.
AMBIGUOUS_ENDING = re.compile(r"(?<![^aeiou][aeiou][^aeiouwxy])(ed|ing)$|(?:(?<=ss)|(?<=[cs]h))es$")


class Lexicon(NamedTuple):
    lemmas: np.ndarray  # int32 [words, 2]: the concept of a word as it stands, and with its inflection undone
    kinds: np.ndarray  # int32 [words]
    long_prepositions: np.ndarray  # int32 [n, 3], word ids; those of two words begin with NO_WORD
    phrase_keys: np.ndarray  # int32 [listed phrases], sorted; they are the last concepts, in this order
    synset_starts: np.ndarray  # int64 [concepts + 1]
    synsets: np.ndarray  # int32, the synset ids of each concept in turn
    synonym_starts: np.ndarray  # int64 [concepts + 1]
    synonyms: np.ndarray  # int32, for each concept in turn the others that share a synset with it


def build_lexicon(words: Sequence[str]) -> Lexicon:
    concepts = {"have": HAVE}
    lemmas = [[concepts.setdefault(form, len(concepts)) for form in (word, lemma(word))] for word in words]
    phrases = {
        reduce(extend_phrase, (concepts[part] for part in parts)): "_".join(parts)
        for parts in _listed_phrases()
        if all(part in concepts for part in parts)
    }
    keys = sorted(phrases)
    senses = [synsets(name) for name in (*concepts, *(phrases[key] for key in keys))]

    kind_of = {word: kind for kind, members in MEMBERS.items() for word in members.split()}
    ids = {word: index for index, word in enumerate(words)}
    spelled = [parts for parts in map(str.split, LONG_PREPOSITIONS) if all(part in ids for part in parts)]
    long_prepositions = [[NO_WORD, *(ids[part] for part in parts)][-3:] for parts in spelled]
    return Lexicon(
        np.array(lemmas, np.int32),
        np.array([kind_of.get(word, Kind.OTHER) for word in words], np.int32),
        np.array(long_prepositions, np.int32).reshape(-1, 3),
        np.array(keys, np.int32),
        *flatten(list(map(sorted, senses))),
        *flatten(list(map(sorted, _synonyms(senses)))),
    )


def lemma(word: str) -> str:
    """The base of a word that is tagged as a plural or an inflected verb."""
    base = LEMMAS.get(word) or next(iter(base_forms(word)), word)
    stem = AMBIGUOUS_ENDING.sub("", word)
    if base == stem + "e":  # "Filled" could come from the rare "fille", so take the word with more senses.
        return max(base, stem, key=lambda form: len(synset_lists().get(form, "")))
    return base


@kernel
def extend_phrase(phrase: int, word: int) -> int:
    """The key of a lemma or key followed by one more lemma."""
    mixed = ((phrase + 1) * 0x2545F4914F6CDD1D + word) * 0x5851F42D4C957F2D
    return FIRST_KEY | mixed >> 33 & FIRST_KEY - 1


@cache
def _listed_phrases() -> list[list[str]]:
    split = (entry.split("_") for entry in synset_lists() if "_" in entry)
    return [parts for parts in split if parts[-1] in PHRASE_ENDINGS]


def _synonyms(senses: Sequence[frozenset[int]]) -> list[set[int]]:
    members = defaultdict(list)
    for concept, own in enumerate(senses):
        for synset in own:
            members[synset].append(concept)
    return [{other for synset in own for other in members[synset]} - {concept} for concept, own in enumerate(senses)]
