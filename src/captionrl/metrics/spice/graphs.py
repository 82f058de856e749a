"""Scene graphs: tuples with their repeats and synonyms merged, and the matching of one graph against another.

A graph is a list of entries, each one name of one tuple. A tuple is known by the row of its first entry. An object
has no SOURCE or TARGET, an attribute has an object as its SOURCE, and a relation has one at either end.
"""

from typing import NamedTuple

import numpy as np

from captionrl.metrics.kernels import kernel
from captionrl.metrics.spice.lexicon import Lexicon
from captionrl.metrics.spice.tuples import EMPTY

CONCEPT, TUPLE, SOURCE, TARGET = range(4)

Lists = tuple[np.ndarray, np.ndarray]  # Values, and where each concept's begin.


class Graphs(NamedTuple):
    entries: np.ndarray  # int32 [all entries, 4]; rows count from the start of their own graph
    entry_starts: np.ndarray  # int64 [graphs + 1]


def merge_tuples(concepts: np.ndarray, starts: np.ndarray, lexicon: Lexicon) -> Graphs:
    """Make one graph of each run of tuples `concepts[starts[i] : starts[i + 1]]`."""
    graphs = Graphs(np.empty((np.count_nonzero(concepts != EMPTY), 4), np.int32), np.zeros(len(starts), np.int64))
    synonyms, synsets = (lexicon.synonyms, lexicon.synonym_starts), (lexicon.synsets, lexicon.synset_starts)
    _merge(concepts, starts, synonyms, synsets, *graphs)
    return Graphs(graphs.entries[: graphs.entry_starts[-1]].copy(), graphs.entry_starts)


def count_matches(candidates: Graphs, references: Graphs, images: np.ndarray, lexicon: Lexicon) -> np.ndarray:
    """int64 [candidates, 3]: matched tuples, the candidate's tuples, and those of its image's references."""
    counts = np.zeros((len(images), 3), np.int64)
    rows = np.diff(candidates.entry_starts).max(initial=0)
    columns = (references.entry_starts[images + 1] - references.entry_starts[images]).max(initial=0)
    alike, taken = np.empty((rows, columns), np.bool_), np.empty(columns, np.bool_)
    _match(*candidates, *references, images, (lexicon.synonyms, lexicon.synonym_starts), alike, taken, counts)
    return counts


@kernel
def _merge(
    concepts: np.ndarray,
    starts: np.ndarray,
    synonyms: Lists,
    synsets: Lists,
    entries: np.ndarray,
    entry_starts: np.ndarray,
) -> None:
    for index in range(len(starts) - 1):
        graph, size = entries[entry_starts[index] :], 0
        for row in range(starts[index], starts[index + 1]):
            source = target = EMPTY
            for slot in (0, 2, 1):  # The objects come first, since the middle slot refers to them.
                if concepts[row, slot] != EMPTY:
                    ends = (source, target) if slot == 1 else (EMPTY, EMPTY)
                    added, size = _add(graph, size, concepts[row, slot], ends, synonyms, synsets)
                    source, target = (added, EMPTY) if slot == 0 else (source, added)
        entry_starts[index + 1] = entry_starts[index] + size


@kernel
def _add(
    graph: np.ndarray, size: int, concept: int, ends: tuple[int, int], synonyms: Lists, synsets: Lists
) -> tuple[int, int]:
    """Join the tuple with these ends that has this name, or else the closest synonym, or else start a new one.

    Returns the tuple and the graph's new size.
    """
    source, target = ends
    for row in range(size):
        if graph[row, CONCEPT] == concept and graph[row, SOURCE] == source and graph[row, TARGET] == target:
            return graph[row, TUPLE], size
    chosen, highest = size, 0.0
    for row in range(size):
        same_ends = graph[row, SOURCE] == source and graph[row, TARGET] == target
        if same_ends and _alike(concept, graph[row, CONCEPT], synonyms):
            overlap = _jaccard(graph[:size], graph[row, TUPLE], concept, synsets)
            if overlap > highest or (overlap == highest and graph[row, TUPLE] < chosen):
                chosen, highest = graph[row, TUPLE], overlap
    graph[size, CONCEPT], graph[size, TUPLE], graph[size, SOURCE], graph[size, TARGET] = concept, chosen, source, target
    return chosen, size + 1


@kernel
def _jaccard(graph: np.ndarray, tuple_: int, concept: int, synsets: Lists) -> float:
    """Between a concept's synsets and those of all of a tuple's names."""
    shared = others = 0
    for row in range(len(graph)):
        if graph[row, TUPLE] != tuple_:
            continue
        for synset in _listed(graph[row, CONCEPT], synsets):
            counted = False
            for earlier in range(tuple_, row):
                counted |= graph[earlier, TUPLE] == tuple_ and _lists(graph[earlier, CONCEPT], synset, synsets)
            if not counted:
                in_both = _lists(concept, synset, synsets)
                shared, others = shared + in_both, others + (not in_both)
    return shared / (len(_listed(concept, synsets)) + others)


@kernel
def _match(
    candidates: np.ndarray,
    candidate_starts: np.ndarray,
    references: np.ndarray,
    reference_starts: np.ndarray,
    images: np.ndarray,
    synonyms: Lists,
    alike: np.ndarray,
    taken: np.ndarray,
    counts: np.ndarray,
) -> None:
    for index, image in enumerate(images):
        ours = candidates[candidate_starts[index] : candidate_starts[index + 1]]
        theirs = references[reference_starts[image] : reference_starts[image + 1]]
        for column in range(len(theirs)):
            taken[column] = False
            counts[index, 2] += theirs[column, TUPLE] == column
            for row in range(len(ours)):
                alike[row, column] = False

        for objects in (True, False):  # Whether other tuples are alike depends on their objects.
            for row in range(len(ours)):
                if (ours[row, SOURCE] == EMPTY) != objects:
                    continue
                for column in range(len(theirs)):
                    if (
                        _ends_alike(ours[row, SOURCE], theirs[column, SOURCE], alike)
                        and _ends_alike(ours[row, TARGET], theirs[column, TARGET], alike)
                        and _alike(ours[row, CONCEPT], theirs[column, CONCEPT], synonyms)
                    ):
                        alike[ours[row, TUPLE], theirs[column, TUPLE]] = True

        # A reference tuple pays once, or a captioner could collect it again under each sense of its word.
        for row in range(len(ours)):
            counts[index, 1] += ours[row, TUPLE] == row
            for column in range(len(theirs)):
                if alike[row, column] and not taken[column]:
                    taken[column] = True
                    counts[index, 0] += 1
                    break


@kernel
def _ends_alike(ours: int, theirs: int, alike: np.ndarray) -> bool:
    return ours == theirs if ours == EMPTY or theirs == EMPTY else alike[ours, theirs]


@kernel
def _alike(concept: int, other: int, synonyms: Lists) -> bool:
    return concept == other or _lists(concept, other, synonyms)


@kernel
def _listed(concept: int, lists: Lists) -> np.ndarray:
    values, starts = lists
    return values[starts[concept] : starts[concept + 1]]


@kernel
def _lists(concept: int, value: int, lists: Lists) -> bool:
    values, starts = lists
    found = False
    if concept < len(starts) - 1:  # An unlisted phrase has no list.
        for index in range(starts[concept], starts[concept + 1]):
            found |= values[index] == value
    return found
