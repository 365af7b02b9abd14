"""What a step claims, and which sentences of its passages bear on each claim."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from prostep.facts import Fact
from prostep.steps import Evidence, Passage, Step, Trajectory
from prostep.text import coverage, holds, names, pieces, terms

SHORT_ANSWER = 12
"""Words. A longer answer is judged sentence by sentence."""

_CLAIM_CHARACTERS = 400
_LEAD_WORDS = 5
_MARKUP = re.compile(
    r"\*\*|^\W*(?:step \d+\W*|\d+[.)]\s+)|^[-*•#>\s]+|\(?\[?\b(?:passage|doc|document)s? \d+\b\]?\)?", re.I
)
_NOT_A_CLAIM = re.compile(
    r"[:?]$|^(?:to (?:solve|answer|determine|find)|identify|determine|find|search|compare|check|sure|let)\b"
    r"|\b(?:I|we)(?:'ll| will| need| should| must| can search| hope| cannot| couldn't)\b|\blet(?:'s| me)\b"
    r"|\b(?:the|this|my|search) query\b"
    r"|\b(?:results?|passages?|documents?|search)\b.{0,30}(?:\bnot|n't|\bno)\b.{0,30}(?:mention|provid|specif|say|inform|contain)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Quote:
    """One sentence of a passage."""

    passage: Passage
    number: int
    text: str

    @property
    def terms(self) -> frozenset[str]:
        return terms(self.text) | terms(self.passage.title)


def claims_of(trajectory: Trajectory) -> list[str]:
    """The statements of fact in the last step's thought and long answer.

    Plans and pleasantries are left out, unless they slip in a name or number that nothing so far has given.
    """
    step = trajectory.steps[-1]
    known = known_terms(trajectory.before)
    lines = [line for line in step.thought.splitlines() if not Fact.parse(line)]
    lines += [step.answer] if step.answer and is_long(step) else []
    found = (" ".join(_MARKUP.sub(" ", piece).split()) for line in lines for piece in pieces(line, _CLAIM_CHARACTERS))
    return [
        claim
        for claim in dict.fromkeys(found)
        if unknown_names(claim, known) or (len(terms(claim)) > 1 and not _NOT_A_CLAIM.search(claim))
    ]


def is_long(step: Step) -> bool:
    return len((step.answer or "").split()) > SHORT_ANSWER


def bare_lead(answer: str) -> str | None:
    """A few words that open a long answer, as in "Oslo. The mill…". They are the real answer, whatever follows them."""
    lead = next(iter(pieces(answer, _CLAIM_CHARACTERS)), "")
    bare = " ".join(_MARKUP.sub(" ", lead).split()).rstrip(".!")
    return bare if terms(bare) and len(bare.split()) <= _LEAD_WORDS and not _NOT_A_CLAIM.search(bare) else None


def known_terms(trajectory: Trajectory) -> frozenset[str]:
    """Every term that the question, the conversation and the passages have given."""
    texts = [trajectory.question, *(text for _, text in trajectory.history)]
    return frozenset().union(*map(terms, texts), *(terms(item.whole) for item in trajectory.passages))


def unknown_names(text: str, known: frozenset[str]) -> list[str]:
    return [name for name in dict.fromkeys(names(text)) if not terms(name) <= known]


def quotes(passages: Sequence[Passage]) -> list[Quote]:
    return [Quote(item, n, text) for item in passages for n, text in enumerate(pieces(item.text, _CLAIM_CHARACTERS))]


def nearest(claim: str, candidates: Sequence[Quote], count: int, value: str = "") -> list[Quote]:
    """The sentences that together cover most of a claim, the best first. That one holds `value`, if any does."""
    wanted, missing = terms(claim), set(terms(claim))
    holding = [quote for quote in candidates if value and terms(value) <= quote.terms and holds(quote.text, value)]
    chosen: list[Quote] = []

    def gain(quote: Quote) -> float:
        own = 0.1 * len(wanted & terms(quote.text))
        return len(missing & quote.terms) + 0.3 * len(wanted & quote.terms) + own - 0.001 * len(quote.terms)

    while len(chosen) < count and (missing or not chosen):
        rest = [quote for quote in (holding if holding and not chosen else candidates) if quote not in chosen]
        best = max(rest, key=gain, default=None)
        # A second sentence may say the rest in other words. A third must bring a missing word.
        if best is None or (chosen and not (wanted if len(chosen) == 1 else missing) & terms(best.text)):
            break
        chosen.append(best)
        missing -= chosen[-1].terms
    return chosen


def evidence_for(trajectory: Trajectory) -> tuple[Evidence, ...]:
    """For each claim of the last step, the sentence that shares most with it. That alone is no verdict."""
    step, candidates = trajectory.steps[-1], quotes(trajectory.before.passages)
    facts = [fact for line in step.thought.splitlines() if (fact := Fact.parse(line)) and fact.value]
    wanted = [(str(fact), str(fact), fact.value or "") for fact in facts]
    wanted += [(claim, claim, "") for claim in claims_of(trajectory)]
    if step.answer and not facts and not is_long(step):
        wanted.append((step.answer, f"{trajectory.question} {step.answer}", step.answer))
    return tuple(
        Evidence(claim, quote.passage.id, quote.text)
        for claim, about, value in wanted
        for quote in nearest(about, candidates, 1, value)
        if coverage(about, f"{quote.passage.title} {quote.text}") >= 0.25 or holds(quote.text, value)
    )
