"""Run one question: fulfil a strategy's requests within the budget, and build the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from prostep.engine.search_groups import SearchGroups
from prostep.errors import UnreachableError
from prostep.evidence.answer_kinds import with_kind
from prostep.evidence.claims import evidence_for
from prostep.evidence.markers import strip_markers
from prostep.policies.base import BasePolicy
from prostep.results.result import Result, Status
from prostep.retrieval.session import RetrievalSession, search_key
from prostep.runtime.meter import Meter
from prostep.runtime.tasks import CallFailed, OutOfBudget, Service, Task, Unreachable, gather
from prostep.schema.budget import Budget
from prostep.schema.steps import Passage, Step, Trajectory
from prostep.search import Strategy
from prostep.search.nodes import Node
from prostep.search.requests import (
    ApplyRules,
    Outcome,
    Propose,
    Request,
    Retrieve,
    Search,
    Settings,
    Verify,
    VerifySteps,
    due,
    judge,
)
from prostep.search.rollouts import last_answer
from prostep.text.small_talk import may_be_small_talk
from prostep.verifiers.base import BaseVerifier
from prostep.verifiers.rules import by_rule


@dataclass(frozen=True)
class EngineConfig:
    """The parts and settings that are the same for every question of an engine."""

    strategy: Strategy
    policy: BasePolicy
    verifier: BaseVerifier | None
    settings: Settings
    budget: Budget
    strips_markers: bool = False
    """Whether the citation markers that the policy writes are taken out, since ours will be added."""
    reconsiders: bool = False
    """Whether the policy may withdraw an answer that was not verified."""


Proposer = Callable[[Propose, Meter], Task[Step | None]]
"""Has the policy write a step, and charges its calls to the meter."""


class QuestionRun:
    """The state of one question: its tree of steps, its retrieval cache and its cost."""

    def __init__(
        self, config: EngineConfig, start: Trajectory, retriever: Service, proposer: Proposer | None = None
    ) -> None:
        self.meter = Meter(config.budget)
        self.root = Node(start)
        self._config = config
        self._proposer: Proposer = proposer or self._written
        self._retrieval = RetrievalSession(retriever)
        self._groups = SearchGroups()
        self._failures: list[CallFailed] = []
        self._outage: Unreachable | None = None
        self._at_depth = self._told_to_stop = False
        self._withdrawn: Node | None = None
        self._settled: set[Node] = set()
        self._reported: set[Node] = set()
        self._judges_paths = config.verifier is not None and (
            config.verifier.judges_paths or config.settings.checking == "path"
        )

    def answer(self) -> Task[Result]:
        """Run the strategy, and return its result, before citations and the abstention rule are applied.

        If the strategy finds no answer or runs out of budget, the reserve pays for one from the evidence so far.
        """
        strategy, settings = self._config.strategy, self._config.settings
        if self._judges_paths:
            settings = replace(settings, checking="path")
        outcome = (yield from self._small_talk()) or (yield from self._serve(strategy.search(self.root, settings)))
        reached = self.meter.reached
        if outcome is None or outcome.answer is None or (reached and not outcome.answer.settles):
            self.meter.release_reserve()
            ending = last_answer(self.root, settings, judged=strategy.judged)
            answer = (yield from self._serve(ending, to_the_end=True)) if reached or not self._outage else None
            outcome = Outcome(answer, reached or self.meter.reached or "exhausted")
        if outcome.answer is None and self._outage:
            raise UnreachableError(str(self._outage))
        if self._config.reconsiders and outcome.answer and not (outcome.answer.settles or outcome.answer.step.declines):
            outcome = replace(outcome, answer=(yield from self._reconsidered(outcome.answer)))
        self._settled.update(self.root.descendants())
        return self._result(outcome)

    def new_steps(self) -> list[Step]:
        """Return the steps that have become final since the last call."""
        nodes = [node for node in self.root.descendants() if node not in self._reported]
        final = [node for node in nodes if node in self._settled or self._is_final(node)]
        self._reported.update(final)
        return [node.step for node in final]

    def _is_final(self, node: Node) -> bool:
        """Return whether a step has its verdict or will get none. It never comes before the step that it follows."""
        if self._judges_paths:
            return all(item.step.verdict for item in node.path)
        return bool(node.step.verdict or node.children)

    def _small_talk(self) -> Task[Outcome | None]:
        """Return an outcome that needs no search, if the question is small talk and the budget can spare the call."""
        start, config = self.root.start, self._config
        replies = config.policy.chats or config.policy.greets
        if not (replies and config.budget.model_calls > 2 and may_be_small_talk(start.question)):
            return None
        step = yield from self._fulfil(Propose(start))
        if step is None or step.kind != "small_talk":
            return None
        verdict = (yield from self._fulfil(Verify(start.then(step)))) if config.verifier else None
        if config.verifier and (verdict is None or verdict.label != "good"):
            return None
        node = self.root.grow(step)
        node.step = replace(node.step, verdict=verdict)
        return Outcome(node, "direct")

    def _reconsidered(self, answer: Node) -> Task[Node]:
        """Return what the policy would rather give than an answer: an accepted refusal, or a grounded quote."""
        try:
            step = yield from self.meter.charge(self._config.policy.reconsider(answer.trajectory), "policy_calls")
        except OutOfBudget:
            return answer
        if step is None or answer.parent is None:
            return answer
        other = answer.parent.grow(step)
        if step.declines:
            self._withdrawn = answer
        if self._config.verifier is None:
            return other
        yield from self._serve(judge([other]), to_the_end=True)
        if step.declines:
            return other if other.settles else answer
        verdict = other.step.verdict
        is_grounded = verdict is not None and verdict.axes.get("grounding", 0.0) >= 0.5  # not if sources disagree
        return other if is_grounded and not other.step.refuted else answer

    def _serve(self, search: Search[Any], *, to_the_end: bool = False) -> Task[Any]:
        """Fulfil a strategy's requests, and return what it returns; or None if a limit is reached first."""
        results: Any = None
        while True:
            try:
                requests = search.send(results)
            except StopIteration as finished:
                return finished.value
            if self.meter.reached and not to_the_end:
                return None
            results = yield from self._fulfil_all(requests)

    def _fulfil_all(self, requests: Sequence[Request]) -> Task[list[Any]]:
        wanted = [*requests, *self._groups.companions(requests)]
        keys = [search_key(item) if isinstance(item, Retrieve) else n for n, item in enumerate(wanted)]
        distinct = dict(zip(keys, wanted, strict=True))
        results = dict(zip(distinct, (yield from gather(map(self._fulfil, distinct.values()))), strict=True))
        return [results[key] for key in keys[: len(requests)]]

    def _fulfil(self, request: Request) -> Task[Any]:
        try:
            if isinstance(request, Retrieve):
                return (yield from self.meter.charge(self._retrieval.search(request), "retrievals"))
            if isinstance(request, Propose):
                return (yield from self._propose(request))
            if isinstance(request, ApplyRules):
                return by_rule(request.trajectory)
            assert self._config.verifier
            if isinstance(request, VerifySteps):
                judging = self._config.verifier.verify_steps(request.trajectory, request.numbers)
                return (yield from self.meter.charge(judging, "verifier_calls"))
            return (yield from self.meter.charge(self._config.verifier.verify(request.trajectory), "verifier_calls"))
        except OutOfBudget:
            return () if isinstance(request, Retrieve) else None

    def _propose(self, request: Propose) -> Task[Step | None]:
        if written := self._groups.next_step(request):
            return written
        trajectory = request.trajectory
        steps_left = self._config.settings.depth - len(trajectory.steps) - 1
        self._at_depth |= steps_left <= 0
        self._told_to_stop |= self._config.policy.chats and not self.meter.retrievals_left
        request = replace(request, searches_left=max(0, min(steps_left, self.meter.retrievals_left)))
        try:
            step = yield from self._proposer(request, self.meter)
        except CallFailed as failure:
            self._failures.append(failure)
            self._outage = failure if isinstance(failure, Unreachable) else None
            return None
        self._outage = None
        if step is None or step.answer is None:
            return step and self._groups.split(request, step)
        if self._config.strips_markers:  # now, so that the text which is judged is the text which is shown
            step = replace(step, answer=strip_markers(step.answer, trajectory.passages))
        return with_kind(trajectory.then(step)).steps[-1]

    def _written(self, request: Propose, meter: Meter) -> Task[Step | None]:
        return meter.charge(self._config.policy.propose(request), "policy_calls")

    def _result(self, outcome: Outcome) -> Result:
        nodes, node = list(self.root.descendants()), outcome.answer
        stop_reason = outcome.stop_reason
        if node and node.step.kind == "small_talk" and node.step.label != "bad":
            stop_reason = "direct"
        elif node and node.step.declines:
            stop_reason = "declined"
        elif node is None or not node.trajectory.passages:
            node = None  # an answer from memory, with nothing retrieved, is no answer
            stop_reason = self.meter.reached or ("depth" if self._at_depth else "exhausted")
        elif node.forced and not self.meter.reached:
            stop_reason = "depth"
        elif self._told_to_stop and not self.meter.reached:
            stop_reason = "retrievals"

        path = node.path if node else []
        steps = tuple(item.step for item in path)
        status: Status = "no_answer" if node is None else "verified" if node.verified else "unverified"
        sources = sources_of(node.trajectory, self._config.verifier) if node else ()
        retrieved = dict.fromkeys(passage for item in nodes for passage in item.step.passages)
        warnings = [*map(str, self._failures), *doubts(steps), *self._omissions(path), *self.meter.warnings]
        return Result(
            self.root.start.question,
            status,
            answer=node.step.answer if node else None,
            draft=self._draft() if node and node.step.declines else None,
            stop_reason=stop_reason,
            warnings=tuple(dict.fromkeys(warnings)),
            steps=steps,
            tree=tuple(item.step for item in nodes if item not in path),
            sources=sources,
            passages=tuple(passage for passage in retrieved if passage not in sources),
            cost=self.meter.cost,
        )

    def _draft(self) -> str | None:
        """Return the best answer that was tried before the policy declined."""
        tried = (node for node in self.root.descendants() if node.is_answer and not node.step.declines)
        best = self._withdrawn or max(tried, key=lambda node: node.value, default=None)
        return best.step.answer if best else None

    def _omissions(self, path: Sequence[Node]) -> list[str]:
        if not path and self.meter.reached:
            return [f"the budget's {self.meter.reached} ran out before there was an answer"]
        wanted = due(path, self._config.settings) if self._config.verifier and self.meter.reached else []
        return [
            f"step {node.step.id} was not judged: the budget's {self.meter.reached} ran out"
            for node in wanted
            if node.step.verdict is None
        ]


def doubts(steps: Sequence[Step]) -> list[str]:
    """Return a warning for each step that was rejected, was doubted or could not be judged."""
    wording = {"bad": "was rejected", "unknown": "could not be judged"}
    return [
        f"step {step.id} {'was doubted' if verdict.doubted else wording[verdict.label]}: {verdict.reason}"
        for step in steps
        if (verdict := step.verdict) and verdict.label != "good"
    ]


def sources_of(trajectory: Trajectory, verifier: BaseVerifier | None) -> tuple[Passage, ...]:
    """Return the passages that a path's claims rest on: by its verdicts' evidence, or else by shared words."""
    if trajectory.steps[-1].kind == "small_talk":
        return ()
    by_id = {passage.id: passage for passage in trajectory.passages}
    decided = verifier is not None and verifier.gives_evidence
    ids = []
    for count, step in enumerate(trajectory.steps, 1):
        evidence = step.verdict.evidence if step.verdict else ()
        if not evidence and not (decided and step.label in ("good", "bad")):
            evidence = evidence_for(trajectory.first(count))
        ids += [item.passage_id for item in evidence]
    return tuple(by_id[id] for id in dict.fromkeys(ids) if id in by_id)
