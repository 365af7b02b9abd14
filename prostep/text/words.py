"""Words, stems and phrases: the matching that retrieval, reading and judging share."""

import re
import threading
from functools import lru_cache

import Stemmer
from anyascii import anyascii

STOP_WORDS = frozenset(
    "a an and are as at be been but by did do does for from had has have he her his how in into is it its of on or s "  # noqa: SIM905
    "she such that the their them then there these they this to was were what when where which who whom whose why "
    "will with".split()
)

_WORD = re.compile(r"[a-z0-9]+")
_IDEOGRAPH = re.compile(r"[\u3400-\u9fff]")
_stemmers = threading.local()  # a Stemmer must not be shared between threads


def words(text: str) -> list[str]:
    """Lower-case words with accents folded. One-character words stay ("vitamin D"), and each ideograph is a word."""
    if not text.isascii():
        text = anyascii(_IDEOGRAPH.sub(r" \g<0> ", text))
    return _WORD.findall(text.lower())


def stems(text: str) -> list[str]:
    """The stems of the words that carry meaning, in order."""
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english")
    stemmed: list[str] = _stemmers.english.stemWords([word for word in words(text) if word not in STOP_WORDS])
    return stemmed


@lru_cache(maxsize=4096)
def terms(text: str) -> frozenset[str]:
    return frozenset(stems(text))


def normalize(text: str) -> str:
    """A text without its case, its spacing and the punctuation around its words, to tell whether two say the same."""
    return " ".join(word.strip(".,;:!?\"'") for word in text.casefold().split())


def coverage(claim: str, text: str) -> float:
    """The share of a claim's terms that stand in a text."""
    wanted = terms(claim)
    return len(wanted & terms(text)) / len(wanted) if wanted else 1.0


def contains_phrase(text: str, value: str) -> bool:
    """Whether a value's words stand in a text, whole and in order."""
    wanted = " ".join(words(value))
    return bool(wanted) and f" {wanted} " in f" {' '.join(words(text))} "


def subject(title: str) -> str:
    """What a title names: all but its closing remark in brackets. Empty if that is only stop words."""
    name = re.sub(r"\([^()]*\)$", "", title).strip()
    return name if terms(name) else ""
