"""Tell from a question's wording what form of answer fits it. This chooses how to answer, and accepts nothing."""

import re
from typing import Literal

from prostep.text.sentences import sentences

Form = Literal["value", "comparison", "closed", "open"]
"""A name, date or number; a yes, no or choice about two things; a yes or no about one; or an explanation or a list."""

_CHARACTERS = 400
_HOW_MUCH = (
    r"how (?:many|much|long|old|often|far|close|big|large|small|tall|high|wide|deep|heavy|hot|cold|loud|fast|quickly"
    r"|soon|early|late)\b"
)
_EXPLAIN = rf"(?:(?!{_HOW_MUCH})how|why|explain|describe|list|compare)\b"
_VERB = r"(?:is|are|was|were|do|does|did|can|could|should|must|may|will|would|has|have|am|won)(?:n?'t|not)? "
_PREPOSITION = r"(?:in|at|on|by|to|for|from|with|since|until) "

_EXPLANATION = re.compile(rf"\W*{_EXPLAIN}", re.IGNORECASE)
_PREAMBLE = re.compile(
    r"^\W*(?:(?:and|so|but|ok|okay|hi|hello|please),? )*"
    r"(?:(?:can|could|would|will) you (?:please )?|do you know )?(?:(?:tell|remind) me (?=wh|how|if))?",
    re.IGNORECASE,
)
_OPENS_FOR_A_VALUE = re.compile(
    rf"(?:{_PREPOSITION})?(?:(?:whom?|whose|which)\b|{_HOW_MUCH}|(?:when|where)(?: {_VERB}|\b[^,]*$))"
    rf"|{_PREPOSITION}what\b",
    re.IGNORECASE,
)
_NO_YES_OR_NO = re.compile(
    rf"(?:{_PREPOSITION})?(?:(?:who(?:m|se)?|when|where|what (?:year|date|time))\b|{_HOW_MUCH})", re.IGNORECASE
)
_LIST = re.compile(
    r"(?!.*(?:\b(?:of|or|and|series|species)\b|'s ))"
    r"[Ww]h(?:ich|at) (?:[\w-]+ ){0,3}?[a-z]{2,}[^\Wsiu]s (?:are|do|does|can|should|must|will) "
)
"""A plural before its verb, as in "Which files does it read?", unless the question may be a choice or a chain."""
_OPEN = re.compile(
    rf"(?:^|[,;?] |\b(?:and|so|but|then) )(?:{_EXPLAIN}|define\b)"
    r"|\b(?:tell|show) me\b|\bdifferences?\b|\b(?:meaning|purpose) of\b|^what(?: is|'s) the (?:reason|use)\b"
    r"|\bwhat (?:are|if|about|else|happen\w*|causes?|(?:should|can|could|do|must|shall|will) (?:I|we|you))\b"
    r"|\bwhat (?:does|do|did) .{1,200} (?:mean|do)\b|\bwhat(?: is|'s) .{1,200} (?:for|about)\W*$"
    r"|^what(?: is|'s) (?!the\b)(?:[^\s']+ ){0,3}[^\s']+$",
    re.IGNORECASE,
)
_CLOSED = re.compile(
    rf"(?!what\b|.*\b{_PREPOSITION}(?:what|which|whom)\b)"
    rf"(?:{_VERB}|(?:if|whether) [^,]*$|.*, {_VERB}(?!.*\b(?:what|which|who|where|how)\b))",
    re.IGNORECASE,
)
_OF_TWO = re.compile(
    r"(?i:\b(?:or|both|same|either|in common|(?<!other )than(?! \W?\d))\b)|\s[A-Z0-9]\S* and (?:the )?[A-Z]\w"
)
_FOR_ADVICE = re.compile(rf"{_VERB}(?:I|we) ", re.IGNORECASE)
"""In "Should I repair or replace it?" there are no two things to look up."""
_VALUE = re.compile(r"\b(?:who|whom|whose|when|where|which|what|how)\b|^name\b", re.IGNORECASE)


def form_of(question: str) -> Form:
    """Return the form of answer that a question asks for. Keywords and statements are open."""
    return _asking_part(question)[1]


def needs_facts(question: str) -> bool:
    """Return whether a question's answer is a value or a comparison, which is drawn from facts and not quoted."""
    return form_of(question) in ("value", "comparison")


def asks_for_explanation(question: str) -> bool:
    """Return whether a question opens by asking how or why, so that its answer need not fit in one sentence."""
    return bool(_EXPLANATION.match(question))


def rules_out_yes_or_no(question: str) -> bool:
    """Return whether a question asks who, when, where or how much. Another value, such as a default, may be "no"."""
    asked, form = _asking_part(question)
    return form == "value" and bool(_NO_YES_OR_NO.match(asked))


def _asking_part(question: str) -> tuple[str, Form]:
    """Return a message's last question, or else all of it, without its polite opening, and that part's form."""
    text = " ".join(question[-_CHARACTERS:].replace("’", "'").split())
    questions = [part for part in sentences(text) if part.endswith("?")]
    # A title such as "Beware! The Blob" cuts a question in two, so a last sentence that tells nothing is not final.
    for part in (*questions[-1:], text):
        asked = _PREAMBLE.sub("", part)
        if form := _told_by_wording(asked):
            return asked, form
    return text, "open"


def _told_by_wording(asked: str) -> Form | None:
    if _LIST.match(asked):
        return "open"
    if _OPENS_FOR_A_VALUE.match(asked):
        return "value"
    if _OPEN.search(asked):
        return "open"
    if _CLOSED.match(asked):
        if not _OF_TWO.search(asked):
            return "closed"
        return "open" if _FOR_ADVICE.match(asked) else "comparison"
    is_remark = "?" not in asked and len(sentences(asked)) > 1
    return "value" if _VALUE.search(asked) and not is_remark else None
