"""English words that cannot end a caption, as they need something after them."""

from collections.abc import Sequence

ARTICLES = {"a", "an", "the", "its", "his", "their", "some", "and", "or"}  # With the conjunctions: no phrase is whole.
PREPOSITIONS = {"at", "by", "for", "from", "in", "into", "near", "next", "of", "on", "onto", "to", "under", "with"}
FUNCTION_WORDS = ARTICLES | PREPOSITIONS | {"is", "are", "has", "that", "while", "as"}


def ends_badly(words: Sequence[str]) -> bool:
    """A last "it" is fine in "with food on it", but not in "in the of it"."""
    if words and words[-1] in ("it", "them"):
        return len(words) < 3 or words[-2] in ARTICLES or (words[-2] in PREPOSITIONS and words[-3] in ARTICLES)
    return not words or words[-1] in FUNCTION_WORDS
