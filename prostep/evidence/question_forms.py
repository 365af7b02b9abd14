"""Tell from a question's wording what form of answer fits it. This chooses how to answer, and accepts nothing."""

import re
from typing import Literal

from prostep.text.sentences import sentences

Form = Literal["value", "closed", "open"]
"""A name, date or number; yes or no; or an explanation, a procedure or a list."""

_CHARACTERS = 400
_MEASURES = r"many|much|long|old|often|far|big|large|small|tall|high|wide|deep|heavy|fast|soon"
_EXPLANATION = re.compile(rf"\W*(?:how(?! (?:{_MEASURES})\b)|why|explain|describe|list|compare)\b", re.IGNORECASE)
_OPEN = re.compile(
    rf"(?:^|[,;] |\b(?:and|so|but|then) )(?:how(?! (?:{_MEASURES})\b)|why|explain|describe|list|compare|define)\b"
    r"|\b(?:tell|show) me\b|\bdifferences?\b|\b(?:meaning|purpose) of\b"
    r"|\bwhat (?:are|if|about|else|happen\w*|causes?|(?:should|can|could|do|must|shall|will) (?:I|we|you))\b"
    r"|\bwhat (?:does|do|did) .{1,200} (?:mean|do)\b|\bwhat(?: is|'s) .{1,200} (?:for|about)\W*$"
    r"|\bwhat(?: is|'s) (?!the\b)(?:[^\s']+ ){0,3}[^\s']+$",
    re.IGNORECASE,
)
_CLOSED = re.compile(
    r"(?:^|, |^(?:and|so|but) )(?:is|are|was|were|do|does|did|can|could|should|must|may|will|would|has|have|am)"
    r"(?:n't)? (?!you\b)",
    re.IGNORECASE,
)
_OF_TWO = re.compile(r"\b(?:or|both|same)\b", re.IGNORECASE)
_VALUE = re.compile(r"\b(?:who|whom|whose|when|where|which|what|how)\b|^name\b", re.IGNORECASE)


def form_of(question: str) -> Form:
    """Return the form of answer that a question asks for. Keywords and statements are open."""
    parts = sentences(question[-_CHARACTERS:]) or [""]
    asked = next((part for part in reversed(parts) if part.endswith("?")), " ".join(parts))
    if _OPEN.search(asked):
        return "open"
    if _CLOSED.search(asked) and not _VALUE.match(asked):
        return "value" if _OF_TWO.search(asked) else "closed"
    return "value" if _VALUE.search(asked) else "open"


def asks_for_explanation(question: str) -> bool:
    """Return whether a question opens by asking how or why, so that its answer need not fit in one sentence."""
    return bool(_EXPLANATION.match(question))
