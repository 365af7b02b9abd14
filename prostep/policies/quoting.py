"""The CPU policy for full answers. Its models cannot write prose, so it quotes the source's own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from prostep.evidence.claims import YES_NO
from prostep.evidence.extracts import extracts
from prostep.evidence.facts import Fact, facts_of
from prostep.evidence.follow_ups import as_asked, needs_context, search_in_context, standalone
from prostep.evidence.question_forms import form_of, needs_facts
from prostep.evidence.quotations import lead_of, sentences_behind, stance_of, with_lead
from prostep.evidence.reader import Reader, likeliest
from prostep.policies.base import BasePolicy
from prostep.policies.planner import PlannerPolicy, refusal
from prostep.runtime.tasks import Task
from prostep.schema.steps import Passage, Step, Trajectory
from prostep.search.requests import Propose
from prostep.text.words import coverage

_PASSAGES = 2
_EXTRACTS = 8
"""How many extracts of the best passages the reranker chooses among."""
_OPENING = 200
"""Characters. Of extracts that match alike, one that matches this early is best, since an answer follows its topic."""


class QuotingPolicy(BasePolicy):
    """Leaves a question that asks for a value to the planner, and answers any other with an extract of a passage.

    It offers only the best extract of each search. Trying the runners-up would give an uncovered question as many
    more chances to pass.
    """

    greets = quotes = True

    def __init__(self, planner: PlannerPolicy) -> None:
        self._planner, self._reader = planner, planner.reader
        self.name = planner.name

    def propose(self, request: Propose) -> Task[Step | None]:
        trajectory, tried = request.trajectory, request.tried
        if not is_quoted(trajectory):
            return (yield from self._planned(request))
        is_first, query = len(trajectory.steps) == 1, search_in_context(trajectory)
        if request.must_answer:  # the budget may have room for only one more call
            found = yield from _best_of(likeliest(trajectory), as_asked(standalone(trajectory)), self._reader)
            return Step(answer=found.text) if found else None
        if not (is_first and needs_context(trajectory)) and (step := (yield from self._quoted(trajectory, tried))):
            return step
        if is_first and query != trajectory.question and all(step.search != query for step in tried):
            return Step(search=query)
        return (yield from self._first_hop(request)) if is_first else None

    def reconsider(self, trajectory: Trajectory) -> Task[Step | None]:
        """Decline in place of a refuted extract, or of a value in doubt where the question asked for more.

        Where it asked for a value, one in doubt is often a stray word of the right passage, so that is quoted.
        """
        alone, last = standalone(trajectory), trajectory.steps[-1]
        if is_quoted(trajectory):
            return refusal(alone.question) if last.refuted else None
        named = yield from self._planner.reconsider(trajectory)
        if not needs_facts(alone.question) and any(step.label == "bad" for step in trajectory.steps):
            return refusal(alone.question)
        is_one_hop = form_of(alone.question) == "value" and not facts_of(trajectory.before.steps)
        if named or last.label != "bad" or last.refuted or not is_one_hop:
            return named
        best = yield from best_extract(alone.before, self._reader)
        return Step(str(Fact(alone.question, None)), answer=best.text) if best else None

    def _quoted(self, trajectory: Trajectory, tried: Sequence[Step]) -> Task[Step | None]:
        """The best extract, after the reader's yes or no if one is asked for; or alone, if only that failed."""
        trajectory, answers = standalone(trajectory), [step for step in tried if step.answer]
        if (best := (yield from best_extract(trajectory, self._reader))) is None:
            return None
        if answers:
            verdict = answers[-1].verdict
            may_answer = verdict is not None and verdict.axes.get("logic", 1.0) >= 0.5
            return Step(answer=best.text) if may_answer and answers[-1].answer != best.text else None
        if form_of(trajectory.question) == "closed" and not stance_of(best.text):
            reading = yield from self._reader.read(as_asked(trajectory), [best])
            if reading.value and reading.value.lower() in YES_NO:
                return Step(answer=with_lead(reading.value, [best.text]))
        return Step(answer=best.text)

    def _first_hop(self, request: Propose) -> Task[Step | None]:
        """No one passage answers "How did the founder of the mill die?", so the planner may look for the founder."""
        trajectory = standalone(request.trajectory)
        if needs_context(trajectory) or any(step.answer and not step.refuted for step in request.tried):
            return None
        step = yield from self._planner.propose(Propose(request.trajectory))
        is_hop = step and step.search and not step.thought and needs_facts(step.search)
        return step if is_hop else None

    def _planned(self, request: Propose) -> Task[Step | None]:
        """The planner's step. A bare yes or no is followed by the sentences that settle it."""
        tried = tuple(replace(step, answer=lead_of(step.answer or "") or step.answer) for step in request.tried)
        step = yield from self._planner.propose(replace(request, tried=tried))
        if not step or not step.answer or step.answer.lower() not in YES_NO or request.must_answer:
            return step
        trajectory = standalone(request.trajectory).then(step)
        if form_of(trajectory.question) == "value":  # a setting's default may be "no"
            return step
        quotes = yield from sentences_behind(trajectory, self._reader)
        return replace(step, answer=with_lead(step.answer, [quote.text for quote in quotes]))


def is_quoted(trajectory: Trajectory) -> bool:
    """Return whether a path that has begun asks for more than a value, and the planner has not taken it over."""
    own = (None, trajectory.question, search_in_context(trajectory))
    searched = bool(trajectory.steps) and all(step.search in own and not step.thought for step in trajectory.steps)
    return searched and not needs_facts(standalone(trajectory).question)


def best_extract(trajectory: Trajectory, reader: Reader) -> Task[Passage | None]:
    """Return the extract that the reranker puts first, of the best passages that a path's searches found."""
    passages = yield from ranked_passages(trajectory, reader)
    return (yield from _best_of(passages[:_PASSAGES], as_asked(standalone(trajectory)), reader))


def ranked_passages(trajectory: Trajectory, reader: Reader) -> Task[list[Passage]]:
    """Return what a path's searches found, best first for its question."""
    by_rank = zip_longest(*(step.passages for step in reversed(trajectory.steps)))
    found = list(dict.fromkeys(item for row in by_rank for item in row if item))
    return list((yield from reader.rank(as_asked(standalone(trajectory)), found)))


def _best_of(passages: Sequence[Passage], question: str, reader: Reader) -> Task[Passage | None]:
    return next(iter((yield from ranked_extracts(passages, question, reader))), None)


def ranked_extracts(passages: Sequence[Passage], question: str, reader: Reader) -> Task[list[Passage]]:
    """Return the extracts of some passages that share most words with a question, best first."""
    parts = [replace(passage, text=text) for passage in passages for text in extracts(passage)]
    parts.sort(key=lambda part: (-coverage(question, part.whole), -coverage(question, part.text[:_OPENING])))
    return list((yield from reader.rank(question, parts, _EXTRACTS)))
