"""Merging and matching, against a plain reference over sets of strings."""

from fractions import Fraction

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from captionrl.metrics.spice.graphs import count_matches, merge_tuples
from captionrl.metrics.spice.lexicon import build_lexicon
from captionrl.metrics.spice.tuples import EMPTY
from captionrl.metrics.synsets import synsets

# Synonymy is not transitive here: an auto is a car and so is a gondola, but an auto is no gondola.
NOUNS = ["car", "auto", "machine", "gondola", "child", "kid", "baby", "infant", "youngster", "zorb"]
OTHERS = ["big", "large", "great", "heavy", "hold", "carry", "bear", "on", "zorb"]
WORDS = NOUNS + OTHERS
LEXICON = build_lexicon(WORDS)

noun, other = st.sampled_from(NOUNS), st.sampled_from(OTHERS)
tuple_lists = st.lists(st.tuples(noun) | st.tuples(noun, other) | st.tuples(noun, other, noun), max_size=14)


def senses(names):
    return frozenset().union(*map(synsets, names))


def plain_graph(tuples):
    """A list of (names, indices of the objects at its ends)."""
    graph = []

    def add(name, *ends):
        peers = [index for index, (_, their_ends) in enumerate(graph) if their_ends == ends]

        def closeness(index):
            ours, theirs = synsets(name), senses(graph[index][0])
            return 2 if name in graph[index][0] else Fraction(len(ours & theirs), len(ours | theirs) or 1)

        if not any(map(closeness, peers)):
            graph.append(({name}, ends))
            return len(graph) - 1
        closest = max(peers, key=closeness)
        graph[closest][0].add(name)
        return closest

    for names in tuples:
        ends = [add(name) for name in names[::2]]
        if len(names) > 1:
            add(names[1], *ends)
    return [[names, *(graph[end][0] for end in ends)] for names, ends in graph]


def plain_counts(candidate, reference):
    ours, theirs = plain_graph(candidate), plain_graph(reference)
    unpaid = list(theirs)
    for slots in ours:
        for others in unpaid:
            if len(slots) == len(others) and all(
                left & right or senses(left) & senses(right) for left, right in zip(slots, others, strict=True)
            ):
                unpaid.remove(others)
                break
    return [len(theirs) - len(unpaid), len(ours), len(theirs)]


def compiled_graphs(lists):
    rows = [[LEXICON.lemmas[WORDS.index(name), 0] for name in names] for tuples in lists for names in tuples]
    concepts = np.array([row + [EMPTY] * (3 - len(row)) for row in rows], np.int32).reshape(-1, 3)
    return merge_tuples(concepts, np.cumsum([0, *map(len, lists)]), LEXICON)


def compiled_counts(*pairs):
    candidates, references = map(compiled_graphs, zip(*pairs, strict=True))
    return count_matches(candidates, references, np.arange(len(pairs)), LEXICON).tolist()


@settings(max_examples=300)
@given(st.lists(st.tuples(tuple_lists, tuple_lists), min_size=1, max_size=3))
@example([([("auto",), ("gondola", "big"), ("car", "large")], [("gondola", "large")])])
def test_counts_equal_the_plain_reference(pairs):
    assert compiled_counts(*pairs) == [plain_counts(*pair) for pair in pairs]


@given(tuple_lists, tuple_lists, st.randoms(use_true_random=False))
def test_repeating_tuples_changes_nothing(candidate, reference, random):
    repeated = candidate + random.sample(candidate * 3, 3 * len(candidate))
    assert compiled_counts((repeated, reference)) == compiled_counts((candidate, reference))


def test_synonyms_merge_and_match():
    candidate = [("auto", "large"), ("kid", "on", "auto")]
    reference = [("car", "big"), ("auto", "large"), ("child", "hold", "car")]
    assert compiled_counts((candidate, reference)) == [[3, 4, 4]]


def test_a_relation_has_a_direction():
    assert compiled_counts(([("car", "on", "child")], [("child", "on", "car")])) == [[2, 3, 3]]


def test_a_reference_tuple_pays_once_for_all_its_senses():
    assert compiled_counts(([("auto",), ("gondola",)], [("car",)])) == [[1, 2, 1]]
