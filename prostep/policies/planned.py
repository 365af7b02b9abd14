"""The CPU policy. A reader notes what the last search found, and a planner, which sees only such facts, moves on."""

from random import Random

from prostep.facts import Fact, facts_of
from prostep.models.local import T5, Generate
from prostep.policies.base import StepWriter
from prostep.policies.plan import Move, conclude, planner_input, read_move
from prostep.reading import Reader, likeliest
from prostep.search.requests import Propose
from prostep.steps import Step, Trajectory
from prostep.tasks import Task, call
from prostep.text import plain

_PLAN_TOKENS = 64
_SAMPLED = (0.5, 0.3, 0.2)
"""How often a sampled trajectory takes the first, second and third choice."""


class PlannedPolicy(StepWriter):
    """Siblings are the planner's runners-up, the readings of other passages, and reading the whole question at once."""

    def __init__(self, planner: T5, reader: Reader) -> None:
        self._planner, self._reader = planner, reader
        self.name = planner.name

    def propose(self, request: Propose) -> Task[Step | None]:
        trajectory, choice = request.trajectory, request.attempt
        if request.sample:
            random = Random(f"{request.sample} {len(trajectory.steps)} {trajectory.question}")
            (choice,) = random.choices(range(len(_SAMPLED)), _SAMPLED)
        if request.must_answer:
            reading = yield from self._reader.read(trajectory.question, likeliest(trajectory))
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
        move = yield from self._plan(trajectory, [], rank=min(choice, 1))
        if move is None or move.kind != "ask":
            return (yield from self._read_across(trajectory, ""))
        if plain(move.texts[0]) == plain(trajectory.question):
            return (yield from self._go_on(trajectory, 0))
        return Step(search=move.texts[0])

    def _go_on(self, trajectory: Trajectory, rank: int) -> Task[Step | None]:
        """Read the last search's passage of this rank, and make the next move."""
        query, passages = trajectory.steps[-1].search or "", trajectory.steps[-1].passages
        ranked = list((yield from self._reader.rank(query, passages)))
        if rank and rank >= len(ranked):
            return None
        fact = Fact(query, (yield from self._reader.read(query, ranked[rank : rank + 1])).value)
        facts = [*facts_of(trajectory.steps), fact]
        move = yield from self._plan(trajectory, facts)
        if move and move.kind == "ask":
            if all(plain(move.texts[0]) != plain(step.search or "") for step in trajectory.steps):
                return Step(str(fact), search=move.texts[0])
        elif move and (answer := conclude(move, facts)):
            return Step(str(fact), answer=answer)
        return (yield from self._read_across(trajectory, str(fact)))

    def _plan(self, trajectory: Trajectory, facts: list[Fact], rank: int = 0) -> Task[Move | None]:
        text = planner_input(trajectory.question, facts, trajectory.history)
        reply = yield from call(self._planner, Generate(text, _PLAN_TOKENS, rank))
        return None if reply.cut_off else read_move(reply.text, trajectory.question, facts, trajectory.history)

    def _read_across(self, trajectory: Trajectory, thought: str) -> Task[Step | None]:
        reading = yield from self._reader.read_across(trajectory.question, trajectory)
        return Step(thought, answer=reading.value) if reading.value else None
