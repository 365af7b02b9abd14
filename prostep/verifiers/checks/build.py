"""A step as a list of small checks, in one place for training and for serving.

A check is a short yes-or-no question for the model, and cheap signals that are weighed together with its reply.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from prostep.evidence.claims import (
    Quote,
    admits_gap,
    bare_lead,
    claims_of,
    is_long,
    known_terms,
    nearest,
    quotes,
    unknown_names,
    unknown_run,
)
from prostep.evidence.facts import Fact, end_values, facts_of
from prostep.evidence.reader import Reader, Reading, passage_containing, titled
from prostep.runtime.tasks import Task, gather
from prostep.schema.steps import Passage, PlannedSearch, Trajectory
from prostep.text.quantities import same_entity
from prostep.text.sentences import excerpt, names
from prostep.text.transliteration import transliterate
from prostep.text.words import contains_phrase, coverage, stems, subject, terms
from prostep.verifiers.checks.vetoes import comparison, disputed, invented

STEP_FORMAT = "t5-checks-1"

_QUESTION_CHARACTERS = 400
_QUOTE_CHARACTERS = 300
_YES_NO = ("yes", "no")


@dataclass(frozen=True)
class Check:
    kind: str
    """`fact`, `claim`, `search`, `answer`, `reply` (a long answer as a whole) or `passage`."""
    subject: str
    prompt: str
    signals: Mapping[str, float]
    quote: Quote | None = None
    """The sentence that bears most on it."""
    fault: str | None = None
    """Why it fails, where code can tell."""
    weakest_link: str | None = None
    """Of the facts that an answer is drawn from, the one that the reader is least sure of."""
    by_agent: bool = False
    """It is the action of a policy that reads and reasons in its own way, and not the planner's."""

    @property
    def weighed_as(self) -> str:
        """The same signals mean different things in different hands.

        The model sees no passage for an answer drawn from facts, so its reply counts for less there. The reader
        always agrees with the planner, whose answers it wrote, but to another agent it is a second opinion.
        """
        return "conclusion" if self.weakest_link else f"agent_{self.kind}" if self.by_agent else self.kind


def grounding_checks(trajectory: Trajectory, reader: Reader) -> Task[list[Check]]:
    """One for each fact and each claim of the last step."""
    facts = [fact for fact in facts_of(trajectory.steps[-1:]) if fact.value]
    found = yield from gather(_fact_check(fact, trajectory, reader) for fact in facts)
    candidates, known = quotes(trajectory.before.passages), known_terms(trajectory.before)
    return [*found, *(_claim_check(claim, trajectory, candidates, known) for claim in claims_of(trajectory))]


def action_checks(trajectory: Trajectory, reader: Reader) -> Task[list[Check]]:
    """Those for the last step's search or answer, if it has either."""
    step = trajectory.steps[-1]
    if isinstance(step, PlannedSearch):  # a search is told by what it finds
        return []
    if step.search is not None:
        return [(yield from _search_check(step.search, trajectory, reader))]
    if step.answer is None:
        return []
    whole = [_reply_check(step.answer, trajectory)] if is_long(step) else []
    short = bare_lead(step.answer) if whole else step.answer
    return [*whole, (yield from _answer_check(short, trajectory, reader))] if short else whole


def passage_checks(question: str, passages: Sequence[Passage], reader: Reader) -> Task[list[Check]]:
    """Whether each passage helps. A bridge is told by its link: one of the best passages names it, or it names one."""
    ranked = yield from reader.rank(question, passages, limit=len(passages))
    order = list(ranked)
    checks = []
    for passage in passages:
        best = [other for other in order[:2] if other != passage]
        unmet = terms(question) - terms(" ".join(other.whole for other in best[:1]))
        signals = {
            "relevance": ranked[passage] / 5,
            "behind": (ranked[order[0]] - ranked[passage]) / 5,
            "place": 1 / (1 + order.index(passage)),
            "named": contains_phrase(question, subject(passage.title)),
            "linked": any(contains_phrase(other.text, subject(passage.title)) for other in best),
            "links": any(contains_phrase(passage.text, subject(other.title)) for other in best),
            "overlap": coverage(question, passage.whole),
            "adds": len(unmet & terms(passage.whole)) / max(1, len(terms(question))),
        }
        text = titled(passage, question, _QUOTE_CHARACTERS)
        prompt = f'{text} Does this text help to answer "{_clip(question)}"? yes or no'
        checks.append(Check("passage", passage.id, prompt, signals))
    return checks


def _fact_check(fact: Fact, trajectory: Trajectory, reader: Reader) -> Task[Check]:
    before, value = trajectory.before, fact.value or ""
    searched = next((step.passages for step in reversed(before.steps) if step.search == fact.question), before.passages)
    ranked = yield from reader.rank(fact.question, searched)
    passage = passage_containing(value, list(ranked)) if value.lower() not in _YES_NO else None
    passage = passage or next(iter(ranked), None)
    if passage is None:
        return Check("fact", str(fact), "", {}, fault="no passage was retrieved for it")
    reading = yield from reader.read(fact.question, [passage])
    chosen = nearest(str(fact), quotes([passage]), 2, value)
    signals = {
        **_agreement(reading, value),
        "relevance": ranked[passage] / 5,
        "behind": (max(ranked.values()) - ranked[passage]) / 5,
        "named": (named := contains_phrase(fact.question, subject(passage.title))),
        "stray": 0.0 if named else _titled_by_subject(before.passages),
        "names": coverage(" ".join(names(fact.question)), passage.whole),
        "overlap": coverage(fact.question, passage.whole),
        "near": coverage(fact.question, f"{passage.title} {chosen[0].text}"),
        "echo": terms(value) <= terms(fact.question),
        "yes_no": value.lower() in _YES_NO,
        "quoted": contains_phrase(passage.whole, value),
    }
    fault = invented(f"is {value}", known_terms(before)) if value.lower() not in _YES_NO else None
    fault = fault or disputed(fact.question, value, chosen[0], quotes(before.passages))
    return Check("fact", str(fact), _is_answer(_context(chosen), value, fact.question), signals, chosen[0], fault)


def _claim_check(claim: str, trajectory: Trajectory, candidates: Sequence[Quote], known: frozenset[str]) -> Check:
    chosen = nearest(claim, candidates, 3)
    context = _context(chosen)
    restates = coverage(claim, trajectory.question)
    if restates >= 0.7 or not chosen:
        context = f"{context} Asked: {_clip(trajectory.question)}"
    pairs, theirs = (set(pairwise(found)) for found in (stems(claim), stems(context)))
    signals = {
        "overlap": len(terms(claim) & known) / max(1, len(terms(claim))),
        "unknown": min(len(terms(claim) - known), 10) / 5,
        "run": min(unknown_run(claim, known), 6) / 3,
        "near": coverage(claim, context),
        "nearest": coverage(claim, _context(chosen[:1])),
        "phrases": len(pairs & theirs) / max(1, len(pairs)),
        "names": coverage(" ".join(names(claim)), context),
        "invented": bool(unknown_names(claim, known)),
        "restates": restates,
        "verbatim": any(contains_phrase(quote.text, claim) for quote in chosen),
    }
    numbers = " ".join(name for name in names(claim) if name[0].isdigit())
    fault = disputed(claim, numbers, chosen[0], candidates) if chosen else None
    prompt = f'{context} Based on this text, is it true that "{transliterate(claim)}"? yes or no'
    return Check("claim", claim, prompt, signals, chosen[0] if chosen else None, fault)


def _search_check(query: str, trajectory: Trajectory, reader: Reader) -> Task[Check]:
    step, before = trajectory.steps[-1], trajectory.before
    ranked = yield from reader.rank(query, step.passages)
    earlier = [item.search for item in before.steps if item.search and item.search != trajectory.question]
    signals = {
        "relevance": max(ranked.values(), default=-10.0) / 5,
        "found": max((coverage(query, passage.whole) for passage in step.passages), default=0.0),
        "fresh": bool(ranked) and next(iter(ranked)).whole not in {passage.whole for passage in before.passages},
        "known": len(terms(query) & known_terms(before)) / max(1, len(terms(query))),
        "invented": bool(unknown_names(f"for {query}", known_terms(before))),
        "on_question": coverage(query, trajectory.question),
        "repeat": max((min(coverage(query, other), coverage(other, query)) for other in earlier), default=0.0),
        "earlier": min(len(earlier), 4) / 2,
        "gap": admits_gap(step),
    }
    done = (
        _fact_lines(facts_of(trajectory.steps))
        or transliterate("; ".join(earlier[-3:]))[-_QUOTE_CHARACTERS:]
        or "nothing"
    )
    prompt = f'Question: {_asked(trajectory)} So far: {done} Is "{_clip(query)}" a useful next search? yes or no'
    return Check("search", query, prompt, signals, by_agent=by_agent(trajectory))


def _answer_check(answer: str, trajectory: Trajectory, reader: Reader) -> Task[Check]:
    question, before, facts = trajectory.question, trajectory.before, facts_of(trajectory.steps)
    if trajectory.history:  # a follow-up means what its last search spelled out
        question = next((step.search for step in reversed(before.steps) if step.search), question)
    closed = answer.lower() in _YES_NO
    if answer in end_values(facts) or (len(facts) > 1 and (closed or contains_phrase(question, answer))):
        return (yield from _conclusion_check(answer, question, trajectory, reader))

    used = yield from reader.best_passages(trajectory)
    reading = yield from reader.read(question, used)
    candidates = quotes(used if passage_containing(answer, used) else before.passages)
    chosen = nearest(f"{question} {answer}", candidates, 3, "" if closed else answer)
    read_from = " ".join(passage.whole for passage in (*used, *(quote.passage for quote in chosen[:1])))
    signals = {
        **_agreement(reading, answer),
        **_form(answer, question, before),
        "in_prose": not facts and any(step.thought for step in trajectory.steps),  # as other agents reason
        "gap": admits_gap(trajectory.steps[-1]),
        "overlap": coverage(question, read_from),
        "names": coverage(" ".join(names(question)), read_from),
        "near": coverage(question, _context(chosen)),
        "quoted": closed or passage_containing(answer, before.passages) is not None,
    }
    fault = None
    if chosen and not closed:
        fault = None if answer.isdigit() else invented(f"is {answer}", known_terms(before))  # a count is new
        fault = fault or disputed(question, answer, chosen[0], quotes(before.passages))
    prompt = _is_answer(_context(chosen), answer, question)
    return Check("answer", answer, prompt, signals, next(iter(chosen), None), fault, by_agent=by_agent(trajectory))


def _conclusion_check(answer: str, question: str, trajectory: Trajectory, reader: Reader) -> Task[Check]:
    """An answer drawn from a chain of facts is as sound as their weakest, if they cover the question."""
    facts = facts_of(trajectory.steps)
    checks = yield from gather(_fact_check(fact, trajectory, reader) for fact in facts)
    compared = comparison(question, facts, answer)

    def each(name: str) -> list[float]:
        return [check.signals.get(name, 0.0) for check in checks]

    signals = {
        **_form(answer, question, trajectory.before),
        **{f"weakest_{name}": min(each(name)) for name in ("sure", "relevance", "named", "names", "near")},
        **{f"last_{name}": each(name)[-1] for name in ("sure", "relevance")},
        **{f"most_{name}": max(each(name)) for name in ("behind", "stray")},
        "planned": coverage(question, " ".join(map(str, facts))),
        "compared": compared,
    }
    fault = "the two values found compare the other way" if compared < 0 else None
    if signals["bridge"]:
        fault = "it is only a link, since a search asked further about it and was not answered"
    weakest = min(checks, key=lambda check: check.signals.get("sure", 0.0))
    prompt = _is_answer(_fact_lines(facts), answer, question)
    return Check("answer", answer, prompt, signals, fault=fault, weakest_link=weakest.subject)


def by_agent(trajectory: Trajectory) -> bool:
    """The planner starts from a search for the question itself, and its only thoughts are facts."""
    steps = trajectory.steps
    return not facts_of(steps) and (any(step.thought for step in steps) or steps[0].search != trajectory.question)


def _form(answer: str, question: str, before: Trajectory) -> dict[str, float]:
    return {
        "echo": contains_phrase(question, answer) and " or " not in question,
        "yes_no": answer.lower() in _YES_NO,
        "bridge": any(contains_phrase(step.search or "", answer) for step in before.steps)
        and not contains_phrase(question, answer),
        "searches": min(sum(step.search is not None for step in before.steps), 5) / 2,
    }


def _reply_check(answer: str, trajectory: Trajectory) -> Check:
    gist = transliterate(excerpt(answer, trajectory.question, _QUOTE_CHARACTERS))
    prompt = f'{gist} Does this text answer "{_asked(trajectory)}"? yes or no'
    return Check("reply", answer, prompt, {"overlap": coverage(trajectory.question, answer)})


def _titled_by_subject(passages: Sequence[Passage]) -> float:
    """The share that open with their title. In an encyclopedia a title tells whom a passage is about; in notes, not."""
    opening = (coverage(subject(item.title), item.text[: len(item.title) + 60]) for item in passages if item.title)
    return sum(share == 1 for share in opening) / len(passages)


def _agreement(reading: Reading, value: str) -> dict[str, float]:
    agrees = reading.value is not None and (reading.value == value or same_entity(reading.value, value))
    return {
        "agrees": agrees,
        "sure": reading.probability * agrees,
        "sure_otherwise": reading.probability * (not agrees),
    }


def _context(chosen: Sequence[Quote]) -> str:
    """The sentences in the order of their passages, each passage's title once."""
    parts = []
    for passage in dict.fromkeys(quote.passage for quote in chosen):
        parts += [f"{passage.title[:80]}:"] if passage.title else []
        own = sorted((quote for quote in chosen if quote.passage == passage), key=lambda quote: quote.number)
        parts += [quote.text for quote in own]
    return transliterate(" ".join(parts))


def _fact_lines(facts: Sequence[Fact]) -> str:
    return " ".join(f"{_clip(fact.question)} {transliterate(fact.value or 'nothing found')}." for fact in facts[-5:])


def _is_answer(context: str, value: str, question: str) -> str:
    return f'{context} Based on this text, is "{_clip(value)}" the answer to "{_clip(question)}"? yes or no'


def _asked(trajectory: Trajectory) -> str:
    return _clip(" ".join([*(text[:100] for _, text in trajectory.history[-2:]), trajectory.question]))


def _clip(text: str) -> str:
    return transliterate(text[-_QUESTION_CHARACTERS:])
