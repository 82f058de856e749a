"""The rules that read objects, attributes and relations off dependency trees, whoever parsed them."""

from typing import NamedTuple

import numpy as np

from captionrl.metrics.kernels import kernel
from captionrl.metrics.spice.lexicon import HAVE, NO_WORD, Kind, Lexicon, extend_phrase
from captionrl.metrics.spice.syntax import NO_HEAD, Captions, Label, Tag, Trees

EMPTY = -1

# The rules rewrite a copy of each tree, with a row for each word and a blank last row that NO_HEAD indexes.
WORD, LEMMA, KIND, TAG, HEAD, LABEL, PHRASE_START, FIRST_CONJUNCT, WIDTH = range(9)

Found = list[tuple[int, int, int]]


class Tuples(NamedTuple):
    concepts: np.ndarray  # int32 [tuples, 3]: (noun, EMPTY, EMPTY), (noun, attribute, EMPTY) or (noun, relation, noun)
    starts: np.ndarray  # int64 [captions + 1]


def extract_tuples(captions: Captions, trees: Trees, lexicon: Lexicon) -> Tuples:
    """A caption's tuples may repeat, and need not list a noun that another of its tuples names."""
    tree = np.empty((np.diff(captions.starts).max(initial=0) + 1, WIDTH), np.int64)
    found = Tuples(*_extract(*captions, *trees, lexicon.lemmas, lexicon.kinds, lexicon.long_prepositions, tree))
    _number_listed_phrases(found.concepts, lexicon.phrase_keys, len(lexicon.synset_starts) - 1)
    return found


def _number_listed_phrases(concepts: np.ndarray, keys: np.ndarray, count: int) -> None:
    phrases = np.flatnonzero(concepts[:, 1] >= count)
    places = np.searchsorted(keys, concepts[phrases, 1])
    listed = np.append(keys, EMPTY)[places] == concepts[phrases, 1]
    concepts[phrases[listed], 1] = count - len(keys) + places[listed]


@kernel
def _extract(
    tokens: np.ndarray,
    starts: np.ndarray,
    tags: np.ndarray,
    heads: np.ndarray,
    labels: np.ndarray,
    lemmas: np.ndarray,
    kinds: np.ndarray,
    long_prepositions: np.ndarray,
    tree: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    found = [(0, 0, 0) for _ in range(0)]
    found_starts = np.zeros(len(starts), np.int64)
    for column in range(WIDTH):
        tree[NO_HEAD, column] = NO_HEAD if column in (HEAD, WORD) else 0
    for caption in range(len(starts) - 1):
        length = starts[caption + 1] - starts[caption]
        for word in range(length):
            at = starts[caption] + word
            token, tag = tokens[at], tags[at]
            inflected = tag == Tag.PLURAL.value or Tag.VERB_S.value <= tag <= Tag.PARTICIPLE.value
            tree[word, WORD], tree[word, LEMMA], tree[word, KIND] = token, lemmas[token, int(inflected)], kinds[token]
            tree[word, TAG], tree[word, HEAD], tree[word, LABEL] = tag, heads[at], labels[at]
            tree[word, PHRASE_START] = tree[word, FIRST_CONJUNCT] = word

        _join_long_prepositions(tree, length, long_prepositions)
        _demote_amounts(tree, length)
        _share_among_conjuncts(tree, length)
        _flatten_compounds(tree, length)
        _resolve_pronouns(tree, length)
        for word in range(length):
            _describe_noun(tree, word, found)
            if _is_verb(tree, word):
                _describe_clause(tree, length, word, found)
        found_starts[caption + 1] = len(found)

    concepts = np.empty((len(found), 3), np.int32)
    for row in range(len(found)):
        concepts[row, 0], concepts[row, 1], concepts[row, 2] = found[row]
    return concepts, found_starts


@kernel
def _join_long_prepositions(tree: np.ndarray, length: int, long_prepositions: np.ndarray) -> None:
    """The last word of "in front of" stands for all three, and hangs where the phrase did."""
    for last in range(1, length):
        for entry in range(len(long_prepositions)):
            if long_prepositions[entry, 2] != tree[last, WORD] or long_prepositions[entry, 1] != tree[last - 1, WORD]:
                continue
            first = last - 1 if long_prepositions[entry, 0] == NO_WORD else last - 2
            if first == last - 2 and long_prepositions[entry, 0] != tree[first, WORD]:
                continue
            outer = last
            while first <= tree[outer, HEAD] < outer:
                outer = tree[outer, HEAD]
            label = Label.CONJUNCT if tree[outer, LABEL] == Label.CONJUNCT.value else Label.PREPOSITION
            tree[last, HEAD], tree[last, LABEL], tree[last, PHRASE_START] = tree[outer, HEAD], label.value, first
            for word in range(first, last):
                tree[word, LABEL] = Label.OTHER.value


@kernel
def _demote_amounts(tree: np.ndarray, length: int) -> None:
    """In "a bunch of bananas" the bananas take the place of the bunch, which then counts them like a numeral."""
    for noun in range(length):
        of = tree[noun, HEAD]
        amount = tree[of, HEAD]
        if not _is_noun(tree, noun) or tree[of, KIND] != Kind.OF.value or not 0 <= amount == of - 1:
            continue
        counter = amount
        if tree[amount, KIND] == Kind.AMOUNT.value:
            while counter >= 0 and not (tree[counter, KIND] == Kind.ARTICLE.value and tree[counter, HEAD] == amount):
                counter -= 1
        elif tree[amount, KIND] != Kind.AMOUNTS.value:
            continue
        if counter < 0:
            continue
        for word in range(length):
            if tree[word, HEAD] == amount:
                tree[word, HEAD] = noun
        tree[noun, HEAD], tree[noun, LABEL] = tree[amount, HEAD], tree[amount, LABEL]
        tree[amount, HEAD], tree[amount, LABEL], tree[of, LABEL] = noun, Label.OTHER.value, Label.OTHER.value
        tree[counter, LABEL] = Label.NUMBER.value


@kernel
def _share_among_conjuncts(tree: np.ndarray, length: int) -> None:
    """In "with a cat and a dog" the dog is an object of "with" too."""
    for word in range(length):
        previous = tree[word, HEAD]
        if tree[word, LABEL] == Label.CONJUNCT.value and 0 <= previous < word:
            tree[word, HEAD], tree[word, LABEL] = tree[previous, HEAD], tree[previous, LABEL]
            tree[word, FIRST_CONJUNCT] = tree[previous, FIRST_CONJUNCT]


@kernel
def _flatten_compounds(tree: np.ndarray, length: int) -> None:
    """CoreNLP hangs every modifier in "stainless steel sink" on the sink."""
    for word in range(length - 1, -1, -1):
        head = tree[word, HEAD]
        if head > word and _is_modifier(tree, word) and _is_modifier(tree, head):
            tree[word, HEAD] = tree[head, HEAD]


@kernel
def _resolve_pronouns(tree: np.ndarray, length: int) -> None:
    """A pronoun takes the lemma of the first earlier noun of its number, which in a caption is mostly the topic."""
    for word in range(length):
        if tree[word, KIND] < Kind.SINGULAR_PRONOUN.value:
            continue
        number = Tag.PLURAL if tree[word, KIND] == Kind.PLURAL_PRONOUN.value else Tag.NOUN
        for noun in range(word):
            if tree[noun, TAG] == number.value and not _is_modifier(tree, noun):
                tree[word, LEMMA], tree[word, TAG] = tree[noun, LEMMA], number.value
                break


@kernel
def _describe_noun(tree: np.ndarray, word: int, found: Found) -> None:
    """Add what `word` says of its head, or of the noun before its preposition, and `word` itself if it is an object."""
    lemma, head, label = tree[word, LEMMA], tree[word, HEAD], tree[word, LABEL]
    counts_plural = label == Label.NUMBER.value and tree[head, TAG] == Tag.PLURAL.value and word < head
    if head != NO_HEAD and (counts_plural or _is_modifier(tree, word)):
        found.append((tree[head, LEMMA], lemma, EMPTY))
    elif _is_noun(tree, word):
        found.append((lemma, EMPTY, EMPTY))
        if label == Label.POSSESSOR.value and _is_noun(tree, head):
            found.append((lemma, HAVE, tree[head, LEMMA]))
        elif _follows_preposition(tree, word) and _is_noun(tree, tree[head, HEAD]):
            found.append((tree[tree[head, HEAD], LEMMA], _add_preposition(tree, EMPTY, head), lemma))


@kernel
def _describe_clause(tree: np.ndarray, length: int, verb: int, found: Found) -> None:
    """Add what a verb says of each of its subjects."""
    owner = tree[verb, FIRST_CONJUNCT]  # In "a dog runs and jumps" the subject hangs on the first verb.
    for word in range(length):
        if tree[word, HEAD] == verb and _is_subject(tree, word):
            owner = verb
    for word in range(length):
        if tree[word, HEAD] == owner and _is_subject(tree, word):
            is_relative = tree[word, TAG] == Tag.RELATIVE.value and tree[owner, LABEL] == Label.RELATIVE_CLAUSE.value
            noun = tree[owner, HEAD] if is_relative else word
            if _is_noun(tree, noun):
                _describe_subject(tree, length, verb, tree[noun, LEMMA], tree[word, LABEL], found)
    if tree[verb, LABEL] == Label.PARTICIPLE_CLAUSE.value and tree[verb, HEAD] != NO_HEAD:
        _describe_subject(tree, length, verb, tree[tree[verb, HEAD], LEMMA], tree[verb, LABEL], found)


@kernel
def _describe_subject(tree: np.ndarray, length: int, verb: int, subject: int, link: int, found: Found) -> None:
    """`link` is the label that ties the subject to the verb. Of a passive, SPICE keeps only the agent."""
    action = EMPTY if tree[verb, KIND] == Kind.BE.value else tree[verb, LEMMA]
    for word in range(verb + 1, length):
        if tree[word, HEAD] == verb and tree[word, LABEL] == Label.PARTICLE.value:
            action = _add_preposition(tree, action, word)
            break

    before = len(found)
    for word in range(length):
        lemma, head, label = tree[word, LEMMA], tree[word, HEAD], tree[word, LABEL]
        if _follows_preposition(tree, word) and tree[head, HEAD] == verb:
            if link != Label.PASSIVE_SUBJECT.value:
                found.append((subject, _add_preposition(tree, action, head), lemma))
            elif tree[head, LABEL] == Label.AGENT.value and action != EMPTY:
                found.append((lemma, action, subject))
        elif head == verb and link != Label.PASSIVE_SUBJECT.value:
            if label == Label.OBJECT.value and _is_noun(tree, word) and action != EMPTY:
                found.append((subject, action, lemma))
            elif label == Label.PREDICATE.value:
                found.append((subject, lemma, EMPTY))
    if len(found) == before and link == Label.SUBJECT.value and action != EMPTY:
        found.append((subject, tree[verb, LEMMA], EMPTY))


@kernel
def _add_preposition(tree: np.ndarray, phrase: int, last: int) -> int:
    for word in range(tree[last, PHRASE_START], last + 1):
        phrase = tree[word, LEMMA] if phrase == EMPTY else extend_phrase(phrase, tree[word, LEMMA])
    return phrase


@kernel
def _follows_preposition(tree: np.ndarray, word: int) -> bool:
    above = tree[tree[word, HEAD], LABEL]
    is_object = tree[word, LABEL] == Label.PREPOSITION_OBJECT.value and _is_noun(tree, word)
    return is_object and Label.PREPOSITION.value <= above <= Label.AGENT.value


@kernel
def _is_modifier(tree: np.ndarray, word: int) -> bool:
    return Label.ADJECTIVE.value <= tree[word, LABEL] <= Label.COMPOUND.value


@kernel
def _is_subject(tree: np.ndarray, word: int) -> bool:
    return Label.SUBJECT.value <= tree[word, LABEL] <= Label.PASSIVE_SUBJECT.value


@kernel
def _is_noun(tree: np.ndarray, word: int) -> bool:
    return Tag.NOUN.value <= tree[word, TAG] <= Tag.PLURAL.value


@kernel
def _is_verb(tree: np.ndarray, word: int) -> bool:
    return Tag.VERB.value <= tree[word, TAG] <= Tag.PARTICIPLE.value
