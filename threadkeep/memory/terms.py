"""Splits text in any language into the terms by which it is found."""

import unicodedata
from functools import lru_cache

import regex

MAX_QUERY_CHARACTERS = 2_000

_PREFIX = 5
_LONGEST = 64
# These scripts put no space between words, or none before their endings.
DENSE = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = r"[\p{L}\p{M}\p{N}]"
_WORD = rf"(?V1)([[{DENSE}]&&{_LETTER}]+)|[{_LETTER}--[{DENSE}]]+"
_WHOLE_WORD = r"[\p{Han}\p{Hangul}]"
# Accents, and vowel points that writers may leave out. The marks of other scripts are part of the spelling.
_OPTIONAL = r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}\u0435]\p{Mn}{0,3})\p{Mn}|[\u00ad\u0640\u200c\u200d]"
_PLAIN = str.maketrans("\u0131łøđ", "ilod")
_LANGUAGES = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}
_FILLER = frozenset(
    """a about am an and any are as at be been but by can could d did do does for from had has have he her him his
    how i if in is it its ll m me my of on or our please re s she should so t than that the their them there they
    this to us ve was we were what when where which who whom whose why will with would you your""".split()  # noqa: SIM905
)


def terms(text: str) -> dict[str, float]:
    """Each term of the text, with how much a match on it counts."""
    return {term: weight for word in _words(text) for term, weight in _forms(*word)}


def query_terms(text: str) -> dict[str, float]:
    """The same for a question, without English filler words unless it has no others."""
    words = _words(text)
    telling = [word for word in words if word[0] not in _FILLER] or words
    return {term: weight for word in telling for term, weight in _forms(*word)}


def _words(text: str) -> list[tuple[str, bool]]:
    folded = regex.sub(_OPTIONAL, "", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN)
    return [
        (found[0], bool(found[1])) for found in regex.finditer(_WORD, unicodedata.normalize("NFC", folded))
    ]


def _forms(word: str, dense: bool) -> list[tuple[str, float]]:
    if dense:
        singles = regex.findall(_WHOLE_WORD, word) if word[1:] else [word]
        return [(c, 0.5) for c in singles] + [(word[at : at + 2], 1.0) for at in range(len(word) - 1)]
    if not word.isalpha() and any(map(str.isdigit, word)):
        return [(word, 1.5)]
    # A word's beginning stands in for the stemmers of the languages that its script does not tell apart.
    return [(_stem(word[:_LONGEST]), 1.0), (f"{word[:_PREFIX]}*", 0.5)]


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    import snowballstemmer  # on use: it loads every language

    script = unicodedata.name(word[0], "").partition(" ")[0]
    # A stemmer has state, so threads cannot share one.
    return str(snowballstemmer.stemmer(_LANGUAGES.get(script, "english")).stemWord(word))
