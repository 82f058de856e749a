"""How captions are cut into tokens, and put together again."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from captionrl.config.settings import Language
from captionrl.data import ptb

# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han: the scripts that put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_ENGLISH = re.compile(r"\b(the|with|and|of|(on|in|at|is) an?)\b|^an? [ -~]*$", re.IGNORECASE)


def _words(caption: str) -> list[str]:
    """Punctuation splits words, but marks do not: many scripts write their vowels with them."""
    text = unicodedata.normalize("NFC", caption).lower()
    return "".join(" " if unicodedata.category(letter).startswith("P") else letter for letter in text).split()


TOKENIZERS: dict[Language, Callable[[str], list[str]]] = {
    "english": ptb.tokenize,
    "words": _words,
    "characters": lambda caption: list("".join(_words(caption))),
}


def detect_language(captions: Sequence[str]) -> Language:
    sample = captions[:: max(1, len(captions) // 2000)]
    text = "".join(sample)
    if 2 * len(_UNSPACED.findall(text)) > sum(map(str.isalpha, text)):
        return "characters"
    return "english" if sum(bool(_ENGLISH.search(caption)) for caption in sample) > len(sample) / 3 else "words"


def written(spaced: str, language: Language) -> str:
    """A caption whose tokens are joined by spaces, as its language writes it."""
    return spaced.replace(" ", "") if language == "characters" else spaced
