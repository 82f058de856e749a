"""WordNet synsets as METEOR 1.5 looks them up. SPICE matches words through the same lists."""

from collections import defaultdict
from functools import cache

from captionrl.data.official_files import METEOR_JAR, read_from_jar

# WordNet's rules for undoing an inflection, as (ending, replacement), in the order that METEOR tries them.
SUFFIX_RULES = (
    *(("s", ""), ("ses", "s"), ("xes", "x"), ("zes", "z"), ("ches", "ch"), ("shes", "sh"), ("men", "man")),
    *(("ies", "y"), ("es", "e"), ("es", ""), ("ed", "e"), ("ed", ""), ("ing", "e"), ("ing", "")),
    *(("er", ""), ("est", ""), ("er", "e"), ("est", "e")),
)


def synsets(word: str) -> frozenset[int]:
    """The ids of a word's own synsets and of its base forms'. The words of a phrase are joined by underscores."""
    listed = synset_lists()
    return frozenset(int(id_) for form in (word, *base_forms(word)) for id_ in listed.get(form, "").split())


def base_forms(word: str) -> list[str]:
    """The bases of an irregular form, or else the first listed word that a suffix rule gives."""
    if word in irregular_bases():
        return irregular_bases()[word]
    if len(word) > 2 and not word.endswith("ss"):
        for ending, replacement in SUFFIX_RULES:
            if word.endswith(ending) and (base := word.removesuffix(ending) + replacement) in synset_lists():
                return [base]
    return []


@cache
def synset_lists() -> dict[str, str]:
    """Each listed word's synset ids, left as one string because few of the 147,000 are ever needed."""
    return dict(_line_pairs("english.synsets"))


@cache
def irregular_bases() -> dict[str, list[str]]:
    bases = defaultdict(list)
    for base, forms in _line_pairs("english.exceptions"):
        for form in forms.split():
            bases[form].append(base)
    return dict(bases)


def _line_pairs(name: str) -> "zip[tuple[str, str]]":
    lines = read_from_jar(METEOR_JAR, f"synonym/{name}").splitlines()
    return zip(lines[::2], lines[1::2], strict=True)
