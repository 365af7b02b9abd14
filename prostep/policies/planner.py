"""The CPU policy. A reader notes what the last search found, and a planner, which sees only such facts, moves on."""

from dataclasses import replace
from random import Random
from typing import NamedTuple

from prostep.evidence.facts import Fact, facts_of, last_facts
from prostep.evidence.follow_ups import standalone
from prostep.evidence.quotations import extract_behind
from prostep.evidence.reader import Reader, likeliest
from prostep.models.local.workers import T5, Generate
from prostep.policies.base import BasePolicy
from prostep.policies.planner_moves import conclude, planner_input, read_move
from prostep.runtime.tasks import Task, call
from prostep.schema.steps import Passage, Step, Trajectory
from prostep.search.nodes import same_step
from prostep.search.requests import Propose
from prostep.text.small_talk import stock_reply
from prostep.text.words import normalize

_PLAN_TOKENS = 64


class Choice(NamedTuple):
    """One way to write a step: the rank of the passage to read, and of the plan to follow."""

    passage: int = 0
    plan: int = 0
    direct: bool = False
    """Whether to read the question's own answer from the best passage that its search found, with no plan."""


_ACROSS = None
"""In place of a choice: read the whole question from the best passages at once."""
_DIRECT = Choice(direct=True)
"""The planner may garble a question that one sentence of a manual answers. This is never offered after `_splits`."""
_AFTER_A_BAD_FACT = (Choice(), _DIRECT, Choice(passage=1), Choice(passage=2), Choice(plan=1))
_AFTER_A_BAD_PLAN = (Choice(), _DIRECT, Choice(plan=1), Choice(passage=1), Choice(passage=2))
"""Neither reads across. That skips the hop that failed, and its one check would outscore a chain's weakest."""
_SAMPLED = {Choice(): 0.5, Choice(passage=1): 0.2, Choice(plan=1): 0.1, _ACROSS: 0.2}
"""How often a sampled trajectory takes each."""


def refusal(question: str) -> Step:
    """Return the step that declines, and names the question or sub-question that found no answer."""
    return Step(answer=f'No passage was found that answers "{" ".join(question.split())}"', kind="refusal")


def _splits(step: Step) -> bool:
    """Whether a step shows that its question has hops: it goes on from a fact, or is an accepted first sub-question.

    Read whole from one passage, such a question mostly gets a first hop's value, such as the mother where the
    grandmother is asked for, and one check cannot tell.
    """
    return bool(step.search and (step.thought or step.label == "good"))


class PlannerPolicy(BasePolicy):
    """Answers the verifier's critique: after a bad fact it reads another passage, and after a bad plan it replans."""

    greets = True

    def __init__(self, planner: T5, reader: Reader, *, quotes: bool = False) -> None:
        self.planner, self.reader, self.quotes = planner, reader, quotes
        self.name = planner.name

    def propose(self, request: Propose) -> Task[Step | None]:
        trajectory = standalone(request.trajectory)
        if not trajectory.steps:
            return Step(answer=reply, kind="small_talk") if (reply := stock_reply(trajectory.question)) else None
        if request.must_answer:
            reading = yield from self.reader.read(trajectory.question, likeliest(trajectory))
            return Step(answer=reading.value) if reading.value else None
        if request.sample:
            random = Random(f"{request.sample} {len(trajectory.steps)} {trajectory.question}")
            return (yield from self._step(trajectory, *random.choices(list(_SAMPLED), list(_SAMPLED.values()))))
        verdict = request.tried[-1].verdict if request.tried else None
        bad_plan = verdict is not None and verdict.axes.get("logic", 1.0) < 0.5 <= verdict.axes.get("grounding", 1.0)
        first_hop_failed = verdict is not None and verdict.label == "bad" and not facts_of(trajectory.steps)
        is_split = bool(request.tried) and _splits(request.tried[0])
        for choice in _AFTER_A_BAD_PLAN if bad_plan else _AFTER_A_BAD_FACT:
            if choice.direct and (is_split or not first_hop_failed):
                continue
            step = yield from self._step(trajectory, choice)
            if step and is_split and step.thought and not request.tried[0].thought:
                continue  # the runner-up to the first sub-question is the question itself
            if step and not any(same_step(tried, step) for tried in request.tried):
                return step
        return None

    def reconsider(self, trajectory: Trajectory) -> Task[Step | None]:
        """Decline, naming the first sub-question whose best reading the passages did not bear out."""
        yield from ()
        for count, step in enumerate(trajectory.steps, 1):
            if step.verdict and step.refuted and step.verdict.axes.get("grounding", 1.0) < 0.5:
                facts = last_facts(trajectory.steps[:count])
                return refusal(facts[-1].question if facts else standalone(trajectory).question)
        return None

    def _step(self, trajectory: Trajectory, choice: Choice | None) -> Task[Step | None]:
        if choice is None:
            return (yield from self._read_across(trajectory, ""))
        if choice.direct:
            return (yield from self._read_directly(trajectory))
        if len(trajectory.steps) == 1:  # the only search so far was for the question itself
            plan = yield from self._plan(trajectory, [], choice.plan)
            return (yield from self._take(trajectory, [], plan, choice.passage))
        return (yield from self._go_on(trajectory, choice))

    def _read_directly(self, trajectory: Trajectory) -> Task[Step | None]:
        opening = replace(trajectory.steps[0], search=trajectory.question)  # a follow-up was searched for as typed
        facts = yield from self._facts(replace(trajectory, steps=(opening,)), 0)
        return Step(str(facts[0]), answer=facts[0].value) if facts and facts[0].value else None

    def _go_on(self, trajectory: Trajectory, choice: Choice) -> Task[Step | None]:
        if (facts := (yield from self._facts(trajectory, choice.passage))) is None:
            return None
        return (yield from self._take(trajectory, facts, (yield from self._plan(trajectory, facts, choice.plan))))

    def _facts(self, trajectory: Trajectory, rank: int) -> Task[list[Fact] | None]:
        """Those so far, and the one in the last search's passage of this rank; None if it has no such passage."""
        query, passages = trajectory.steps[-1].search or "", trajectory.steps[-1].passages
        ranked = list((yield from self.reader.rank(query, passages)))
        if rank and rank >= len(ranked):
            return None
        return [*facts_of(trajectory.steps), Fact(query, (yield from self._read(query, ranked[rank : rank + 1])))]

    def _read(self, query: str, chosen: list[Passage]) -> Task[str | None]:
        return (yield from self.reader.read(query, chosen)).value

    def _plan(self, trajectory: Trajectory, facts: list[Fact], rank: int = 0) -> Task[str]:
        """What the planner writes; nothing if it was cut off."""
        text = planner_input(trajectory.question, facts, trajectory.history)
        reply = yield from call(self.planner, Generate(text, _PLAN_TOKENS, rank))
        return "" if reply.cut_off else str(reply.text)

    def _take(self, trajectory: Trajectory, facts: list[Fact], plan: str, passage: int = 0) -> Task[Step | None]:
        """The step that a plan stands for. Its thought is the newest fact."""
        move, thought = read_move(plan, trajectory.question, facts, trajectory.history), str(facts[-1]) if facts else ""
        if move and move.kind == "ask":
            if all(normalize(move.texts[0]) != normalize(step.search or "") for step in trajectory.steps):
                return Step(thought, search=move.texts[0])
            if not facts:
                return (yield from self._go_on(trajectory, Choice(passage)))
        elif move and move.kind == "decline" and facts:
            return replace(refusal(facts[-1].question), thought=thought)
        elif move and (answer := conclude(move, facts)):
            step = Step(thought, answer=answer)
            wanted = self.quotes and move.kind == "quote"
            extract = (yield from extract_behind(trajectory.then(step), self.reader)) if wanted else None
            return replace(step, answer=extract.text) if extract else step
        return (yield from self._read_across(trajectory, thought))

    def _read_across(self, trajectory: Trajectory, thought: str) -> Task[Step | None]:
        reading = yield from self.reader.read_across(trajectory.question, trajectory)
        return Step(thought, answer=reading.value) if reading.value else None
