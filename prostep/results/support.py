"""Choose which of a verdict's quotes a reader is shown, and the sentence that a citation leads to.

Shared words decide only what is shown here. They never change a verdict.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from prostep.schema.steps import Evidence, Passage, Step
from prostep.text.sentences import names, sentences
from prostep.text.words import coverage, terms

if TYPE_CHECKING:
    from prostep.results.result import Result

_CHAT_JUDGE = re.compile(r"/[0-9a-f]{8}\b|\boverlap/1\b")
"""A chat judge's name ends in its prompt's hash. The name is all that a stored verdict says about its kind."""
_VALUE_WORDS = 5
_ENOUGH = 0.6
"""The share of a claim's terms that its nearest sentence must have. It was chosen, not fitted."""
_SAME_CLAIM = 0.8


@dataclass(frozen=True)
class Support:
    """A claim, and those of its quotes that could support it. There may be none."""

    claim: str
    quotes: Sequence[Evidence]
    nearest: bool
    """Whether they may be only the nearest sentences by shared words, as against what the verifier accepted it on."""


def supports(step: Step, result: Result) -> list[Support]:
    """Return each claim of a step once, with its quotes."""
    if step.verdict is None or not step.verdict.evidence:
        return []
    passages = {passage.id: passage for passage in (*result.sources, *result.passages)}
    nearest, by_claim = bool(_CHAT_JUDGE.search(step.verdict.by)), defaultdict(list)
    for item in dict.fromkeys(step.verdict.evidence):
        by_claim[item.claim].append(item)
    found = []
    for claim, items in by_claim.items():
        pairs = [(item, passages.get(item.passage_id, Passage(""))) for item in items]
        topic = terms(f"{claim} {result.question}" if claim == step.answer else claim)
        related = [(item, passage) for item, passage in pairs if topic & terms(item.quote)]
        if nearest and not _could_support(claim, related, step, result.question):
            related = []
        found.append(Support(claim, [item for item, _ in related], nearest))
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
    predicate = " ".join(word for word in claim.split() if word.islower())
    return (
        _numbers(claim) <= terms(f"{quoted} {question}")
        and terms(" ".join(names(claim))) <= terms(around)
        and coverage(claim, quoted) >= _ENOUGH
        and coverage(predicate, quoted) >= 0.5
    )


def _numbers(text: str) -> set[str]:
    return {term for term in terms(text) if term[0].isdigit()}
