"""A T5 policy for mining pairs. Each sibling departs from its best step in one decision, and all are recorded."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from prostep.evidence.facts import Fact
from prostep.evidence.follow_ups import as_asked, standalone, useful_search
from prostep.evidence.reader import UNANSWERABLE, ranking_request, reading_prompt
from prostep.policies.base import BasePolicy
from prostep.policies.planner import Choice, PlannerPolicy
from prostep.policies.planner_moves import planner_input
from prostep.policies.quoting import is_quoted, ranked_extracts, ranked_passages
from prostep.runtime.tasks import Task
from prostep.schema.steps import Passage, Step, Trajectory
from prostep.search.requests import Propose
from prostep.text.transliteration import transliterate
from prostep.text.words import normalize
from prostep_training.data.preference_pairs import PolicyPart

Kind = Literal["plan", "passage", "extract", "value"]
PART_OF: dict[Kind, PolicyPart] = {"plan": "planner", "passage": "reranker", "extract": "reranker", "value": "reader"}


@dataclass(frozen=True)
class Decision:
    """What one of a policy's models read, and what it wrote or chose."""

    kind: Kind
    prompt: str
    text: str


@dataclass(frozen=True)
class Variation:
    """The ranks of the plan, the passage and the reading to take, or a move to try that the policy may never make."""

    plan: int = 0
    passage: int = 0
    reading: int = 0
    finds_nothing: bool = False
    finish: str = ""

    @property
    def part(self) -> PolicyPart | None:
        """The model whose decision it varies, if it varies only one."""
        return "planner" if self.plan else "reranker" if self.passage else "reader" if self.reading else None


RUNNERS_UP = (
    Variation(),
    Variation(plan=1),
    Variation(passage=1),
    Variation(reading=1),
    Variation(plan=2),
    Variation(passage=2),
)
DECLINING = (Variation(finds_nothing=True, finish="decline"), Variation(finds_nothing=True))
QUOTING = (Variation(finish="quote"),)


class Explorer(BasePolicy):
    """Writes the step of one variation for each attempt. It serves one question."""

    def __init__(self, policy: PlannerPolicy, variations: Sequence[Variation], *, quotes: bool) -> None:
        self.name, self.variations, self.quotes = policy.name, variations, quotes
        self._policy = policy
        self._made: dict[tuple[str, str, str], dict[int, list[Decision]]] = defaultdict(dict)

    def propose(self, request: Propose) -> Task[Step | None]:
        if request.must_answer:
            return (yield from self._policy.propose(request))
        attempt = _Attempt(self._policy, self.variations[request.attempt], quotes=self.quotes)
        if step := (yield from attempt.propose(request)):
            self._made[_place(request.trajectory.then(step))][request.attempt] = attempt.decisions
        return step

    def decisions(self, trajectory: Trajectory) -> dict[int, list[Decision]]:
        """Return the decisions of each attempt that gave a trajectory's last step.

        Of a search it is only the likeliest, since what followed was built on that one's fact.
        """
        made = self._made[_place(trajectory)]
        return made if trajectory.steps[-1].answer else {min(made): made[min(made)]}


class _Attempt(PlannerPolicy):
    """Writes one step."""

    def __init__(self, policy: PlannerPolicy, variation: Variation, *, quotes: bool) -> None:
        super().__init__(policy.planner, policy.reader, quotes=quotes)
        self.decisions: list[Decision] = []
        self._variation = variation

    def propose(self, request: Propose) -> Task[Step | None]:
        if self.quotes and is_quoted(request.trajectory):
            return (yield from self._quote(request.trajectory))
        return (yield from self._step(standalone(request.trajectory), Choice(self._variation.passage)))

    def _quote(self, trajectory: Trajectory) -> Task[Step | None]:
        query, variation = useful_search(trajectory), self._variation
        if len(trajectory.steps) == 1 and query != trajectory.question:
            return Step(search=query)
        question = as_asked(standalone(trajectory))
        chosen = (yield from ranked_passages(trajectory, self.reader))[variation.passage :][:1]
        extract = (yield from ranked_extracts(chosen, question, self.reader))[variation.reading :][:1]
        self._chose("passage", question, chosen)
        self._chose("extract", question, extract)
        return Step(answer=extract[0].text) if extract else None

    def _plan(self, trajectory: Trajectory, facts: list[Fact], rank: int = 0) -> Task[str]:
        """Only a step's first plan is varied. After "ask the question itself" it has a second."""
        rank = 0 if any(decision.kind == "plan" for decision in self.decisions) else self._variation.plan
        plan = (self._variation.finish if facts else "") or (yield from super()._plan(trajectory, facts, rank))
        if plan:
            self.decisions.append(Decision("plan", planner_input(trajectory.question, facts, trajectory.history), plan))
        return plan

    def _read(self, query: str, chosen: list[Passage]) -> Task[str | None]:
        if not chosen:
            return None
        variation = self._variation
        value = (
            None if variation.finds_nothing else (yield from self.reader.read(query, chosen, variation.reading)).value
        )
        self._chose("passage", query, chosen)
        self.decisions.append(Decision("value", reading_prompt(query, chosen), transliterate(value or UNANSWERABLE)))
        return value

    def _chose(self, kind: Kind, query: str, chosen: Sequence[Passage]) -> None:
        request = ranking_request(query, chosen)
        self.decisions += [Decision(kind, request.query, text) for text in request.texts]


def _place(trajectory: Trajectory) -> tuple[str, str, str]:
    *_, before, step = trajectory.steps
    return before.id, normalize(step.search or ""), normalize(step.answer or "")
