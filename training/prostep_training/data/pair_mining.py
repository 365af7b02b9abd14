"""Search one question's tree, and write down each point at which the policy's steps came to different ends."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from prostep.engine.question_run import EngineConfig, QuestionRun
from prostep.evaluation.answer_match import f1
from prostep.evaluation.correctness import is_prose
from prostep.evidence.question_forms import needs_facts
from prostep.formats.questions import Question
from prostep.jobs.failures import Failure, search_failure
from prostep.policies.base import BasePolicy
from prostep.policies.causal import CausalPolicy, TextForm
from prostep.policies.planner import PlannerPolicy
from prostep.runtime.callables import Function
from prostep.runtime.drivers import Job
from prostep.runtime.tasks import Task
from prostep.schema.budget import Budget
from prostep.schema.options import Retriever
from prostep.schema.steps import Step, Trajectory
from prostep.search import Strategy
from prostep.search.mcts import ValueSearch
from prostep.search.nodes import Node
from prostep.search.requests import Settings
from prostep.verifiers.base import BaseVerifier
from prostep_training.data.explorer import DECLINING, PART_OF, QUOTING, RUNNERS_UP, Decision, Explorer, Kind
from prostep_training.data.preference_pairs import FORMAT, PARTS, PolicyPart, Sibling

Decisions = Callable[[Trajectory], dict[int, list[Decision]]]

_AMPLE = Budget(model_calls=10**6, retrievals=10**6, tokens=10**10, seconds=4 * 3600)
"""The iterations set the amount of work, so only a hang needs a limit."""


def mine(
    question: Question,
    policy: BasePolicy,
    verifier: BaseVerifier,
    retriever: Retriever,
    search: ValueSearch,
    settings: Settings,
    parts: Collection[PolicyPart] = PARTS,
) -> Job:
    """Return a job that gives a question's row of the trees file. No model sees the gold data.

    It grades the answers. It also says which moves are worth a try: to quote, where the gold answer is prose, and to
    decline, where the question is not covered.
    """
    if isinstance(policy, PlannerPolicy):
        in_prose = question.covered and all(map(is_prose, question.answers))
        variations = tuple(item for item in RUNNERS_UP if item.part in (None, *parts) or (in_prose and item.reading))
        variations += QUOTING * in_prose + DECLINING * question.unanswerable
        quotes = in_prose or (question.unanswerable and not needs_facts(question.text))
        policy = explorer = Explorer(policy, variations, quotes=quotes)
        search, decisions = replace(search, siblings=len(variations)), explorer.decisions
    else:
        assert isinstance(policy, CausalPolicy)
        decisions = partial(_whole_step, policy.form)
    search = replace(search, grade=partial(_grade, question))
    method = EngineConfig(Strategy(search, judged=True), policy, verifier, settings, _AMPLE)
    run = QuestionRun(method, Trajectory(question.text, history=question.history), Function(retriever, is_model=False))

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
            "forks": list(_forks(nodes, search, decisions)),
        }

    return Job(task(), run.meter)


def _grade(question: Question, step: Step) -> float:
    """Return an answer's F1. To decline is right only where the question is not covered."""
    if question.unanswerable or step.declines:
        return float(question.unanswerable and step.declines)
    return f1(step.answer, question.answers)


def _whole_step(form: TextForm, trajectory: Trajectory) -> dict[int, list[Decision]]:
    return {0: [Decision("plan", *form.example(trajectory))]}


def _unjudged(nodes: list[Node]) -> Failure | None:
    causes = [verdict.reason for node in nodes if (verdict := node.step.verdict) and verdict.retryable]
    return Failure(causes[0], len(causes) / len(nodes)) if causes else None


def _forks(nodes: list[Node], search: ValueSearch, decisions: Decisions) -> Iterator[Any]:
    """Yield each decision at which siblings part ways. Of those that decide alike, the first stands for all.

    A step with no known outcome is left out, and so is an answer that was forced, as its prompt was another.
    """
    for node in nodes:
        options: dict[tuple[Kind, str], dict[str, Node]] = defaultdict(dict)
        followed = [child for child in node.children if not child.forced and search.outcome(child) is not None]
        attempts = [(*attempt, child) for child in followed for attempt in decisions(child.trajectory).items()]
        for _, made, child in sorted(attempts, key=lambda attempt: attempt[0]):
            for decision in made:
                options[decision.kind, decision.prompt].setdefault(decision.text, child)
        for (kind, prompt), taken in options.items():
            if len(taken) > 1:
                siblings = [vars(_sibling(child, text, search)) for text, child in taken.items()]
                yield {"step_level": len(node.path), "part": PART_OF[kind], "prompt": prompt, "siblings": siblings}


def _sibling(node: Node, text: str, search: ValueSearch) -> Sibling:
    outcome, value = (round(figure or 0.0, 4) for figure in (search.outcome(node), search.value(node)))
    score = node.step.verdict.score if node.step.verdict else None
    return Sibling(text, "answer" if node.is_answer else "search", outcome, value, score, node.step.label)
