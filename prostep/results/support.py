"""Choose which of a verdict's quotes a reader is shown, and the sentence that a citation leads to.

Shared words decide only what is shown here. They never change a verdict.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from prostep.schema.steps import Evidence, Passage, Step
from prostep.text.sentences import names, sentences
from prostep.text.words import coverage, terms

if TYPE_CHECKING:
    from prostep.results.result import Result

_CHAT_JUDGE = re.compile(r"/[0-9a-f]{8}\b|\boverlap/1\b")
"""A chat judge's name ends in its prompt's hash. The name is all that a stored verdict says about its kind."""
_ENSEMBLE = ("min(", "mean(")
_CLAUSE_BREAK = re.compile(r"[,;:.]\s|\s(?:and|but|because|so|says|said)\s")
_VALUE_WORDS = 5
_ENOUGH = 0.6
"""The share of a claim's terms that its nearest sentence must have. It was chosen, not fitted."""
_SAME_CLAIM = 0.8


@dataclass(frozen=True)
class Support:
    """A claim, and those of its quotes that could support it. There may be none."""

    claim: str
    quotes: Sequence[Evidence]
    origin: Literal["verifier", "nearest", "either"]
    """Whether the verifier checked the quotes, or they are only nearest by shared words. An ensemble may mix both."""
    partial: bool = False
    """Whether a nearest sentence could support only one of the claim's clauses."""


def supports(step: Step, result: Result) -> list[Support]:
    """Return each claim of a step once, with its quotes."""
    if step.verdict is None or not step.verdict.evidence:
        return []
    passages = {passage.id: passage for passage in (*result.sources, *result.passages)}
    judge, by_claim = step.verdict.by, defaultdict(list)
    for item in dict.fromkeys(step.verdict.evidence):
        by_claim[item.claim].append(item)
    found = []
    for claim, items in by_claim.items():
        topic = terms(f"{claim} {result.question}" if claim == step.answer else claim)
        related = [item for item in items if topic & terms(item.quote)]
        if not _CHAT_JUDGE.search(judge):
            found.append(Support(claim, related, "verifier"))
            continue
        pairs = [(item, passages.get(item.passage_id, Passage(""))) for item in related]
        whole = _could_support(claim, pairs, step, result.question)
        clauses = [] if whole else _clauses(claim, " ".join(item.quote for item in related))
        partial = any(_could_support(clause, pairs, step, result.question) for clause in clauses)
        quotes = related if whole or partial else []
        found.append(Support(claim, quotes, "either" if judge.startswith(_ENSEMBLE) else "nearest", partial))
    return found


def cited_sentence(statement: str, passage: Passage, path: Sequence[Support]) -> str:
    """Return the words of a passage that a statement cites: its own quote, or else the nearest sentence, if any."""
    # A statement may have more than its claim: a list's number, or the mark of an unverified answer.
    claims = [support for support in reversed(path) if _makes(statement, support.claim)]
    quotes = [item for support in claims for item in support.quotes if item.passage_id == passage.id]
    if quotes:
        return max(quotes, key=lambda item: coverage(statement, item.claim)).quote
    wanted = terms(statement)
    best = max(sentences(passage.text), key=lambda sentence: len(wanted & terms(sentence)), default="")
    return best if wanted & terms(best) else ""


def _makes(statement: str, claim: str) -> bool:
    has_claim = _numbers(claim) <= terms(statement) and coverage(claim, statement) >= _SAME_CLAIM
    return has_claim and coverage(statement, claim) >= 0.5


def _could_support(claim: str, quotes: Sequence[tuple[Evidence, Passage]], step: Step, question: str) -> bool:
    """Return whether the quotes have the claim's value, or its figures and most of what it says about its names."""
    quoted = " ".join(f"{passage.title} {item.quote}" for item, passage in quotes)
    asked, arrow, value = claim.rpartition(" → ")
    is_fact = bool(arrow) and asked.endswith("?")
    if is_fact or (claim == step.answer and len(claim.split()) <= _VALUE_WORDS):
        value, about = (value, asked) if is_fact else (claim, f"{question} {step.thought}")
        stated = terms(value) <= terms(quoted) and not terms(value) <= {"yes", "no"}
        return stated and bool((terms(about) - terms(value)) & terms(quoted))
    around = " ".join([question, *(passage.whole for _, passage in quotes)])  # the sentence may only say "it"
    return (
        _numbers(claim) <= terms(f"{quoted} {question}")
        and terms(" ".join(names(claim))) <= terms(around)
        and coverage(claim, quoted) >= _ENOUGH
        and coverage(_predicate(claim), quoted) >= 0.5
    )


def _clauses(claim: str, quoted: str) -> list[str]:
    """Return the clauses of a claim that share more than a name with the quoted words."""
    parts = [] if " → " in claim else _CLAUSE_BREAK.split(claim)
    return [part for part in parts if len(terms(part)) > 2 and terms(_predicate(part)) & terms(quoted)]


def _predicate(text: str) -> str:
    return " ".join(word for word in text.split() if word.islower())


def _numbers(text: str) -> set[str]:
    return {term for term in terms(text) if term[0].isdigit()}
