"""How METEOR's -norm option splits a word that the PTB tokenizer has already produced."""

import re

# A word's last full stop stays or goes according to the next word. These stand for each kind of next word.
FOLLOWERS = ("", "a", "0")

# Latin and Cyrillic. A letter of any other script counts as a symbol, and so as a word of its own.
_LETTERS = "a-z\xc0-\xd6\xd8-\xf6\xf8-\u017e\u0400-\u0527\u1d00-\u1d7f\ua640-\ua66e\ua67e-\ua697"
_LETTER = re.compile(f"[{_LETTERS}]")
_SET_APART = re.compile(rf"[^0-9{_LETTERS}\s.,'`‘’-]|\.\.+|(?<![0-9]),|,(?![0-9])")
_QUOTES = str.maketrans({"`": "'", "‘": "'", "’": "'", "“": '"', "”": '"', "–": "-"})
_LONE_APOSTROPHE = re.compile(rf"(?<![0-9{_LETTERS}])'|'(?![{_LETTERS}])")
# These two consume the character on each side, so "jack-o-lantern" keeps its second hyphen, as in the jar.
_INNER_HYPHEN = re.compile(rf"([0-9{_LETTERS}.])-([0-9{_LETTERS}])")
_INNER_APOSTROPHE = re.compile(rf"([{_LETTERS}]|[0-9](?='s))'([{_LETTERS}])")
_ABBREVIATIONS = ("v.", "vs.", "rev.")


def follower_kind(word: str) -> int:
    """The index into FOLLOWERS of a word that begins like this one."""
    initial = word[:1]
    return 1 if "a" <= initial <= "z" else 2 if "0" <= initial <= "9" else 0


def normalize(word: str, follower: str) -> list[str]:
    text = _SET_APART.sub(r" \g<0> ", word.lower()).translate(_QUOTES).replace("''", ' " ').replace("--", "-")
    text = _LONE_APOSTROPHE.sub(" ' ", _INNER_HYPHEN.sub(r"\1 \2", text))
    parts = _INNER_APOSTROPHE.sub(r"\1 '\2", text).split()
    return [
        piece for part, after in zip(parts, [*parts[1:], follower], strict=False) for piece in _full_stop(part, after)
    ]


def _full_stop(word: str, follower: str) -> list[str]:
    body = word.removesuffix(".")
    if body == word or not body.strip("."):
        return [word]
    if "." in body and _LETTER.search(body):
        return [word.replace(".", "")]
    kind = FOLLOWERS[follower_kind(follower)]
    return [word] if kind == "a" or word in _ABBREVIATIONS or (word, kind) == ("pp.", "0") else [body, "."]
