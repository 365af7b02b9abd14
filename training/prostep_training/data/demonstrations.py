"""Demonstrations: questions taken apart into hops."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prostep.evidence.facts import Fact
from prostep.evidence.reader import passage_containing
from prostep.policies.planner_moves import ITSELF, conclude, read_move, resolve, write_move
from prostep.retrieval.session import RetrievalSession
from prostep.runtime.callables import Function
from prostep.runtime.run import run_one
from prostep.schema.options import Retriever
from prostep.schema.steps import Message, Step, Trajectory
from prostep.search.requests import Retrieve
from prostep.storage.rows import Row

FORMAT = 1
WORKPLACE = Path(__file__).with_name("workplace_plans.jsonl")
"""Model-written demonstrations of one to three hops, on no corpus in particular."""

Example = tuple[str, str]
"""What a model reads, and what it should write."""


@dataclass(frozen=True)
class Demonstration:
    """A question and its plan. `hops` are as the planner writes them, with `#n` and `=`; `finish` is the last move."""

    question: str
    hops: tuple[Fact, ...]
    finish: str
    history: tuple[Message, ...] = ()

    @classmethod
    def from_row(cls, row: Row) -> "Demonstration":
        """Return the demonstration in a row, or raise `InputError` if the planner could not follow it."""
        row.check_format(FORMAT)
        demonstration = cls(
            row.text("question", required=True),
            tuple(Fact(hop.text("ask", required=True), hop.text("answer") or None) for hop in row.rows("hops")),
            row.text("finish", required=True),
            history_in(row),
        )
        if not demonstration.hops:
            raise row.error("a demonstration needs at least one item in 'hops'")
        facts = demonstration.facts
        last = read_move(write_move(demonstration.finish, len(facts)), demonstration.question, facts)
        if last is None or last.kind == "ask":
            raise row.error(
                f"'finish' is {demonstration.finish!r}; expected the #n of a hop with an answer, "
                "'lowest: A | B', 'highest: A | B', 'same', 'different', 'all', 'read', 'quote' or 'decline'"
            )
        return demonstration

    @property
    def facts(self) -> list[Fact]:
        """The hops as they stand in a trajectory, with references filled in."""
        facts: list[Fact] = []
        for hop in self.hops:
            facts.append(Fact(self.question if hop.question == ITSELF else resolve(hop.question, facts), hop.value))
        return facts

    def to_dict(self) -> dict[str, Any]:
        """Return the row that `from_row` reads."""
        return {
            "format": FORMAT,
            "question": self.question,
            "history": history_rows(self.history),
            "hops": [{"ask": hop.question, "answer": hop.value} for hop in self.hops],
            "finish": self.finish,
        }

    def replay(self, retriever: Retriever) -> Iterator[Trajectory]:
        """Yield each step as a policy that reads passages would take it, until a hop's answer is not retrieved."""
        retrieval = RetrievalSession(Function(retriever, is_model=False))

        def searched(query: str, thought: str = "") -> Step:
            return Step(thought, query, passages=run_one(retrieval.search(Retrieve(query))))

        trajectory, thought, facts = Trajectory(self.question, (searched(self.question),), self.history), "", self.facts
        for fact in facts:
            if fact.question != self.question:
                yield (trajectory := trajectory.then(searched(fact.question, thought)))
            if (
                fact.value
                and fact.value.lower() not in ("yes", "no")
                and not passage_containing(fact.value, trajectory.passages)
            ):
                return
            thought = str(fact)
        last = read_move(write_move(self.finish, len(facts)), self.question, facts)
        if answer := last and conclude(last, facts):
            yield trajectory.then(Step(thought, answer=answer))


def history_in(row: Row) -> tuple[Message, ...]:
    """Return the turns that came before a row's question."""
    return tuple((turn.text("role", required=True), turn.text("text", required=True)) for turn in row.rows("history"))


def history_rows(history: Sequence[Message]) -> list[dict[str, str]]:
    """Return the turns as `history_in` reads them."""
    return [{"role": role, "text": text} for role, text in history]
