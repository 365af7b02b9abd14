"""Split a step into checks. Training and serving both build them here."""

from collections.abc import Sequence
from dataclasses import replace

from prostep.evidence.claims import bare_lead, bare_sentence, claims_of, is_prose, known_terms
from prostep.evidence.facts import Fact, chain_end, end_values, facts_of, last_facts
from prostep.evidence.quotes import Quote, in_context, nearest, quotes, supporting
from prostep.evidence.reader import Reader, passage_containing, titled
from prostep.runtime.tasks import Task, gather
from prostep.schema.steps import Passage, PlannedSearch, Trajectory
from prostep.text.quantities import compare, is_date
from prostep.text.sentences import excerpt, sentences
from prostep.text.words import contains_phrase, normalize
from prostep.verifiers.checks import signals, vetoes
from prostep.verifiers.checks.check import Check, Veto

# Characters of context. Time grows with them, and a small model gains little from more.
_FACT_CONTEXT = 380
_ANSWER_CONTEXT = 620
_CLAIM_CONTEXT = 700
_GIST = 300
_YES_NO = ("yes", "no")


def grounding_checks(trajectory: Trajectory, reader: Reader) -> Task[list[Check]]:
    """Return one check for each fact and each claim of the last step."""
    facts = [fact for fact in last_facts(trajectory.steps) if fact.value]
    found = yield from gather(_fact_check(fact, trajectory, reader) for fact in facts)
    if not (claims := claims_of(trajectory)):
        return found
    candidates, known = quotes(trajectory.before.passages), known_terms(trajectory.before)
    return [*found, *(_claim_check(claim, trajectory.question, candidates, known) for claim in claims)]


def action_checks(trajectory: Trajectory, reader: Reader) -> Task[list[Check]]:
    """Return the checks of the last step's search or answer. A refusal or small talk has none."""
    step = trajectory.steps[-1]
    if isinstance(step, PlannedSearch) or step.declines or step.kind == "small_talk":  # a search is told by its finds
        return []
    if step.search is not None:
        return [(yield from _search_check(step.search, trajectory, reader))]
    if step.answer is None or step.kind == "correction":  # it answers no question, so its claims are all there is
        return []
    question = _asked(trajectory)
    if not is_prose(step):
        return (yield from _value_checks(step.answer, question, trajectory, reader))
    gist = excerpt(step.answer, question, _GIST)
    reply = Check("reply", step.answer, "", gist, question, signals.of_cover(question, step.answer))
    if len(sentences(step.answer)) == 1 and step.kind == "whole":
        check = yield from answer_check(bare_sentence(step.answer), question, trajectory, reader)
        return [replace(check, subject=step.answer) if check.kind == "fact" else reply]
    lead = bare_lead(step.answer) if step.kind == "whole" else None
    return [reply, *((yield from _value_checks(lead, question, trajectory, reader)) if lead else [])]


def passage_checks(question: str, passages: Sequence[Passage], reader: Reader) -> Task[list[Check]]:
    """Return, for each passage, the check of whether it helps to answer a question."""
    ranked = yield from reader.rank(question, passages, limit=len(passages))
    return [
        Check(
            "passage", item.id, titled(item, question, _GIST), "", question, signals.of_passage(question, item, ranked)
        )
        for item in passages
    ]


def answer_check(answer: str, question: str, trajectory: Trajectory, reader: Reader) -> Task[Check]:
    """Return the check of an answer against the passages. If one of them holds all the evidence, it is a fact's."""
    before, closed = trajectory.before, answer.lower() in _YES_NO
    used = yield from reader.best_passages(before)
    candidates = quotes(used if closed or passage_containing(answer, used) else before.passages)
    about = f"{question} {answer}"
    chosen = nearest(about, candidates, 4, "" if closed else answer)
    evidence = supporting(about, chosen)
    sources = list(dict.fromkeys(quote.passage for quote in evidence))
    if len(sources) < 2:
        ranked = yield from reader.rank(question, list(dict.fromkeys([*sources, *used])))
        source = next(iter([*sources, *ranked]), None)
        return (yield from _passage_fact_check(answer, answer, question, source, ranked, before, reader))
    reading = yield from reader.read(question, used)
    found = signals.of_value(question, answer, [*used, *sources], reading)
    veto = None if closed else vetoes.of_value(question, answer, chosen[0], before)
    return Check(
        "answer", answer, in_context(chosen, candidates, _ANSWER_CONTEXT), answer, question, found, evidence, veto
    )


def _value_checks(answer: str, question: str, trajectory: Trajectory, reader: Reader) -> Task[list[Check]]:
    """An answer that is drawn from facts is checked against them, since each was checked against its passage."""
    facts = facts_of(trajectory.steps)
    if facts and facts[-1].value == answer and normalize(facts[-1].question) == normalize(question):
        return [] if last_facts(trajectory.steps) else [(yield from _fact_check(facts[-1], trajectory, reader))]
    chooses = len(facts) > 1 and (answer.lower() in _YES_NO or contains_phrase(question, answer))
    if answer in end_values(facts) or chooses:
        lines = _fact_lines(facts) + _order(answer, facts)
        found = signals.of_cover(question, lines)
        return [
            Check("conclusion", answer, lines, answer, question, found, veto=vetoes.comparison(question, facts, answer))
        ]
    return [(yield from answer_check(answer, question, trajectory, reader))]


def _fact_check(fact: Fact, trajectory: Trajectory, reader: Reader) -> Task[Check]:
    before, value = trajectory.before, fact.value or ""
    searched = next((step.passages for step in reversed(before.steps) if step.search == fact.question), before.passages)
    ranked = yield from reader.rank(fact.question, searched)
    holder = None if value.lower() in _YES_NO else passage_containing(value, list(ranked))
    source = holder or next(iter(ranked), None)
    return (yield from _passage_fact_check(str(fact), value, fact.question, source, ranked, before, reader))


def _passage_fact_check(
    subject: str,
    value: str,
    question: str,
    passage: Passage | None,
    ranked: dict[Passage, float],
    before: Trajectory,
    reader: Reader,
) -> Task[Check]:
    candidates, about = quotes([passage] if passage else []), f"{question} {value}"
    if passage is None or not (chosen := nearest(about, candidates, 2, value)):
        return Check("fact", subject, veto=Veto("no passage was retrieved for it"))
    reading = yield from reader.read(question, [passage])
    found = signals.of_value(question, value, [passage], reading) | signals.of_rank(passage, ranked)
    veto = None if value.lower() in _YES_NO else vetoes.of_value(question, value, chosen[0], before)
    context = in_context(chosen, candidates, _FACT_CONTEXT)
    return Check("fact", subject, context, value, question, found, supporting(about, chosen), veto)


def _claim_check(claim: str, question: str, candidates: Sequence[Quote], known: frozenset[str]) -> Check:
    chosen = nearest(claim, candidates, 4)
    context = in_context(chosen, candidates, _CLAIM_CONTEXT)
    if not chosen:
        context = f"Asked: {question[-_GIST:]}"
    veto = vetoes.of_claim(claim, chosen[0], candidates) if chosen else None
    return Check(
        "claim", claim, context, claim, question, signals.of_claim(claim, known), supporting(claim, chosen), veto
    )


def _search_check(query: str, trajectory: Trajectory, reader: Reader) -> Task[Check]:
    ranked = yield from reader.rank(query, trajectory.steps[-1].passages)
    earlier = [step.search for step in trajectory.before.steps if step.search and step.search != trajectory.question]
    done = _fact_lines(facts_of(trajectory.steps)) or "; ".join(earlier[-3:])[-_GIST:] or "nothing"
    conversation = " ".join([*(text[:100] for _, text in trajectory.history[-2:]), trajectory.question])
    return Check("search", query, done, query, conversation, signals.of_search(trajectory, ranked))


def _asked(trajectory: Trajectory) -> str:
    """A follow-up that could not be rewritten means what its last search spelled out."""
    searches = [step.search for step in trajectory.steps if step.search] if trajectory.history else []
    return searches[-1] if searches else trajectory.question


def _fact_lines(facts: Sequence[Fact]) -> str:
    return " ".join(f"{fact.question[-_GIST:]} {fact.value or 'nothing found'}." for fact in facts[-5:])


def _order(answer: str, facts: Sequence[Fact]) -> str:
    """A small model cannot compare dates or amounts, so code tells it their order. It decides what that means."""
    values, own = end_values(facts), chain_end(answer, facts)
    if len(values) != 2 or own not in values or not (order := compare(own, values[values[0] == own])):
        return ""
    words = ("earlier date", "later date") if is_date(own) else ("lower number", "higher number")
    return f" {answer} has the {words[order > 0]}."
