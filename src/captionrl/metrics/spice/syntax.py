"""Dependency trees, with only the distinctions that SPICE's tuples need."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

NO_HEAD = -1


class Tag(IntEnum):
    OTHER = 0
    NOUN = 1
    PLURAL = 2
    VERB = 3  # ride
    VERB_S = 4  # rides
    VERB_PAST = 5  # rode
    VERB_ING = 6  # riding
    PARTICIPLE = 7  # ridden
    ADJECTIVE = 8
    ADVERB = 9
    PREPOSITION = 10
    DETERMINER = 11
    NUMBER = 12
    CONJUNCTION = 13
    PRONOUN = 14
    RELATIVE = 15  # that, who


class Label(IntEnum):
    """What a word is to its head. As in spaCy's English, prepositions and "be" are heads."""

    OTHER = 0
    SUBJECT = 1
    PASSIVE_SUBJECT = 2
    OBJECT = 3
    PREDICATE = 4  # The dog is *brown*.
    PREPOSITION = 5
    AGENT = 6  # pulled *by* a horse
    PREPOSITION_OBJECT = 7
    PARTICLE = 8
    ADJECTIVE = 9
    COMPOUND = 10
    NUMBER = 11
    POSSESSOR = 12
    CONJUNCT = 13
    PARTICIPLE_CLAUSE = 14
    RELATIVE_CLAUSE = 15


class Captions(NamedTuple):
    tokens: np.ndarray  # int32 [all tokens], ids in some list of words
    starts: np.ndarray  # int64 [captions + 1]


class Trees(NamedTuple):
    """One entry for each token of some `Captions`."""

    tags: np.ndarray  # int32
    heads: np.ndarray  # int32, a position in the same caption or NO_HEAD
    labels: np.ndarray  # int32
