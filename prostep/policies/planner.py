"""The CPU policy. A reader notes what the last search found, and a planner, which sees only such facts, moves on."""

from random import Random

from prostep.evidence.facts import Fact, facts_of
from prostep.evidence.reader import Reader, likeliest
from prostep.models.local.workers import T5, Generate
from prostep.policies.base import BasePolicy
from prostep.policies.planner_moves import conclude, planner_input, read_move
from prostep.runtime.tasks import Task, call
from prostep.schema.steps import Step, Trajectory
from prostep.search.requests import Propose
from prostep.text.words import normalize

_PLAN_TOKENS = 64
_SAMPLED = (0.5, 0.3, 0.2)
"""How often a sampled trajectory takes the first, second and third choice."""


class PlannerPolicy(BasePolicy):
    """Siblings are the planner's runners-up, the readings of other passages, and reading the whole question at once."""

    def __init__(self, planner: T5, reader: Reader) -> None:
        self.planner, self.reader = planner, reader
        self.name = planner.name

    def propose(self, request: Propose) -> Task[Step | None]:
        trajectory, choice = request.trajectory, request.attempt
        if request.sample and not request.attempt:
            random = Random(f"{request.sample} {len(trajectory.steps)} {trajectory.question}")
            (choice,) = random.choices(range(len(_SAMPLED)), _SAMPLED)
        if request.must_answer:
            reading = yield from self.reader.read(trajectory.question, likeliest(trajectory))
            return Step(answer=reading.value) if reading.value else None
        if len(trajectory.steps) == 1:
            return (yield from self._begin(trajectory, choice))
        if choice == 2:
            return (yield from self._read_across(trajectory, ""))
        return (yield from self._go_on(trajectory, choice))

    def _begin(self, trajectory: Trajectory, choice: int) -> Task[Step | None]:
        """The only search so far was for the question itself."""
        if choice == 1 and not trajectory.history:
            return (yield from self._read_across(trajectory, ""))
        return (yield from self._take(trajectory, [], (yield from self._plan(trajectory, [], min(choice, 1)))))

    def _go_on(self, trajectory: Trajectory, rank: int) -> Task[Step | None]:
        if (facts := (yield from self._facts(trajectory, rank))) is None:
            return None
        return (yield from self._take(trajectory, facts, (yield from self._plan(trajectory, facts))))

    def _facts(self, trajectory: Trajectory, rank: int) -> Task[list[Fact] | None]:
        """Those so far, and the one in the last search's passage of this rank; None if it has no such passage."""
        query, passages = trajectory.steps[-1].search or "", trajectory.steps[-1].passages
        ranked = list((yield from self.reader.rank(query, passages)))
        if rank and rank >= len(ranked):
            return None
        reading = yield from self.reader.read(query, ranked[rank : rank + 1])
        return [*facts_of(trajectory.steps), Fact(query, reading.value)]

    def _plan(self, trajectory: Trajectory, facts: list[Fact], rank: int = 0) -> Task[str]:
        """What the planner writes; nothing if it was cut off."""
        text = planner_input(trajectory.question, facts, trajectory.history)
        reply = yield from call(self.planner, Generate(text, _PLAN_TOKENS, rank))
        return "" if reply.cut_off else str(reply.text)

    def _take(self, trajectory: Trajectory, facts: list[Fact], plan: str) -> Task[Step | None]:
        """The step that a plan stands for. Its thought is the newest fact."""
        move, thought = read_move(plan, trajectory.question, facts, trajectory.history), str(facts[-1]) if facts else ""
        if move and move.kind == "ask":
            if all(normalize(move.texts[0]) != normalize(step.search or "") for step in trajectory.steps):
                return Step(thought, search=move.texts[0])
            if not facts:
                return (yield from self._go_on(trajectory, 0))
        elif move and (answer := conclude(move, facts)):
            return Step(thought, answer=answer)
        return (yield from self._read_across(trajectory, thought))

    def _read_across(self, trajectory: Trajectory, thought: str) -> Task[Step | None]:
        reading = yield from self.reader.read_across(trajectory.question, trajectory)
        return Step(thought, answer=reading.value) if reading.value else None
