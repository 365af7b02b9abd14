"""The CPU policy for full answers. Its models cannot write prose, so it quotes the source's own."""

from dataclasses import replace

from prostep.evidence.claims import YES_NO
from prostep.evidence.extracts import extracts
from prostep.evidence.facts import facts_of
from prostep.evidence.follow_ups import as_asked, leans_on_history, search_in_context, standalone
from prostep.evidence.question_forms import form_of
from prostep.evidence.quotes import QuoteIndex
from prostep.policies.base import BasePolicy
from prostep.policies.planner import PlannerPolicy, refusal
from prostep.runtime.tasks import Task
from prostep.schema.steps import Passage, Step, Trajectory
from prostep.search.nodes import same_step
from prostep.search.requests import Propose
from prostep.text.words import coverage

_PASSAGES = 2
_EXTRACTS = 8
"""How many extracts of the best passages the reranker chooses among."""


class QuotingPolicy(BasePolicy):
    """Leaves a question that asks for a value to the planner, and answers any other with an extract of a passage."""

    greets = quotes = True

    def __init__(self, planner: PlannerPolicy) -> None:
        self._planner, self._reader = planner, planner.reader
        self.name = planner.name

    def propose(self, request: Propose) -> Task[Step | None]:
        trajectory = request.trajectory
        if not _is_quoted(trajectory):
            step = yield from self._planner.propose(request)
            return (yield from self._with_sentences(step, standalone(trajectory))) if step else None
        search = None if request.must_answer else _unsearched(trajectory, request.tried)
        if search and leans_on_history(trajectory):
            return search
        for step in (yield from self._answers(standalone(trajectory))):
            if not any(same_step(tried, step) for tried in request.tried):
                return step
        return search or (yield from self._first_hop(request))

    def reconsider(self, trajectory: Trajectory) -> Task[Step | None]:
        if not _is_quoted(trajectory):
            return (yield from self._planner.reconsider(trajectory))
        return refusal(standalone(trajectory).question) if trajectory.steps[-1].refuted else None

    def _answers(self, trajectory: Trajectory) -> Task[list[Step]]:
        """The best extract; for a closed question, first with the yes or no that the reader takes from it."""
        question = as_asked(trajectory)
        if (best := (yield from self._best_extract(question, trajectory))) is None:
            return []
        if form_of(trajectory.question) == "closed":
            reading = yield from self._reader.read(question, [best])
            if reading.value and reading.value.lower() in YES_NO:
                return [Step(answer=_after(reading.value, best.text)), Step(answer=best.text)]
        return [Step(answer=best.text)]

    def _best_extract(self, question: str, trajectory: Trajectory) -> Task[Passage | None]:
        ranked = yield from self._reader.rank(question, trajectory.steps[-1].passages or trajectory.passages)
        parts = [replace(passage, text=text) for passage in list(ranked)[:_PASSAGES] for text in extracts(passage.text)]
        parts.sort(key=lambda part: -coverage(question, part.whole))
        return next(iter((yield from self._reader.rank(question, parts, _EXTRACTS))), None)

    def _first_hop(self, request: Propose) -> Task[Step | None]:
        """No one passage answers "How did the founder of the mill die?", so the planner may look for the founder."""
        if len(request.trajectory.steps) > 1 or request.must_answer or leans_on_history(request.trajectory):
            return None
        step = yield from self._planner.propose(Propose(request.trajectory))
        return step if step and step.search and form_of(step.search) == "value" else None

    def _with_sentences(self, step: Step, trajectory: Trajectory) -> Task[Step]:
        """A bare yes or no is followed by the sentence behind each fact that settles it."""
        if (step.answer or "").lower() not in YES_NO or step.kind != "whole":
            return step
        index = QuoteIndex((yield from self._reader.best_passages(trajectory.then(step))))
        facts = [(fact.question, fact.value or "") for fact in facts_of((*trajectory.steps, step))]
        quotes = [
            quote.text
            for question, value in facts or [(trajectory.question, "")]
            for quote in index.nearest(f"{question} {value}", 1, value)
        ]
        return replace(step, answer=_after(step.answer or "", " ".join(dict.fromkeys(quotes))))


def _is_quoted(trajectory: Trajectory) -> bool:
    """Whether the question asks for more than a value, and the planner has not taken this path over."""
    own = (None, trajectory.question, search_in_context(trajectory))
    searched = bool(trajectory.steps) and all(step.search in own and not step.thought for step in trajectory.steps)
    return searched and form_of(standalone(trajectory).question) != "value"


def _unsearched(trajectory: Trajectory, tried: tuple[Step, ...]) -> Step | None:
    """The search for the question in the light of the conversation, unless it has been made."""
    query = search_in_context(trajectory)
    return None if any(step.search == query for step in (*trajectory.steps, *tried)) else Step(search=query)


def _after(verdict: str, extract: str) -> str:
    """A list, a table or a block of code must start on a line of its own."""
    gap = " " if extract[:1].isalpha() else "\n\n"
    return f"{verdict.capitalize()}.{gap}{extract}".strip()
