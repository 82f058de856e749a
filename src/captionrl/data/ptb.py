"""Tokenizes as pycocoevalcap does: Stanford's PTB tokenizer 3.4.1, lower case, most punctuation dropped.

At each position the rule with the longest match wins, and the earlier rule wins a tie. A rule's group 1 is the
token. Whatever it matches after that is context, which counts towards its length and is then read again.
"""

import re
from functools import lru_cache

# pycocoevalcap also lists the brackets, but in capitals, so that they survive as "-lrb-" and the like.
DROPPED = frozenset(["''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";", ""])

# These may end a sentence, and keep their full stop even before a single letter: "etc.a" is two tokens.
_FINAL_ABBREVIATIONS = """
    jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thurs fri
    ala ariz calif colo conn ct dak fla ga ind kan kans ky md mich minn mo mont neb nev okla penn tenn va vt wis wisc
    wyo (?-i:A)z (?-i:A)rk (?-i:D)el (?-i:I)ll (?-i:L)a (?-i:M)ass (?-i:M)iss (?-i:O)re (?-i:P)a (?-i:T)ex (?-i:W)ash
    assn bancorp bhd bros co corp cos inc intl ltd plc pp?t(?-i:[ey])s? sys univ
    bldg blvd rd rt sq al etc seq est ext tel esq jr sr ed[.]d ph[.]d
"""
_OTHER_ABBREVIATIONS = """
    mr mrs ms dr drs mme mlle messrs msgr prof profs rev hon pres gov govs sen sens rep reps atty attys supt supts
    adm brig capt cmdr col comdr cpl det ens gen insp lieut lt maj pfc pvt sfc sgt spc treas alex jos wm
    ave ft mt st ste adj adv assoc asst cf cie dept elec invt m(?-i:[ft])g natl ph vs
"""
_SENTENCE_OPENERS = """
    a about according additionally after an as at but earlier he her here however if in it last many more now once one
    other our she since so some such that the their then there these they this we what when while yet you
"""

_MARKS = (
    "\xad\u02c2-\u036f\u0375\u0384\u0385\u03f6\u0483-\u0487\u055a-\u055f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5"
    "\u05c7\u0615-\u061a\u064b-\u065e\u0670\u06d6-\u06fe\u070f-\u07b0\u07eb-\u07f3\u0900-\u0903\u093c-\u094e"
    "\u0951-\u0955\u0962\u0963\u0981-\u0983\u09bc-\u09c4\u09c7\u09c8\u09cb-\u09cd\u09d7\u09e2\u09e3\u0a01-\u0a03\u0a3c"
    "\u0a3e-\u0a4f\u0a81-\u0a83\u0abc-\u0acf\u0b82\u0bbe-\u0bc2\u0bc6-\u0bc8\u0bca-\u0bcd\u0c01-\u0c03\u0c3e-\u0c56"
    "\u0d3e-\u0d44\u0d46-\u0d48\u0e31-\u0e3a\u0e47-\u0e4e\u0eb1-\u0ebc\u0ec8-\u0ecd"
)
_SYMBOLS = (
    "!-/:-@\\[-`{-~\xa1-\xa9\xab\xac\xae-\xb4\xb6-\xb9\xbb-\xbf\xd7\xf7\x80\u037e\u0387\u0589\u05be\u05c0\u05c3\u05c6"
    "\u05f3\u05f4\u0600-\u0603\u0606-\u060c\u0614\u061b\u061e\u061f\u066a\u066d\u06d4\u0700-\u070d\u07f6-\u07f8\u0964"
    "\u0965\u0e3f\u0e4f\u1fbd\u2016\u2017\u201a\u201e-\u2023\u2030-\u2038\u203b\u203e-\u2042\u2044\u2070\u2074-\u207e"
    "\u2080-\u208e\u20a0\u20a4\u20ac\u2100-\u214f\u2153-\u215e\u2190-\u2bff\u3001\u3002\u3012\u30fb\uff01-\uff0f"
    "\uff1a-\uff20\uff3b-\uff40\uff5b-\uff65\uffe0\uffe1\uffe5\uffe6"
)
# Python's \w takes in these numerals, and everything beyond 16 bits. Java's tokenizer reads neither as letters.
_NOT_LETTERS = (
    "_\xb2\xb3\xb9\xbc-\xbe\u2070\u2074-\u2079\u2080-\u2089\u2150-\u2182\u2460-\u2793\u3007\u3220-\u32bf"
    "\U00010000-\U0010ffff"
)

_LETTER = rf"[^\W\d{_NOT_LETTERS}]"
_ALNUM = rf"[^\W{_NOT_LETTERS}]"
_STEM = rf"(?:{_LETTER}|[{_MARKS}])(?:{_ALNUM}|[{_MARKS}])*"
_WORD = rf"{_STEM}(?:[.!?]{_STEM})*"
_APOSTROPHE = "(?:['’\x92]|&apos;)"
_ANY_APOSTROPHE = "(?:['’\x92`‘‛\x91]|&apos;)"
_CLITIC = rf"{_APOSTROPHE}(?i:[msd]|re|ve|ll)"
_NOT = rf"[nN]{_ANY_APOSTROPHE}[tT]"
_INITIALS = r"[A-Za-z](?:\.[A-Za-z])+"
_PART = rf"(?:[dDoOlL]{_ANY_APOSTROPHE}{_ALNUM})?{_ALNUM}+"
_COMPOUND = rf"{_PART}(?:[-_\u058a\u2010\u2011]{_PART})*"
_DOTTED_COMPOUND = rf"[A-Za-z0-9][A-Za-z0-9.,\xad]*(?:-(?:{_INITIALS}\.|[A-Za-z0-9\xad]+))+"
_CAPITALS = r"[A-Z]+(?:(?:&amp;|[+&])[A-Z]+)+"
_SLASHED_PART = "[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
_URL_END = r"[^\s\"<>|()]+[^\s\"<>|.!?(){},-]"
_EYE = "[-^x=~<>']"
_TAG_NAME = "[A-Za-z][A-Za-z0-9_:.-]*"
_ATTRIBUTE = rf"""(?: +{_TAG_NAME}(?: *= *(?:'[^']*'|"[^"]*"))?)"""


def _any_of(words: str) -> str:
    return f"(?i:{'|'.join(words.split())})"


_OPENER = "|".join(f"{word[0].upper()}(?i:{word[1:]})" for word in _SENTENCE_OPENERS.split())

_RULES = [
    re.compile(rule)
    for rule in (
        r"(?i)(c\+\+|[cf]#)",
        "(?i)(can)not",
        "(?i)(gon|wan)na",
        "(?i)(got)ta",
        "(?i)(lem|gim)me",
        "(?i)('t)(?:is|was)",
        rf"(<(?:[!?][A-Za-z-][^>]*|/{_TAG_NAME}|{_TAG_NAME}{_ATTRIBUTE}* */?) *>)",
        r"(?i)(&(?:amp|lt|gt|quot|apos|nbsp|[mn]dash|#\d+);)",
        rf"({_WORD}){_CLITIC}",
        rf"([A-Za-z]*[A-MO-Za-mo-z]){_NOT}",
        rf"({_WORD})",
        # Words that own their apostrophe.
        rf"(?i)({_APOSTROPHE}(?:em|till?|cause|[2-9]0s|n{_APOSTROPHE}))",
        r"(?i)('n)(?:\s|$)",
        r"(?i)([’\x92]n)",
        rf"(?i)((?:[ldj]|dunkin|somethin|ol){_APOSTROPHE})",
        rf"([A-HJ-XZn]{_ANY_APOSTROPHE}{_LETTER}{{2,}})",
        rf"({_LETTER}+[aeiouyAEIOUY]{_ANY_APOSTROPHE}[aeiouA-Z]{_LETTER}*)",
        rf"(?i)(cont'd\.|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l|o{_ANY_APOSTROPHE}o)",
        rf"([yY]{_APOSTROPHE}){_LETTER}",
        rf"({_APOSTROPHE}\d\d)(?:\s|$)",
        # Addresses.
        r"(?i)(https?://[^\s\"<>|(){}]+[^\s\"<>|.!?(){},-])",
        rf"(www\.(?:[^\s\"<>|.!?(){{}},]+\.)+[A-Za-z]{{2,4}}(?:/{_URL_END})?)",
        rf"((?:[^\s\"`'<>|.!?(){{}},-_$]+\.)+(?:com|net|org|edu)(?:/{_URL_END})?)",
        r"(<?[A-Za-z0-9][^\s\"<>|(){}]*@(?:[^\s\"<>|(){}.]+\.)*[^\s\"<>|(){}.]+>?)",
        r"(@[A-Za-z_][A-Za-z_0-9]*)",
        rf"(#(?:{_LETTER}|[{_MARKS}])+)",
        rf"({_CLITIC}|{_NOT})(?:[^A-Za-z]|$)",
        r"([’\x92](?i:[msd]|re|ve|ll))",
        # Numbers.
        r"(\d{1,2}[-/]\d{1,2}[-/]\d{2,4})",
        r"([-+]?(?:\d*(?:[.:,]\d+)+|\d+))",
        r"([⁺⁻₊₋]?(?:[⁰¹²³⁴-⁹]+|[₀-₉]+))",
        r"((?:\d{1,4}[- \xa0])?\d{1,4}(?:\\?/|⁄)\d{1,4})",
        r"((?:\(\d{2,3}\)[ \xa0]?|\+{0,2}(?:\d{2,4}[- \xa0])?\d{2,4}[- \xa0])\d{3,4}[- \xa0]?\d{3,5})",
        r"(?i)(-[lr][rcs]b-|pro-|anti-|s&p-500|s&ls)",
        rf"({_SLASHED_PART}(?:\\?/{_SLASHED_PART}){{1,2}})",
        r"([A-Z]*\$)",
        # Full stops that belong to the word.
        rf"({_any_of(_FINAL_ABBREVIATIONS)}\.).{{0,2}}",
        rf"({_any_of(_OTHER_ABBREVIATIONS)}\.)",
        rf"({_INITIALS}\.)",
        # The Java tokenizer looks into the next caption here. Most begin with one of the openers.
        rf"([A-Za-z])\.(?:\s+(?:{_OPENER})(?:\s|$)|\s*$)",
        r"([A-Za-z]\.)",
        r"(?i)((?:art|ca|figs?|nos?|op|pp|prop)\.)\s?\d",
        *(rf"({word}\.)[,;:、]" for word in (_WORD, _COMPOUND, _DOTTED_COMPOUND, _CAPITALS)),
        *(f"({word})" for word in (_COMPOUND, _DOTTED_COMPOUND, _CAPITALS)),
        # Smileys and punctuation.
        r"([<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]])(?:[^A-Za-z0-9]|$)",
        rf"(\({_EYE}[_.]?{_EYE}\)|{_EYE}_{_EYE})",
        r"(\.{3,5}|\.(?: \.){2,4}|-+|[?!]+|@+|#+|_+|\*+|(?:\\\*){1,3}|<<|>>|'')",
        "([`‘-‟‹›«»\x91-\x94]{1,2})",
        f"([{_SYMBOLS}])",
    )
]

_RESPELLED = {
    **{"&amp;": "&", "&lt;": "<", "&gt;": ">", "&apos;": "'", "&quot;": "''", "&nbsp;": ""},
    **{"&mdash;": "--", "&ndash;": "--", "---": "--", "----": "--"},
    **dict.fromkeys(["....", ".....", ". . .", ". . . .", ". . . . ."], "..."),
    **{"[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"},
    **{"¢": "cents", "£": "#", **dict.fromkeys("\x80¤₠€", "$")},
    **{"¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3"},
}
_QUOTES = str.maketrans(
    dict.fromkeys("‘‛‹\x91", "`") | dict.fromkeys("’›\x92", "'") | dict.fromkeys("“«\x93", "``")
) | str.maketrans(dict.fromkeys('"”»\x94', "''"))
_QUOTE_OR_CLITIC = re.compile(f'[`"‘-‟‹›«»\x91-\x94]+|{_CLITIC}|{_NOT}')

_LINE_BREAKS = re.compile("[\n\r\v\f\x85\u2028\u2029]")

# Stretches of text that no rule reads across. Most are single words, so their tokens are worth remembering.
_PIECE = re.compile(r"(?:<[^<>]*>|\S)(?:[^\s<]+|<[^<>]*>|<|(?<=[\d.)])\s+)*")

# A short cut past the rules, for a word with at most a comma or full stop after it.
_PLAIN_WORD = re.compile(r"([A-Za-z]{2,})[.,]?\s*")
_SPECIAL_WORD = re.compile(
    rf"(?i:cannot|gonna|wanna|gotta|lemme|gimme).?\s*|{_any_of(_FINAL_ABBREVIATIONS + _OTHER_ABBREVIATIONS)}\.\s*"
)


def tokenize(caption: str) -> list[str]:
    """A token may hold a no-break space, as "1 1/2" does. Line breaks count as spaces."""
    return [token for piece in _PIECE.findall(_LINE_BREAKS.sub(" ", caption)) for token in _tokenize_piece(piece)]


@lru_cache(maxsize=1 << 17)
def _tokenize_piece(piece: str) -> tuple[str, ...]:
    if (plain := _PLAIN_WORD.fullmatch(piece)) and not _SPECIAL_WORD.fullmatch(piece):
        return (plain[1].lower(),)
    tokens, position = [], 0
    while position < len(piece):
        matches = filter(None, (rule.match(piece, position) for rule in _RULES))
        if longest := max(matches, key=re.Match.end, default=None):
            tokens.append(_spell(longest[1]))
            position = longest.end(1)
        else:
            position += 1  # Spaces, and what Java cannot tokenize, such as emoji.
    return tuple(token for token in tokens if token not in DROPPED)


def _spell(token: str) -> str:
    token = token.lower()
    if token in _RESPELLED:
        return _RESPELLED[token]
    if _QUOTE_OR_CLITIC.fullmatch(token):
        return token.translate(_QUOTES).replace("&apos;", "'")
    for old, new in (("&amp;", "&"), ("(", "-lrb-"), (")", "-rrb-"), (" ", "\xa0"), ("\xad", "")):
        token = token.replace(old, new)
    return token
