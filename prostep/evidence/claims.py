"""What a step claims, and which of its words nothing so far has given."""

import re
from collections.abc import Sequence
from itertools import groupby

from prostep.evidence.answer_kinds import only_gap
from prostep.evidence.facts import Fact, last_facts
from prostep.evidence.quotes import SENTENCE_CHARACTERS, QuoteIndex
from prostep.schema.steps import Evidence, Step, Trajectory
from prostep.text.quantities import numerals
from prostep.text.sentences import names, pieces, sentences
from prostep.text.small_talk import is_courtesy
from prostep.text.words import contains_phrase, coverage, stems, terms

SHORT_ANSWER = 12
"""Words. A longer answer is judged sentence by sentence."""

YES_NO = ("yes", "no")

_LEAD_WORDS = 5
_SENTENCE_WORDS = 3
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_MARKUP = re.compile(
    r"^[\s*#(]*(?:step \d+\W*|\d+[.)]\s+)|\*\*|^(?:\s|[*•#]|-(?![\d.])|>(?! ?\d))+|\bstep \d+(?=:)"
    r"|\(?\[?\b(?:passage|doc|document)s? \d+\b(?:(?:,|,? and| &) \d\b)*\]?\)?",
    re.IGNORECASE,
)
_NO_STATEMENT = re.compile(
    r"\?$|^(?:good luck|enjoy|hope|happy|sure|certainly)\b.{0,30}!$|^(?:I hope|(?:please )?let me know)\b",
    re.IGNORECASE,
)
_PLAN = re.compile(
    r":$|^(?:to (?:solve|answer|determine|find)|let)\b"
    r"|^(?:identify|determine|find|search|compare|check)\b"
    r"(?: (?:for|if|whether|that|out|wh[a-z]{1,3}|how)\b|(?!.*\b(?:is|are|was|were|has|have|can|must)\b))"
    r"|\b(?:I|we)(?:'ll| will| need| should| must| (?:can|have to) search| cannot| couldn't)\b|\blet(?:'s| me)\b"
    r"|\b(?:the|this|my|search) query\b",
    re.IGNORECASE,
)
"""Only a thought makes plans. In an answer, "Check the oil weekly" and "We will refund it" are claims."""
_GAP = re.compile(
    r"\b(?:results?|passages?|documents?|search)\b.{0,50}(?:\bnot|n't|\bno)\b.{0,30}"
    r"(?:mention|provid|specif|say|inform|contain|address|cover|give|relevant)"
    r"|(?:^|\b(?:I|we)\b.{0,6})(?:unable to|can ?not|can't|could not|couldn't|do not|don't)"
    r" (?:find|answer|determine|confirm|provide|give|have)\b",
    re.IGNORECASE,
)
_ON_SOURCES = re.compile(r"\b(?:passages?|documents?|search results)\b", re.IGNORECASE)
_CARRIES_ON = re.compile(r"\b(?:but|however|though|therefore)\b|, so\b", re.IGNORECASE)
_DISCOURSE = terms(
    "about above according additionally after again all also although another answer any based because before being "
    "below between both can conclusion could describe document each etc even example finally first following found "
    "further furthermore given here however i if include information just know known lastly like made make many may "
    "mention might more moreover most much must my need next no not note now once only other our out over overall own "
    "passage provided question refer result same search second see should since so some specific state step still "
    "suggest summary sure text than therefore third those through thus too under until up us use very we well while "
    "would you your"
)
"""Words that frame and join statements, and so need no source."""


def claims_of(trajectory: Trajectory) -> list[str]:
    """The statements of fact in the last step's thought and, if it is prose, its answer.

    Plans, pleasantries and remarks on what the passages lack are left out, unless they slip in a name or number that
    nothing so far has given.
    """
    step = trajectory.steps[-1]
    known = known_terms(trajectory.before)
    facts = last_facts(trajectory.steps)
    thought = _sentences([line for line in step.thought.splitlines() if Fact.parse(line) not in facts])
    answer = _sentences([step.answer] if step.answer and is_prose(step) else [])
    claims = [
        claim
        for claim, piece in thought.items()
        if unknown_names(claim, known) or (_states_something(claim) and not _is_gap(piece) and not _PLAN.search(claim))
    ]
    claims += [claim for claim, piece in answer.items() if _tells_the_reader(claim, piece, trajectory.question, known)]
    return list(dict.fromkeys(claims))


def _tells_the_reader(claim: str, written: str, question: str, known: frozenset[str]) -> bool:
    """An answer is shown, so far less of it is let off than of a thought."""
    unknown = unknown_names(claim, known)
    if is_courtesy(written) or only_gap(written):
        return any(name[0].isdigit() for name in unknown)
    if unknown:
        return True
    if not (said := terms(claim) - _DISCOURSE) or _NO_STATEMENT.search(claim):
        return False
    if claim.endswith(":"):  # a lead-in, unless it says more than the question did
        return len(said - terms(question)) > 1
    if _ON_SOURCES.search(written) and _is_gap(written):
        return False
    is_heading = len(claim.split()) < _SENTENCE_WORDS and said <= known
    return not is_heading and claim.lower().strip(".!") not in YES_NO


def _sentences(lines: Sequence[str]) -> dict[str, str]:
    """Each sentence without its markup, and as it was written."""
    return {bare_sentence(piece): piece for line in lines for piece in pieces(line, SENTENCE_CHARACTERS)}


def admits_gap(step: Step) -> bool:
    """Whether a step says that what it needs has not been found."""
    return bool(_GAP.search(step.thought))


def _states_something(claim: str) -> bool:
    return len(terms(claim)) > 1 and not terms(claim) <= _DISCOURSE and not _NO_STATEMENT.search(claim)


def _is_gap(sentence: str) -> bool:
    """What follows in "the passages do not say, but…" is a claim like any other."""
    gap = _GAP.search(sentence)
    return bool(gap and not _CARRIES_ON.search(sentence, gap.end()))


def bare_sentence(sentence: str) -> str:
    """Return a sentence without its list marker, its emphasis and its references to passages."""
    return " ".join(_MARKUP.sub(" ", sentence).split())


def is_prose(step: Step) -> bool:
    """Whether a step's answer is judged as sentences, and not as one value."""
    count = len((answer := step.answer or "").split())
    has_sentence = count > _LEAD_WORDS and (answer.rstrip().endswith((".", "!")) or len(sentences(answer)) > 1)
    return step.kind != "whole" or count > SHORT_ANSWER or has_sentence


def bare_lead(answer: str) -> str | None:
    """A few words that open a long answer, as in "Oslo. The mill…". They are the real answer, whatever follows them."""
    lead = next(iter(pieces(answer, SENTENCE_CHARACTERS)), "")
    bare = bare_sentence(lead).rstrip(".!")
    frames = _NO_STATEMENT.search(bare_sentence(lead)) or bare.endswith(":") or is_courtesy(lead) or only_gap(lead)
    return bare if terms(bare) and len(bare.split()) <= _LEAD_WORDS and not frames else None


def known_terms(trajectory: Trajectory) -> frozenset[str]:
    """Every term that the question, the conversation and the passages have given."""
    texts = [trajectory.question, *(text for _, text in trajectory.history)]
    texts += [passage.whole for passage in trajectory.passages]
    return frozenset().union(*map(terms, texts), *map(numerals, texts))


def unknown_names(text: str, known: frozenset[str]) -> list[str]:
    """Return a text's names and numbers that are not among the known terms, however a number is written."""
    found = dict.fromkeys(names(_THOUSANDS.sub("", text)))
    return [name for name in found if not (terms(name) <= known or (name[0].isdigit() and numerals(name) <= known))]


def unknown_run(text: str, known: frozenset[str]) -> int:
    """The most terms in a row that nothing has given. A rewording changes a word here and there; an addition, many."""
    content = (stem for stem in stems(text) if stem not in _DISCOURSE)
    return max((len(list(run)) for given, run in groupby(content, known.__contains__) if not given), default=0)


def evidence_for(trajectory: Trajectory) -> tuple[Evidence, ...]:
    """For each claim of the last step, the sentence that shares most with it. That alone is no verdict."""
    step, candidates = trajectory.steps[-1], QuoteIndex(trajectory.before.passages)
    if step.declines or step.kind == "small_talk":
        return ()
    facts = [fact for fact in last_facts(trajectory.steps) if fact.value]
    wanted = [(str(fact), str(fact), fact.value or "") for fact in facts]
    wanted += [(claim, claim, "") for claim in claims_of(trajectory)]
    if step.answer and not facts and not is_prose(step):
        wanted.append((step.answer, f"{trajectory.question} {step.answer}", step.answer))
    return tuple(
        Evidence(claim, quote.passage.id, quote.text)
        for claim, about, value in wanted
        for quote in candidates.nearest(about, 1, value)
        if coverage(about, f"{quote.passage.title} {quote.text}") >= 0.25 or contains_phrase(quote.text, value)
    )
