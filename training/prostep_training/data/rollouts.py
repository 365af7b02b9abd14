"""A planner's own moves on a question, with the facts that it found. Once corrected, they are training examples.

A demonstration shows only a path on which nothing goes wrong. A rollout holds the states that the planner gets into.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from prostep.evidence.facts import Fact
from prostep.policies.planner import PlannerPolicy
from prostep.policies.planner_moves import ITSELF, can_make, planner_input, write_move
from prostep.runtime.tasks import Task
from prostep.schema.steps import Message, Trajectory
from prostep.storage.rows import Row
from prostep_training.data.demonstrations import FORMAT, Demonstration, Example, history_in, history_rows


@dataclass(frozen=True)
class Rollout:
    """`moves[n]` is the move to make after the first `n` facts. One that is None teaches nothing."""

    question: str
    facts: tuple[Fact, ...] = ()
    moves: tuple[str | None, ...] = ()
    history: tuple[Message, ...] = ()

    @classmethod
    def from_row(cls, row: Row) -> "Rollout":
        """Return the rollout in a row, or raise `InputError` if the planner could not make one of its moves."""
        row.check_format(FORMAT)
        question, moves = row.text("question", required=True), row.get("moves")
        found = [(fact.text("ask", required=True), fact.text("answer") or None) for fact in row.rows("facts")]
        facts = tuple(Fact(question if ask == ITSELF else ask, value) for ask, value in found)
        if not isinstance(moves, list) or len(moves) > len(facts) + 1:
            raise row.error("'moves' must be a list, with a move before each item of 'facts' and one after the last")
        for known, move in enumerate(moves):
            if move is not None and not (isinstance(move, str) and can_make(move, question, facts[:known])):
                raise row.error(f"the planner cannot make the move {move!r} after {known} facts; mend it or put null")
        return cls(question, facts, tuple(moves), history_in(row))

    @classmethod
    def following(cls, plan: Demonstration) -> "Rollout":
        """Return the rollout of a planner that does all as it is shown."""
        return cls(plan.question, tuple(plan.facts), (*(hop.question for hop in plan.hops), plan.finish), plan.history)

    def to_dict(self) -> dict[str, Any]:
        """Return the row that `from_row` reads."""
        asks = [ITSELF if fact.question == self.question else fact.question for fact in self.facts]
        return {
            "format": FORMAT,
            "question": self.question,
            "history": history_rows(self.history),
            "facts": [{"ask": ask, "answer": fact.value} for ask, fact in zip(asks, self.facts, strict=True)],
            "moves": list(self.moves),
        }

    def examples(self) -> Iterator[Example]:
        """Yield the planner's input and output for each move."""
        for known, move in enumerate(self.moves):
            if move:
                yield planner_input(self.question, self.facts[:known], self.history), write_move(move, known)


class Recorder(PlannerPolicy):
    """Plans as a policy does, and keeps the rollout. It serves one greedy run. A move that cannot be made is None."""

    def __init__(self, policy: PlannerPolicy, start: Trajectory) -> None:
        super().__init__(policy.planner, policy.reader)
        self.rollout = Rollout(start.question, history=start.history)

    def _plan(self, trajectory: Trajectory, facts: list[Fact], rank: int = 0) -> Task[str]:
        move = yield from super()._plan(trajectory, facts, rank)
        earlier = self.rollout.moves
        # Where a first choice gives no step, the policy tries others. Neither they nor what follows them is kept.
        if len(earlier) == len(facts) and tuple(facts[:-1]) == self.rollout.facts:
            self.rollout = replace(
                self.rollout,
                question=trajectory.question,
                history=trajectory.history,
                facts=tuple(facts),
                moves=(*earlier, move if can_make(move, trajectory.question, facts) else None),
            )
        return move
