"""Find the values in a text that a question might ask for, and tell their kinds apart by their shapes."""

import re

from prostep.text.sentences import names
from prostep.text.words import STOP_WORDS

_WORD = r"[^\W\d_a-z][^\W_]*(?:[’-][^\W_]+)*"
_OPENERS = "|".join(sorted(word.title() for word in STOP_WORDS | {"if"}))
_NAME = rf"(?!(?:{_OPENERS})\b){_WORD}(?: (?:of |the |de |& )?{_WORD})*"
_UNIT = r"(?:%|[kKMGT]i?B\b|(?:second|minute|hour|day|week|month|year|byte|bit|character)s?\b)"
SHAPES = {
    "setting": r"`[^`\n]{2,40}`",
    "menu item": rf"{_NAME}(?: [→>] {_NAME})+",
    "option": r"--[a-z][\w-]*\w|-[A-Za-z]\b(?!-)",
    "variable": r"\$?[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+",
    "path": r"(?:~|\$\w+)?(?:/[\w.-]*\w)+/?",
    "name": r"\w*[^\W_](?:_[^\W_]+)+|[A-Z]+[a-z]+(?:[A-Z][a-z]*)+|[A-Z]{2,}(?:[A-Z][a-z]+)+",
    "file": r"[a-z][\w-]+\.[a-z]{2,5}\b",
    "date": rf"(?:\d\d? )?{_NAME}(?: \d\d?,)? \d{{4}}\b",
    "amount": rf"\d+(?:[.,]\d+)* ?{_UNIT}",
    "number": r"\d+(?:[.,]\d+)*\b",
    "term": _NAME,
}
"""A pattern for each kind of value, under the noun by which a question would ask for it. The first that fits wins."""

VALUE = rf"(?<![\w/.$-])(?:{'|'.join(SHAPES.values())})(?![\w/-])"


def shape_of(value: str) -> str:
    """Return the key in `SHAPES` of a value's kind."""
    return next((noun for noun, pattern in SHAPES.items() if re.fullmatch(pattern, value)), "term")


def values_in(text: str) -> list[str]:
    """Return a text's distinct values, in order. A word is none if only opening a sentence gave it its capital."""
    named = set(names(text))
    found = (value for value in re.findall(VALUE, text) if shape_of(value) != "term" or named & set(value.split()))
    return list(dict.fromkeys(value.strip("`") for value in found))
