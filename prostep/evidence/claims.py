"""What a step claims, and which sentences of its passages bear on each claim."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from prostep.evidence.answer_kinds import only_gap
from prostep.evidence.facts import Fact
from prostep.schema.steps import Evidence, Passage, Step, Trajectory
from prostep.text.sentences import names, pieces
from prostep.text.small_talk import is_courtesy
from prostep.text.words import contains_phrase, coverage, stems, terms

SHORT_ANSWER = 12
"""Words. A longer answer is judged sentence by sentence."""

_CLAIM_CHARACTERS = 400
_LEAD_WORDS = 5
_MARKUP = re.compile(
    r"^\W*(?:step \d+\W*|\d+[.)]\s+)|\*\*|^[-*•#>\s]+|\bstep \d+\b"
    r"|\(?\[?\b(?:passage|doc|document)s? \d+\b(?:(?:,|,? and| &) \d\b)*\]?\)?",
    re.IGNORECASE,
)
_NOT_A_CLAIM = re.compile(
    r"[:?]$|^(?:to (?:solve|answer|determine|find)|identify|determine|find|search|compare|check|sure|let)\b"
    r"|^(?:good luck|enjoy|hope|happy)\b.{0,30}!$"
    r"|\b(?:I|we)(?:'ll| will| need| should| must| can search| hope| cannot| couldn't)\b|\blet(?:'s| me)\b"
    r"|\b(?:the|this|my|search) query\b",
    re.IGNORECASE,
)
_GAP = re.compile(
    r"\b(?:results?|passages?|documents?|search)\b.{0,50}(?:\bnot|n't|\bno)\b.{0,30}"
    r"(?:mention|provid|specif|say|inform|contain|address|cover|give|relevant)"
    r"|(?:^|\b(?:I|we)\b.{0,6})(?:unable to|can ?not|can't|could not|couldn't|do not|don't)"
    r" (?:find|answer|determine|confirm|provide|give|have)\b",
    re.IGNORECASE,
)
_CARRIES_ON = re.compile(r"\b(?:but|however|though)\b", re.IGNORECASE)
_DISCOURSE = terms(
    "about above according additionally after again all also although another answer any based because before being "
    "below between both can conclusion could document each etc even example finally first following found further "
    "furthermore given here however i if include information just know known lastly like made make many may mention "
    "might more moreover most much must my need next no not note now once only other our out over overall own passage "
    "provided question refer result same search second see should since so some specific state step still suggest "
    "summary sure text than therefore third those through thus too under until up us use very we well while would "
    "you your"
)
"""Words that frame and join statements, and so need no source."""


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

    Plans, pleasantries and remarks on what the passages lack are left out, unless they slip in a name or number that
    nothing so far has given.
    """
    step = trajectory.steps[-1]
    known = known_terms(trajectory.before)
    lines = [line for line in step.thought.splitlines() if not Fact.parse(line)]
    lines += [step.answer] if step.answer and is_long(step) else []
    found = {_bare(piece): piece for line in lines for piece in pieces(line, _CLAIM_CHARACTERS)}
    if step.kind != "whole":
        found = {claim: piece for claim, piece in found.items() if not is_courtesy(piece) and not only_gap(piece)}
    return [
        claim
        for claim, piece in found.items()
        if unknown_names(claim, known) or (_states_something(claim) and not _is_gap(piece))
    ]


def admits_gap(step: Step) -> bool:
    """Whether a step says that what it needs has not been found."""
    return bool(_GAP.search(step.thought))


def _states_something(claim: str) -> bool:
    return len(terms(claim)) > 1 and not terms(claim) <= _DISCOURSE and not _NOT_A_CLAIM.search(claim)


def _is_gap(sentence: str) -> bool:
    """What follows in "the passages do not say, but…" is a claim like any other."""
    gap = _GAP.search(sentence)
    return bool(gap and not _CARRIES_ON.search(sentence, gap.end()))


def _bare(sentence: str) -> str:
    return " ".join(_MARKUP.sub(" ", sentence).split())


def is_long(step: Step) -> bool:
    """Whether a step's answer is judged as sentences, and not as one value."""
    return step.kind != "whole" or len((step.answer or "").split()) > SHORT_ANSWER


def bare_lead(answer: str) -> str | None:
    """A few words that open a long answer, as in "Oslo. The mill…". They are the real answer, whatever follows them."""
    lead = next(iter(pieces(answer, _CLAIM_CHARACTERS)), "")
    bare = _bare(lead).rstrip(".!")
    return bare if terms(bare) and len(bare.split()) <= _LEAD_WORDS and not _NOT_A_CLAIM.search(bare) else None


def known_terms(trajectory: Trajectory) -> frozenset[str]:
    """Every term that the question, the conversation and the passages have given."""
    texts = [trajectory.question, *(text for _, text in trajectory.history)]
    return frozenset().union(*map(terms, texts), *(terms(item.whole) for item in trajectory.passages))


def unknown_names(text: str, known: frozenset[str]) -> list[str]:
    return [name for name in dict.fromkeys(names(text)) if not terms(name) <= known]


def unknown_run(text: str, known: frozenset[str]) -> int:
    """The most terms in a row that nothing has given. A rewording changes a word here and there; an addition, many."""
    content = (stem for stem in stems(text) if stem not in _DISCOURSE)
    return max((len(list(run)) for given, run in groupby(content, known.__contains__) if not given), default=0)


def quotes(passages: Sequence[Passage]) -> list[Quote]:
    return [Quote(item, n, text) for item in passages for n, text in enumerate(pieces(item.text, _CLAIM_CHARACTERS))]


def nearest(claim: str, candidates: Sequence[Quote], count: int, value: str = "") -> list[Quote]:
    """The sentences that together cover most of a claim, the best first. That one holds `value`, if any does."""
    wanted, missing = terms(claim), set(terms(claim))
    holding = [
        quote for quote in candidates if value and terms(value) <= quote.terms and contains_phrase(quote.text, value)
    ]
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
    if step.declines or step.kind == "small_talk":
        return ()
    facts = [fact for line in step.thought.splitlines() if (fact := Fact.parse(line)) and fact.value]
    wanted = [(str(fact), str(fact), fact.value or "") for fact in facts]
    wanted += [(claim, claim, "") for claim in claims_of(trajectory)]
    if step.answer and not facts and not is_long(step):
        wanted.append((step.answer, f"{trajectory.question} {step.answer}", step.answer))
    return tuple(
        Evidence(claim, quote.passage.id, quote.text)
        for claim, about, value in wanted
        for quote in nearest(about, candidates, 1, value)
        if coverage(about, f"{quote.passage.title} {quote.text}") >= 0.25 or contains_phrase(quote.text, value)
    )
