"""Search one question's tree, and write down each point at which the policy's steps came to different ends."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from prostep.engine.question_run import EngineConfig, QuestionRun
from prostep.evaluation.answer_match import f1
from prostep.evidence.reader import Reader
from prostep.formats.questions import Question
from prostep.jobs.failures import Failure, search_failure
from prostep.models.local.workers import T5
from prostep.policies.base import BasePolicy
from prostep.policies.causal import CausalPolicy
from prostep.policies.planner import PlannerPolicy
from prostep.policies.planner_moves import planner_input
from prostep.runtime.callables import Function
from prostep.runtime.drivers import Job
from prostep.runtime.tasks import Task
from prostep.schema.budget import Budget
from prostep.schema.options import Retriever
from prostep.schema.steps import Step, Trajectory
from prostep.search import Strategy
from prostep.search.mcts import ValueSearch
from prostep.search.nodes import Node
from prostep.search.requests import Propose, Settings
from prostep.text.words import normalize
from prostep.verifiers.base import BaseVerifier
from prostep_training.data.demonstrations import Example
from prostep_training.data.preference_pairs import FORMAT, Sibling

_AMPLE = Budget(model_calls=10**6, retrievals=10**6, tokens=10**10, seconds=4 * 3600)
"""The iterations set the amount of work, so only a hang needs a limit."""


def mine(
    question: Question,
    policy: BasePolicy,
    verifier: BaseVerifier,
    retriever: Retriever,
    search: ValueSearch,
    settings: Settings,
) -> Job:
    """Return a job that gives a question's row of the trees file. Gold answers reach only `search.grade`."""
    if isinstance(policy, PlannerPolicy):
        policy = Explorer(policy.planner, policy.reader)
        example = policy.example
    else:
        assert isinstance(policy, CausalPolicy)
        example = policy.form.example
    search = replace(search, grade=lambda answer: f1(answer, question.answers))
    method = EngineConfig(Strategy(search, judged=True), policy, verifier, settings, _AMPLE)
    run = QuestionRun(method, Trajectory(question.text), Function(retriever, is_model=False))

    def task() -> Task[dict[str, Any]]:
        result = yield from run.answer()
        nodes = list(run.root.descendants())
        failure = search_failure(result, policy.name) or _unjudged(nodes)
        return {
            "format": FORMAT,
            "question_id": question.id or question.text,
            "steps": len(nodes),
            "unjudged": sum(node.step.label == "unknown" for node in nodes),
            "failure": vars(failure) if failure else None,
            "forks": list(_forks(nodes, search, example)),
        }

    return Job(task(), run.meter)


def _unjudged(nodes: list[Node]) -> Failure | None:
    causes = [verdict.reason for node in nodes if (verdict := node.step.verdict) and verdict.retryable]
    return Failure(causes[0], len(causes) / len(nodes)) if causes else None


def _forks(nodes: list[Node], search: ValueSearch, example: Callable[[Trajectory], Example]) -> Iterator[Any]:
    """Yield each point that has two or more steps to compare.

    A step with no known outcome is left out, and so is an answer that was forced, as its prompt was another.
    """
    for node in nodes:
        followed = [child for child in node.children if not child.forced and search.outcome(child) is not None]
        if len(followed) > 1:
            prompts, texts = zip(*(example(child.trajectory) for child in followed), strict=True)
            siblings = [vars(_sibling(child, text, search)) for child, text in zip(followed, texts, strict=True)]
            yield {"step_level": len(node.path), "prompt": prompts[0], "siblings": siblings}


def _sibling(node: Node, text: str, search: ValueSearch) -> Sibling:
    outcome, value = (round(figure or 0.0, 4) for figure in (search.outcome(node), search.value(node)))
    score = node.step.verdict.score if node.step.verdict else None
    return Sibling(text, "answer" if node.is_answer else "search", outcome, value, score, node.step.label)


class Explorer(PlannerPolicy):
    """A planner for mining one question. Siblings are its best plans for one input, and it remembers each plan."""

    def __init__(self, planner: T5, reader: Reader) -> None:
        super().__init__(planner, reader)
        self._written: dict[tuple[str, str, str], list[tuple[int, str, str]]] = defaultdict(list)

    def propose(self, request: Propose) -> Task[Step | None]:
        trajectory = request.trajectory
        if request.must_answer:
            return (yield from super().propose(request))
        facts = ((yield from self._facts(trajectory, 0)) or []) if len(trajectory.steps) > 1 else []
        plan = yield from self._plan(trajectory, facts, request.attempt)
        if step := plan and (yield from self._take(trajectory, facts, plan)):
            text = planner_input(trajectory.question, facts, trajectory.history)
            self._written[_place(trajectory.then(step))].append((request.attempt, text, plan))
        return step or None

    def example(self, trajectory: Trajectory) -> tuple[str, str]:
        """Return what the planner read, and the likeliest of its plans that gave a trajectory's last step."""
        return min(self._written[_place(trajectory)])[1:]


def _place(trajectory: Trajectory) -> tuple[str, str, str]:
    *_, before, step = trajectory.steps
    return before.id, normalize(step.search or ""), normalize(step.answer or "")
