"""Tell whether a text is plainly not English, which is all that the CPU verifier was trained on."""

import re
from functools import cache, lru_cache
from typing import Any

_ENGLISH = frozenset(
    "the and with that who whom whose what which when where why how did does from this these were his its you your "  # noqa: SIM905
    "not should would could there their they she have been about".split()
)
"""Function words that the other languages below lack, unlike "is", "to", "of" or "was"."""
_LANGUAGES = "en af az ca cs cy da de es et fi fr hr hu id is it lt lv ms nl no pl pt ro sk sl sq sv sw tl tr uz vi"
"""Those in the Latin script that are widely written. A rare one would claim any odd word."""

_LATIN = re.compile(r"[a-zA-Z\u00c0-\u024f\u1e00-\u1eff]")
_CODE_OR_TABLE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|^\|[^\n]*", re.DOTALL | re.MULTILINE)
_WORD = re.compile(r"[¿¡(\"“„«]*([^\W\d_]+(?:['’][^\W\d_]+)?)[)\"”“»]*[.,;:!?]*")
_IN_A_TITLE = re.compile(r"(?<=\w )([A-Z]\w*+)(?: (?:of|the|and|with|from))++(?= [A-Z])")
_SAMPLE = 1000

# By how much another language's log-likelihood must exceed that of English. Fitted on the translated messages of
# Debian's programs, the questions of the public data sets, and passages of manuals and source code.
_QUESTION_MARGIN = 9
_KEYWORD_MARGIN = 35
_MARGIN_PER_CHARACTER = 0.6


def is_foreign(text: str) -> bool:
    """Return whether a text is plainly in another language. Names, keywords, tables and code prove nothing."""
    return _is_foreign(text[:_SAMPLE])


@lru_cache(maxsize=4096)
def _is_foreign(text: str) -> bool:
    if not text.isascii() and len(_LATIN.findall(text)) < sum(map(str.isalpha, text)) / 2:
        return True
    words = _common_words(text)
    if len(words) < 2 or 20 * sum(word in _ENGLISH for word in words) >= len(words):
        return False  # nearly all English ends here, and never waits for the model to load
    prose = " ".join(dict.fromkeys(words))
    scores = dict(_identifier().rank(prose))
    return bool(max(scores.values()) - scores["en"] > max(_margin(text.strip()), _MARGIN_PER_CHARACTER * len(prose)))


def _margin(text: str) -> int:
    """Return the margin for a text of this form. Keywords need a wide one, since they are often borrowed words."""
    if not text.endswith("?"):
        return _KEYWORD_MARGIN
    return 2 * _QUESTION_MARGIN if text[0].islower() else _QUESTION_MARGIN


def _common_words(text: str) -> list[str]:
    """Return the words that are not names, identifiers or parts of a title such as "Lord of the Rings"."""
    tokens = _IN_A_TITLE.sub(r"\1", _CODE_OR_TABLE.sub(" ", text)).split()
    words = [word[1] for word in map(_WORD.fullmatch, tokens) if word]
    return [word.lower() for number, word in enumerate(words) if number == 0 or word.islower()]


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages(_LANGUAGES.split())
    return identifier
