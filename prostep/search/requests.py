"""What a strategy may ask for. It yields a list of requests, which may run side by side, and is sent their results."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from prostep.schema.options import Checking
from prostep.schema.steps import Step, Trajectory
from prostep.search.nodes import Node

T = TypeVar("T")


@dataclass(frozen=True)
class Propose:
    """Write the next step. The result is a `Step`, or None if the policy has none."""

    trajectory: Trajectory
    attempt: int = 0
    """0 asks for the policy's best step; each higher number for another one."""
    tried: tuple[Step, ...] = ()
    """The steps already tried at this point, with their verdicts."""
    sample: int = 0
    """If not 0, draw a step at random, with this seed."""
    must_answer: bool = False
    """The step must end the path, with an answer or a refusal."""
    searches_left: int | None = None
    """How many more searches this path and the budget have room for, where that is known."""


@dataclass(frozen=True)
class SearchGroup(Step):
    """A policy's search, with others that do not depend on it. A strategy is given them as plain steps, one by one."""

    others: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Retrieve:
    """The result is a tuple of passages."""

    query: str
    source: str | None = None


@dataclass(frozen=True)
class Verify:
    """Judge a trajectory's last step. The result is a `Verdict`, or None if the budget had no room for it."""

    trajectory: Trajectory


@dataclass(frozen=True)
class VerifySteps:
    """Judge several steps of a path together. The result is a list, with what `Verify` would give for each."""

    trajectory: Trajectory
    numbers: tuple[int, ...]
    """The steps' places in the path, from 1."""


@dataclass(frozen=True)
class ApplyRules:
    """Judge a trajectory's last step with no model. The result is a `Verdict`, or None if no rule decides it."""

    trajectory: Trajectory


Request = Propose | Retrieve | Verify | VerifySteps | ApplyRules
Search = Generator[Sequence[Request], list[Any], T]


@dataclass(frozen=True)
class Settings:
    depth: int = 8
    checking: Checking = "every"
    overlap: bool = False
    """Trade some wasted calls for less waiting. That pays with a model behind a server, and not on one's own CPU."""
    seed: int = 0


@dataclass(frozen=True)
class Outcome:
    answer: Node | None
    stop_reason: str


def rollout(node: Node, settings: Settings, sample: int = 0) -> Propose:
    """The request for a step after a node, with no regard to what else was tried there."""
    return Propose(node.trajectory, sample=sample, must_answer=len(node.path) + 1 >= settings.depth)


def proposal(node: Node, settings: Settings) -> Propose:
    """The request for another step after a node, unlike those already tried."""
    node.attempts += 1
    tried = tuple(child.step for child in node.children)
    return replace(rollout(node, settings), attempt=node.attempts - 1, tried=tried)


def extend(node: Node, request: Propose, step: Step | None) -> Node | None:
    """The child for a proposed step; None if there was no step, or a search where an answer was due."""
    if step is None or (request.must_answer and step.answer is None):
        return None
    child = node.grow(step)
    child.forced = request.must_answer
    return child


def opening(root: Node) -> Search[Node]:
    """Every strategy starts by searching for the question itself, which needs no model."""
    node = root.grow(Step(search=root.start.question))
    yield from retrieve([node])
    return node


def retrieve(nodes: Sequence[Node]) -> Search[None]:
    """Give each search among the nodes its passages."""
    searches = {node: node.step.search for node in nodes if node.step.search is not None}
    if searches:
        found = yield [Retrieve(query, node.step.source) for node, query in searches.items()]
        for node, passages in zip(searches, found, strict=True):
            node.step = replace(node.step, passages=passages)


def judge(nodes: Sequence[Node], meanwhile: Sequence[Request] = ()) -> Search[list[Any]]:
    """Give each node that lacks one its verdict. Returns the results of the other requests."""
    nodes = [node for node in nodes if node.step.verdict is None]
    if not nodes and not meanwhile:
        return []
    results = yield [*(Verify(node.trajectory) for node in nodes), *meanwhile]
    for node, verdict in zip(nodes, results, strict=False):
        node.step = replace(node.step, verdict=verdict)
    return results[len(nodes) :]


def judge_paths(nodes: Sequence[Node], meanwhile: Sequence[Request] = ()) -> Search[list[Any]]:
    """Judge each answer with the unjudged steps that led to it, and any other node only by the rules.

    A step on several paths is judged with the first. Returns the results of the other requests.
    """
    if searches := [node for node in nodes if not node.is_answer and node.step.verdict is None]:
        ruled = yield [ApplyRules(node.trajectory) for node in searches]
        for node, verdict in zip(searches, ruled, strict=True):
            node.step = replace(node.step, verdict=verdict)
    groups: list[list[Node]] = []
    taken: set[Node] = set()
    for answer in (node for node in nodes if node.is_answer):
        if group := [node for node in answer.path if node.step.verdict is None and node not in taken]:
            groups.append(group)
            taken.update(group)
    if not groups and not meanwhile:
        return []
    requests = [VerifySteps(group[-1].trajectory, tuple(len(node.path) for node in group)) for group in groups]
    results = yield [*requests, *meanwhile]
    for group, verdicts in zip(groups, results, strict=False):
        for node, verdict in zip(group, verdicts, strict=True):
            node.step = replace(node.step, verdict=verdict)
    return results[len(groups) :]


def check(nodes: Sequence[Node], settings: Settings, meanwhile: Sequence[Request] = ()) -> Search[list[Any]]:
    """Judge the nodes as the `checking` setting says. Returns the results of the other requests."""
    return judge_paths(nodes, meanwhile) if settings.checking == "path" else judge(due(nodes, settings), meanwhile)


def due(nodes: Sequence[Node], settings: Settings) -> list[Node]:
    """The nodes that the `checking` setting wants judged."""
    return [node for node in nodes if node.is_answer or settings.checking != "answer"]
