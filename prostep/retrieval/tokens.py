"""The terms that BM25 indexes and searches for."""

import re
import unicodedata
from itertools import pairwise

from prostep.text.words import stems

_SYLLABLES = "\u3400-\u9fff\uf900-\ufaff\uac00-\ud7af\U00020000-\U0003ffff"
"""Ideographs and Hangul, in which one character may be a word."""
_LETTERS = "\u3005\u3041-\u30fa\u30fc-\u30ff\u0e00-\u0e4e\u0e80-\u0ecf\u0f40-\u0fbc\u1000-\u103f\u1780-\u17d3"
"""Kana, Thai, Lao, Tibetan, Myanmar and Khmer."""
_UNSPACED = re.compile(f"[{_SYLLABLES}{_LETTERS}]+")
_SYLLABLE = re.compile(f"[{_SYLLABLES}]")
_EXPONENT = re.compile(r"(?<=\d)(?=[⁰¹²³⁴-⁹])")
_CAMEL_CASE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_ASKING = re.compile(
    r"\b(?:I(?:['’]\w+)?(?= [a-z]|\?)|i|me|my|we|us|our|you|your|can|could|should|would|may|might|must|am|please|tell"
    r"|know|want|need|get|way|some|any|just|so|if|about|possible|able|(?:do|does|did|is|are|ca|wo|should)n['’]t)\b"
    r"|^(?:Can|Could|Should|Would|Must|Am|My|We|Please|Tell|So|If)\b(?! [A-HJ-Z])"
)
"""Words with which people ask. A manual seldom has them, so BM25 would take them for a question's rarest terms."""


def query_terms(query: str) -> list[str]:
    """Return a query's distinct terms, without the words of asking unless it has no others."""
    return list(dict.fromkeys(search_terms(_ASKING.sub(" ", query)) or search_terms(query)))


def search_terms(text: str) -> list[str]:
    """Return the English stems of a text's words.

    Where a script has no spaces, or joins particles to its words, each pair of neighbouring characters is a term.
    That finds any word with no dictionary, as Lucene's CJK analyzer does.
    """
    if text.isascii():
        return stems(text)
    text = unicodedata.normalize("NFKC", _EXPONENT.sub(" ", text).replace("™", " "))
    found = stems(_UNSPACED.sub(" ", text))
    for run in _UNSPACED.findall(text):
        found += map("".join, pairwise(run))
        found += [run] if len(run) == 1 else _SYLLABLE.findall(run)
    return found


def identifier_terms(code: str) -> list[str]:
    """Return the stems of the words inside identifiers, so that "retry policy" finds `RetryPolicy`."""
    parts = (_CAMEL_CASE.split(name) for name in re.findall(r"[A-Za-z0-9]+", code))
    return stems(" ".join(word for words in parts if len(words) > 1 for word in words))
