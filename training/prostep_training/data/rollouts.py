"""A planner's own moves on a question, with the facts that it found. Once corrected, they are training examples.

A demonstration shows only a path on which nothing goes wrong. A rollout holds the states that the planner gets into.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from prostep.evidence.facts import Fact
from prostep.policies.planner import PlannerPolicy
from prostep.policies.planner_moves import ITSELF, planner_input, read_move, write_move
from prostep.runtime.tasks import Task
from prostep.schema.steps import Message, Trajectory
from prostep.storage.rows import Row
from prostep_training.data.demonstrations import FORMAT, Example, history_in

_REFERENCE = re.compile(r"#([1-9])\b")
_STAND_IN = re.compile(r"\(R\)(?=[1-9]\b)")
_MISTYPED_FINISH = re.compile(
    r"\W*(?:answer|lowest|highest|same|different|all|read|quote|decline|null)\b[^?]*", re.IGNORECASE
)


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
            if move is not None and not (isinstance(move, str) and _can_make(move, question, facts[:known])):
                raise row.error(f"the planner cannot make the move {move!r} after {known} facts; mend it or put null")
        return cls(question, facts, tuple(moves), history_in(row))

    @property
    def finish(self) -> str:
        """Its last move, as a demonstration would give it."""
        return (self.moves[-1] or "").removeprefix("answer ") if self.moves else ""

    def to_dict(self) -> dict[str, Any]:
        """Return the row that `from_row` reads."""
        asks = [ITSELF if fact.question == self.question else fact.question for fact in self.facts]
        return {
            "format": FORMAT,
            "question": self.question,
            "history": [{"role": role, "text": text} for role, text in self.history],
            "facts": [{"ask": ask, "answer": fact.value} for ask, fact in zip(asks, self.facts, strict=True)],
            "moves": list(self.moves),
        }

    def examples(self) -> Iterator[Example]:
        """Yield the planner's input and output for each move."""
        for known, move in enumerate(self.moves):
            if move:
                yield planner_input(self.question, self.facts[:known], self.history), _written(move, known)


class Recorder(PlannerPolicy):
    """Plans as a policy does, and keeps the rollout. It serves one question. A move that cannot be made is None."""

    def __init__(self, policy: PlannerPolicy, start: Trajectory) -> None:
        super().__init__(policy.planner, policy.reader)
        self.rollout = Rollout(start.question, history=start.history)

    def _plan(self, trajectory: Trajectory, facts: list[Fact], rank: int = 0) -> Task[str]:
        move = yield from super()._plan(trajectory, facts, rank)
        earlier = self.rollout.moves[: len(facts)]
        if rank == 0 and len(earlier) == len(facts):
            self.rollout = replace(
                self.rollout,
                question=trajectory.question,
                history=trajectory.history,
                facts=tuple(facts),
                moves=(*earlier, move if _can_make(move, trajectory.question, facts) else None),
            )
        return move


def _written(move: str, known: int) -> str:
    """Return a move as the planner writes it. One that it wrote itself has the stand-in for a user's "#1" already."""
    return _STAND_IN.sub("®", write_move(move, known))


def _can_make(move: str, question: str, facts: Sequence[Fact]) -> bool:
    """A move may point only at a fact with a value, and none but a sub-question can come first."""
    made = read_move(_written(move, len(facts)), question, facts)
    if made is None or made.kind != "ask":
        return bool(made and facts)
    own = _REFERENCE.findall(" ".join([question, *(fact.value or "" for fact in facts)]))
    points_ahead = any(int(number) > len(facts) and number not in own for number in _REFERENCE.findall(move))
    return not (points_ahead or _MISTYPED_FINISH.fullmatch(move))
