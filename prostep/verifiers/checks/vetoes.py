"""The few faults that code can be sure of. Everything else is for the model to decide."""

import re
from collections.abc import Sequence

from prostep.evidence.claims import YES_NO, unknown_names
from prostep.evidence.facts import Fact, chain_end, end_values
from prostep.evidence.question_forms import form_of, rules_out_yes_or_no
from prostep.evidence.quotes import Quote, QuoteIndex
from prostep.text.quantities import compare, in_other_unit, is_date
from prostep.text.sentences import names
from prostep.text.words import contains_phrase, terms
from prostep.verifiers.checks.check import Veto

_TAKEN_BACK = re.compile(
    r"^\W*(?:correction|erratum)\b|^\W*(?:(?:update|note|however|but)\W+)?(?:this|that|these|the above)\b"
    r"(?:(?!\b(?:if|unless|when|may|can)\b).){0,60}"
    r"\b(?:withdrawn|retracted|superseded|revoked|cancell?ed|incorrect|wrong|obsolete|no longer (?:valid|true|appl))",
    re.IGNORECASE,
)
_STALE = r"(?:superseded|deprecated|obsolete|outdated|out of date|archived|withdrawn)"
_OUT_OF_DATE = re.compile(
    rf"[(\[]{_STALE}[)\]]|^\W{{0,9}}{_STALE}\**[:!]"
    rf"|\bthis (?:page|document|article|policy|guide) (?:is|has been) (?:now )?{_STALE}",
    re.IGNORECASE,
)
"""How a passage's title or first sentence says that all of it no longer holds."""
_ORDER_IN_TIME = re.compile(r"\b(?:(?P<earlier>first|earlier)|later|more recently)\s*[,:?]")
"""Only as the last word of its clause: "Who joined first, A or B?", but not "Who won first prize?"."""
_AGE = re.compile(r"\b(?:(?P<earlier>older)|younger)\b")
"""Certain only of dates of birth. Of dates of death, the earlier may be the younger."""
_BIRTH = re.compile(r"\b(?:born|birth)")
_OPTIONS = re.compile(r"\b(?:or|vs|versus)\b|\b(?:of|between|among)\b.{1,200}\band\b", re.IGNORECASE)
_SIDE_BY_SIDE = re.compile(r"\b(?:and|or|both|same|shares?|common)\b|&", re.IGNORECASE)
_SIMILAR = 0.7


def of_value(question: str, value: str, quote: Quote, index: QuoteIndex, known: frozenset[str]) -> Veto | None:
    """Return the fault of a value that names what nothing has given, or that the passages dispute.

    A name or number that no passage has may be a rewording or a sum, so it takes the model's no as well to refute it.
    """
    is_name = value.istitle() and not re.match(r"(?:yes|no)\b|.*\d", value, re.IGNORECASE)  # so its first word counts
    if unknown := unknown_names(f"is {value}" if is_name else value, known):
        return Veto(f"no passage mentions {', '.join(unknown[:4])}", refutes=None)
    return _other_unit(value, quote) or _other_row(question, quote, index) or _disputed(question, value, quote, index)


def of_yes_or_no(question: str) -> Veto | None:
    """Return the fault of a yes or no where a person, a time, a place or an amount is asked for."""
    return Veto("the question is not one of yes or no", refutes=False) if rules_out_yes_or_no(question) else None


def of_extract(question: str) -> Veto | None:
    """Return the fault of a quote where a value is asked for. A trap's passage would pass for the answer."""
    return Veto("it quotes a passage, and names no value", refutes=False) if form_of(question) == "value" else None


def of_claim(claim: str, quote: Quote, index: QuoteIndex) -> Veto | None:
    """Return the fault of a claim that changes a unit, or whose nearest sentence the passages dispute."""
    numbers = " ".join(name for name in names(claim) if name[0].isdigit())
    return _other_unit(claim, quote) or _disputed(claim, numbers, quote, index)


def of_conclusion(question: str, facts: Sequence[Fact], answer: str) -> Veto | None:
    """Return the fault of an answer that is drawn from facts. One that the question names must be among its options."""
    if answer.lower() not in YES_NO and contains_phrase(question, answer) and not _OPTIONS.search(question):
        return Veto("it only repeats the question, which offers no choice", refutes=False)
    if answer.lower() not in YES_NO and end_values(facts).count(answer) > 1 and not _SIDE_BY_SIDE.search(question):
        return Veto("its facts are about two things apart, and the question is how they relate", refutes=False)
    return _comparison(question, facts, answer)


def _comparison(question: str, facts: Sequence[Fact], answer: str) -> Veto | None:
    """Return the fault of an answer that puts two dates in the wrong order, where the question asks for just that."""
    values, own = end_values(facts), chain_end(answer, facts)
    asked = list(_ORDER_IN_TIME.finditer(question))
    if all(_BIRTH.search(fact.question) for fact in facts if fact.value in values):
        asked += _AGE.finditer(question)
    if not own or len(asked) != 1 or len(values) != 2 or own not in values or not all(map(is_date, values)):
        return None
    order = compare(own, values[values[0] == own])
    return Veto("the two dates found compare the other way") if order == (1 if asked[0]["earlier"] else -1) else None


def _other_unit(text: str, quote: Quote) -> Veto | None:
    """A right conversion may happen to give a number that the passage has, so the model's no is needed to refute."""
    amount = in_other_unit(text, quote.passage.text)
    return Veto(f"the passage says {amount}", refutes=None) if amount else None


def _other_row(question: str, quote: Quote, index: QuoteIndex) -> Veto | None:
    """A table's row is in doubt if another has all the question's words that it has, and more."""
    if quote.header in (None, quote.number):
        return None
    asked = terms(question)
    for other in index.like(question):
        is_row = (other.passage, other.header) == (quote.passage, quote.header) and other.number != other.header
        if is_row and asked & quote.terms < asked & other.terms:
            return Veto(f'another row fits the question better: "{other.text}"', refutes=False)
    return None


def _disputed(about: str, value: str, quote: Quote, index: QuoteIndex) -> Veto | None:
    """Its passage may be out of date or take the quote back, or a like sentence of another may give another value."""
    opening = index.at(quote.passage, 0)
    for text in (quote.passage.title[-200:], opening.text if opening else ""):
        if _OUT_OF_DATE.search(text) and not re.search(_STALE, about, re.IGNORECASE):
            return Veto(f'{quote.passage.id} is marked as out of date: "{text}"', refutes=False)
    if (after := index.at(quote.passage, quote.number + 1)) and _TAKEN_BACK.search(after.text):
        return Veto(f'{after.passage.id} takes it back: "{after.text}"', refutes=False)
    telling = {term for term in terms(value) if term[0].isdigit()} or terms(value)  # a rival shares the unit
    own = terms(quote.text) - telling
    for other in index.like(quote.text) if contains_phrase(quote.text, value) else ():
        if telling & other.terms or other.passage == quote.passage:
            continue
        rival = terms(" ".join(names(other.text))) - own
        rest = terms(other.text) - rival
        as_relevant = terms(about) & quote.terms <= other.terms | terms(value)
        if rival and as_relevant and not rival & terms(about) and len(own & rest) >= _SIMILAR * len(own | rest) > 0:
            return Veto(f'{other.passage.id} disagrees: "{other.text}"', refutes=False)
    return None
