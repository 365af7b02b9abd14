"""Split a step into checks. Training and serving both build them here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from prostep.evidence.claims import YES_NO, bare_lead, bare_sentence, claims_of, is_prose, known_terms
from prostep.evidence.extracts import source_of
from prostep.evidence.facts import Fact, chain_end, end_values, facts_of, last_facts
from prostep.evidence.follow_ups import as_asked
from prostep.evidence.question_forms import asks_for_explanation, form_of
from prostep.evidence.quotations import extract_behind, extract_in, lead_of, sentences_behind, stance_of, with_lead
from prostep.evidence.quotes import SENTENCE_CHARACTERS, Quote, QuoteIndex, supporting
from prostep.evidence.reader import Reader, found_for, passage_containing, titled
from prostep.runtime.tasks import Task, gather
from prostep.schema.steps import Passage, PlannedSearch, Trajectory
from prostep.text.quantities import compare, is_date, is_ordinal
from prostep.text.sentences import excerpt, pieces, sentences
from prostep.text.words import contains_phrase, coverage, normalize, terms
from prostep.verifiers.checks import signals, vetoes
from prostep.verifiers.checks.check import Check, Veto

# Characters of context. Time grows with them, and a small model gains little from more.
_FACT_CONTEXT = 380
_ANSWER_CONTEXT = 620
_CLAIM_CONTEXT = 700
_GIST = 300
_BRIEF = 3
"""Sentences. An answer of no more has one that is the answer, unless the question asks for an explanation."""
# How the model is told that one of two values is the lower, and the higher.
_OF_DATES = ("has the earlier date, longer ago", "has the later date, more recent")
_OF_RANKS = ("is ahead, nearer to the first", "is behind, nearer to the last")
_OF_AMOUNTS = ("has the lower number, less", "has the higher number, more")


@dataclass
class StepChecks:
    """The checks of a trajectory's last step."""

    trajectory: Trajectory
    reader: Reader

    def grounding(self) -> Task[list[Check]]:
        """Return one check for each of its facts and claims. A quotation's sentences are left to `action`."""
        trajectory = self.trajectory
        facts = yield from gather(self._fact(fact) for fact in last_facts(trajectory.steps) if fact.value)
        if (yield from self._quoted_passages()):
            trajectory = trajectory.before.then(replace(trajectory.steps[-1], answer=None))
        return [*facts, *map(self._claim, claims_of(trajectory))]

    def action(self) -> Task[list[Check]]:
        """Return the checks of its search or answer. A search is told by what it finds, so a planned one has none."""
        step = self.trajectory.steps[-1]
        if step.search is not None:
            return [] if isinstance(step, PlannedSearch) else [(yield from self._search(step.search))]
        if step.answer is None or step.declines or step.kind == "small_talk":
            return []
        if quoted := (yield from self._quoted_passages()):
            return (yield from self._quotation(step.answer, quoted))
        if not is_prose(step):
            return (yield from self._value(step.answer))
        parts = list(map(bare_sentence, sentences(step.answer)))
        values = {part.strip(".!") for part in parts if part.lower().strip(".!") in YES_NO}
        explains = asks_for_explanation(self._asked)
        if len(parts) > 1 and step.kind != "correction" and not explains and (lead := bare_lead(step.answer)):
            values.add(lead)
        checks = [check for found in (yield from gather(map(self._value, sorted(values)))) for check in found]
        if step.kind == "correction":  # it answers no question, so its claims are all that there is to it
            return checks
        gist = excerpt(step.answer, self._asked, _GIST)
        reply = Check("reply", step.answer, "", gist, self._asked, signals.of_cover(self._asked, step.answer))
        is_brief = len(parts) == 1 or (len(parts) <= _BRIEF and not explains)
        if step.kind == "whole" and is_brief and not checks:
            # Its claims may all be true of something else than was asked about, which only the passage can show.
            main = max(parts, key=lambda part: coverage(self._asked, part))
            if (check := (yield from self.answer(main))).kind == "fact":
                return [check]
        return [reply, *checks]

    def answer(self, answer: str) -> Task[Check]:
        """Return the check of an answer against the passages. If one of them holds all the evidence, it is a fact's."""
        question, closed = self._asked, answer.lower() in YES_NO
        used = yield from self.reader.best_passages(self.trajectory.before)
        index = QuoteIndex(used) if closed or passage_containing(answer, used) else self._index
        chosen = index.nearest(f"{question} {answer}", 4, "" if closed else answer)
        evidence = supporting(f"{question} {answer}", chosen)
        sources = list(dict.fromkeys(quote.passage for quote in evidence))
        if len(sources) < 2:
            ranked = yield from self.reader.rank(question, list(dict.fromkeys([*sources, *used])))
            return (yield from self._from_one_passage(answer, question, answer, [*sources, *ranked], ranked))
        reading = yield from self.reader.read(question, used)
        found = signals.of_value(question, answer, reading) | signals.of_path(self.trajectory)
        context = index.in_context(chosen, _ANSWER_CONTEXT, as_chain=True)
        veto = self._veto(question, answer, chosen[0])
        return Check("answer", answer, context, answer, question, found, evidence, veto)

    @cached_property
    def _index(self) -> QuoteIndex:
        return QuoteIndex(self.trajectory.before.passages)

    @cached_property
    def _known(self) -> frozenset[str]:
        return known_terms(self.trajectory.before)

    @cached_property
    def _asked(self) -> str:
        return as_asked(self.trajectory)

    @cached_property
    def _extract(self) -> tuple[Passage, Passage] | None:
        return extract_in(self.trajectory)

    def _quoted_passages(self) -> Task[list[Passage]]:
        """The passages that the answer quotes, if it is a quotation and nothing more."""
        step = self.trajectory.steps[-1]
        if self._extract:
            return [self._extract[1]]
        if step.kind != "whole" or not step.answer:
            return []
        if source := source_of(step.answer, self.trajectory.before.passages):
            behind = yield from extract_behind(self.trajectory, self.reader)
            if behind and behind.text == step.answer:
                return [source]
        if not (lead := lead_of(step.answer)):
            return []
        quotes = yield from sentences_behind(self.trajectory, self.reader)
        is_exact = step.answer == with_lead(lead, [quote.text for quote in quotes])
        return [quote.passage for quote in quotes] if is_exact else []

    def _quotation(self, answer: str, sources: Sequence[Passage]) -> Task[list[Check]]:
        """Its sentences are the sources' own, so a model is asked only whether it answers, and about a yes or no."""
        index, lead = QuoteIndex(sources), lead_of(answer)
        claims = dict.fromkeys(map(bare_sentence, list(pieces(answer, SENTENCE_CHARACTERS))[bool(lead) :]))
        verbatim = [
            Check("claim", claim, evidence=(quote,), veto=vetoes.of_claim(claim, quote, self._index), verbatim=True)
            for claim in filter(terms, claims)
            for quote in index.nearest(claim, 1, claim)
        ]
        if not self._extract:
            return [*(yield from self._value(lead)), *verbatim] if lead else verbatim
        (extract, source), asked = self._extract, self._asked
        ranked = yield from self.reader.rank(asked, [extract])
        is_closed = form_of(self.trajectory.question) == "closed"
        # A source's own yes or no may be to another question than was asked.
        stance = stance_of(answer) if is_closed or answer != extract.text else None
        if is_closed and not stance and len(claims) == 1:  # asked if "It cannot" answers, the model says what it says
            return [(yield from self._from_one_passage(answer, asked, answer, [extract], ranked)), *verbatim]
        found = signals.of_extract(asked, source, ranked[extract])
        context, veto = titled(extract, asked, _CLAIM_CONTEXT), vetoes.of_extract(self.trajectory.question)
        checks = [Check("extract", extract.text, context, "", asked, found, veto=veto)]
        if stance:
            checks.append(
                (yield from self._from_one_passage(str(Fact(asked, stance)), asked, stance, [extract], ranked))
            )
        return [*checks, *verbatim]

    def _value(self, answer: str) -> Task[list[Check]]:
        """An answer that is drawn from facts is checked against them, since each was checked against its passage."""
        facts, question = facts_of(self.trajectory.steps), self.trajectory.question
        if len(facts) == 1 and facts[0].value == answer and normalize(facts[0].question) == normalize(question):
            return [] if last_facts(self.trajectory.steps) else [(yield from self._fact(facts[0]))]
        chooses = len(facts) > 1 and (answer.lower() in YES_NO or contains_phrase(question, answer))
        if not chooses and answer not in end_values(facts):
            return [(yield from self.answer(answer))]
        lines, veto = _lines(facts) + _order(answer, facts), vetoes.of_conclusion(question, facts, answer)
        return [Check("conclusion", answer, lines, answer, question, veto=veto)]

    def _fact(self, fact: Fact) -> Task[Check]:
        value = fact.value or ""
        ranked = yield from self.reader.rank(fact.question, found_for(fact.question, self.trajectory.before))
        holder = None if value.lower() in YES_NO else passage_containing(value, list(ranked))
        passages = [holder] if holder else list(ranked)
        return (yield from self._from_one_passage(str(fact), fact.question, value, passages, ranked))

    def _from_one_passage(
        self, subject: str, question: str, value: str, passages: Sequence[Passage], ranked: Mapping[Passage, float]
    ) -> Task[Check]:
        """Does the first of the passages answer this very question, and is this its answer?"""
        index, about = QuoteIndex(passages[:1]), f"{question} {value}"
        if not (chosen := index.nearest(about, 2, value)):
            return Check("fact", subject, veto=Veto("no passage was retrieved for it"))
        reading = yield from self.reader.read(question, passages[:1])
        found = signals.of_value(question, value, reading) | signals.of_rank(passages[0], ranked)
        context, veto = index.in_context(chosen, _FACT_CONTEXT), self._veto(question, value, chosen[0])
        return Check("fact", subject, context, value, question, found, supporting(about, chosen), veto)

    def _veto(self, question: str, value: str, quote: Quote) -> Veto | None:
        if value.lower() in YES_NO:
            return vetoes.of_yes_or_no(question)
        return vetoes.of_value(question, value, quote, self._index, self._known)

    def _claim(self, claim: str) -> Check:
        chosen, question = self._index.nearest(claim, 4), self.trajectory.question
        context = self._index.in_context(chosen, _CLAIM_CONTEXT) or f"Asked: {question[-_GIST:]}"
        veto = vetoes.of_claim(claim, chosen[0], self._index) if chosen else None
        found = signals.of_claim(claim, self._known)
        return Check("claim", claim, context, claim, question, found, supporting(claim, chosen), veto)

    def _search(self, query: str) -> Task[Check]:
        trajectory = self.trajectory
        ranked = yield from self.reader.rank(query, trajectory.steps[-1].passages)
        earlier = [step.search for step in trajectory.before.steps if step.search not in (None, trajectory.question)]
        done = _lines(facts_of(trajectory.steps)) or "; ".join(filter(None, earlier[-3:]))[-_GIST:] or "nothing"
        conversation = " ".join([*(text[:100] for _, text in trajectory.history[-2:]), trajectory.question])
        return Check("search", query, done, query, conversation, signals.of_search(trajectory, ranked))


def passage_checks(question: str, passages: Sequence[Passage], reader: Reader) -> Task[list[Check]]:
    """Return, for each passage, the check of whether it helps to answer a question."""
    ranked = yield from reader.rank(question, passages, limit=len(passages))
    return [
        Check(
            "passage", item.id, titled(item, question, _GIST), "", question, signals.of_passage(question, item, ranked)
        )
        for item in passages
    ]


def _lines(facts: Sequence[Fact]) -> str:
    return " ".join(f"{fact.question[-_GIST:]} {fact.value or 'nothing found'}." for fact in facts[-5:])


def _order(answer: str, facts: Sequence[Fact]) -> str:
    """A small model cannot compare dates or amounts, so code tells it their order. It decides what that means."""
    values, own = end_values(facts), chain_end(answer, facts)
    if not own or len(values) != 2 or own not in values or not (order := compare(own, values[values[0] == own])):
        return ""
    words = _OF_DATES if is_date(own) else _OF_RANKS if all(map(is_ordinal, values)) else _OF_AMOUNTS
    return f" {answer} {words[order > 0]}."
