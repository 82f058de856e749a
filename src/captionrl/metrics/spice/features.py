"""What the tagger, the attacher and the labeller look at, as hashed rows of their weight tables.

Each decision has a *focus*: a few named positions in the caption. A template joins up to four facts about them,
written `position.column`. The weights are only valid for these exact templates.
"""

import zlib
from collections.abc import Sequence

import numpy as np

# The columns of the parser's state, which has a row for each token. Templates can read those up to GAP.
COLUMNS = ("word", "ending", "usual", "tag", "verb_ahead", "children", "label", "gap")
WORD, ENDING, USUAL, TAG, VERB_AHEAD, CHILDREN, LABEL, GAP = range(len(COLUMNS))
HEAD, FIRST_CHILD, LAST_CHILD, NOUN_AHEAD, STATE_WIDTH = range(len(COLUMNS), len(COLUMNS) + 5)

RARE_WORD = 1  # Stands for any word that the treebank has too few of. 0 is the padding around a caption.


def spelling_hashes(words: Sequence[str]) -> np.ndarray:
    """Hashing the spelling makes the weights independent of any vocabulary's ids."""
    return np.array([zlib.crc32(word.encode(errors="replace")) for word in words], dtype=np.int64)


def describe_words(words: Sequence[str], known: np.ndarray, usual_tags: np.ndarray) -> np.ndarray:
    """int64 [words, 3]: the WORD, ENDING and USUAL columns. `known` is sorted hashes, and has `usual_tags`."""
    hashes = spelling_hashes(words)
    places = np.searchsorted(known, hashes).clip(max=len(known) - 1)
    found = known[places] == hashes
    endings = spelling_hashes(["0" if word.isdigit() else word[-3:] for word in words])
    # The last letter is all that hints at a rare word's tag from two places away.
    last_letters = spelling_hashes([word[-1:] for word in words])
    return np.stack([np.where(found, hashes, RARE_WORD), endings, np.where(found, usual_tags[places], last_letters)], 1)


def compile_templates(focus: str, templates: str) -> np.ndarray:
    """uint8 [templates, 4]: indices into the focus's facts, flattened. Short templates repeat their first fact."""
    facts = [f"{position}.{column}" for position in focus.split() for column in COLUMNS]
    indices = [[facts.index(fact) for fact in template.split()] for template in templates.split(",")]
    return np.array([row + row[:1] * (4 - len(row)) for row in indices], dtype=np.uint8)


# w is the word to tag, p1 and p2 precede it, n1 and n2 follow, and v is the last verb so far.
TAG_TEMPLATES = compile_templates(
    "w p1 p2 n1 n2 v",
    """
    w.word, w.ending, w.usual, p1.word, p2.word, n1.word, n2.word, n1.ending n1.usual w.usual,
    w.word p1.word, w.word n1.word, w.word p1.tag, w.ending p1.tag, w.usual p1.word,
    w.usual p1.tag p2.tag, w.usual p1.tag n1.usual, w.usual n1.usual n2.usual, w.usual p1.usual n1.word,
    w.usual v.tag p1.tag, w.usual v.word
    """,
)

# s0 is the top of the stack and b0 the next unread word. `first` and `last` are outermost children, and
# `noun` ends the next run of nouns, which is where a preposition's object will be.
MOVE_TEMPLATES = compile_templates(
    "s0 s1 s2 b0 b1 b2 s0first s0last s1first s1last b0first noun",
    """
    s0.word s0.tag, s1.word s1.tag, b0.word b0.tag, b1.word b0.tag s0.tag, s0.word b0.word, s0.word s1.word,
    s1.word b0.word s0.tag, s0.word b0.tag b1.tag, s0.tag b0.word s1.tag, s0.word s1.tag b0.tag,
    s1.word s0.tag b0.tag, s0.tag b0.word b1.word, s0.word b0.word noun.word, s1.word b0.word noun.word,
    s0.word noun.word b0.tag, s0.tag s1.tag b0.word noun.word, s2.word b0.word s0.tag s1.tag,
    s2.word s1.word b0.word, s1.word s0.word b0.word, s0.word s0last.word b0.word, s1.word s0.word s0last.word,
    s0.tag b0.tag b1.tag b2.tag, s0.tag s1.tag s2.tag b0.tag, s0.tag s1.tag b0.tag b1.tag,
    s0.tag s0first.tag s0last.tag b0.tag, s0.tag s1.tag s1first.tag s1last.tag, s0.tag b0.tag b0first.word,
    s0first.word s0.tag b0.word b1.tag, s0.tag s1.tag s1last.word b0.tag, s1.word s1first.tag b0.tag s0.tag,
    s0.tag b0.tag s0.gap s1.tag, s0.tag s0.children b0.tag b0.children, s0.word s0.children s1.children,
    s0.tag b0.tag b0.verb_ahead s2.tag, s0.tag b0.word b0.verb_ahead s1.tag, s0.ending b0.usual s0.tag b0.tag,
    s0.usual b0.tag b1.tag noun.tag
    """,
)

# d is the word to label, h its head, g the head's head, and p and n the words around d.
LABEL_TEMPLATES = compile_templates(
    "d h g p n dfirst dlast hfirst hlast",
    """
    d.word d.gap, d.tag h.tag d.gap, d.usual d.tag h.tag, h.word d.tag d.gap, d.word h.word, d.word h.tag d.tag,
    d.tag h.tag h.label g.tag, d.tag h.tag p.word, d.tag h.tag n.word, d.tag h.tag dfirst.word,
    d.tag h.tag dlast.tag hlast.tag, d.tag h.tag hlast.word d.gap, d.tag h.tag hfirst.label p.label
    """,
)
