"""Faults that code finds more surely than a small model does. Each is returned as the reason to show."""

import re
from collections.abc import Sequence

from prostep.evidence.claims import Quote, unknown_names
from prostep.evidence.facts import Fact, end_values
from prostep.text.quantities import compare, is_date, same_entity
from prostep.text.sentences import names
from prostep.text.words import contains_phrase, terms, words

_TAKEN_BACK = re.compile(
    r"^\W*(?:correction|erratum)\b|^\W*(?:(?:update|note|however|but)\W+)?(?:this|that|these|the above)\b.{0,60}"
    r"\b(?:withdrawn|retracted|superseded|revoked|cancell?ed|incorrect|wrong|obsolete|no longer (?:valid|true|appl))",
    re.IGNORECASE,
)
_LOWER = frozenset(words("first earlier earliest before sooner fewer less least lower smaller shorter cheaper lighter"))
_HIGHER = frozenset(words("later last after recent recently more most higher larger bigger longer taller heavier"))
_SIMILAR = 0.7


def invented(text: str, known: frozenset[str]) -> str | None:
    if found := unknown_names(text, known):
        return f"no passage mentions {', '.join(found[:4])}"
    return None


def disputed(about: str, value: str, quote: Quote, candidates: Sequence[Quote]) -> str | None:
    """Whether the next sentence takes the quote back, or one just like it gives another value."""
    telling = {term for term in terms(value) if term[0].isdigit()} or terms(value)  # a rival shares the unit
    own = terms(quote.text) - telling
    for other in candidates:
        if other.passage == quote.passage and other.number == quote.number + 1 and _TAKEN_BACK.search(other.text):
            return f'{other.passage.id} takes it back: "{other.text}"'
        if not contains_phrase(quote.text, value) or telling & other.terms or other.passage == quote.passage:
            continue
        rival = terms(" ".join(names(other.text))) - own
        rest = terms(other.text) - rival
        as_relevant = terms(about) & quote.terms <= other.terms | terms(value)
        if rival and as_relevant and not rival & terms(about) and len(own & rest) >= _SIMILAR * len(own | rest) > 0:
            return f'{other.passage.id} disagrees: "{other.text}"'
    return None


def comparison(question: str, facts: Sequence[Fact], answer: str) -> int:
    """1 if an answer agrees with how the two values found compare, -1 if it does not, 0 if code cannot tell."""
    values, asked = end_values(facts), set(words(question))
    if len(values) != 2:
        return 0
    if answer.lower() in ("yes", "no"):
        if {value.lower() for value in values} <= {"yes", "no"} and "both" in asked:
            expected = all(value.lower() == "yes" for value in values)
        elif "same" in asked:
            expected = same_entity(*values)
        else:
            return 0
        return 1 if expected == (answer.lower() == "yes") else -1
    old, young = (-1, 1) if is_date(values[0]) else (1, -1)  # the older has the lower birth date, but the higher age
    wanted = {-1 for _ in asked & _LOWER} | {1 for _ in asked & _HIGHER}
    wanted |= {old for _ in asked & {"older", "oldest"}} | {young for _ in asked & {"younger", "youngest", "newer"}}
    about = [contains_phrase(fact.question, answer) for fact in facts]
    if len(wanted) != 1 or not (order := compare(*values)) or not contains_phrase(question, answer) or sum(about) != 1:
        return 0
    return 1 if about[0] == (order in wanted) else -1
