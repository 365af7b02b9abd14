"""Best-first search: follow good steps, widen where one is rejected or doubtful, stop at the first verified answer."""

from prostep.schema.steps import Step
from prostep.search.nodes import Node
from prostep.search.requests import Outcome, Propose, Search, Settings, due, extend, judge, opening, proposal, retrieve

WIDTH = 3
"""Attempts at the step after any one node."""
PATIENCE = 3
"""Second and later attempts in the whole tree."""
DECAY = 0.5
"""What a node's promise is multiplied by for each line of search that has already run through it."""
MAX_UNKNOWN = 2
"""After this many verdicts that could not be had, widening would be blind."""


def tree(root: Node, settings: Settings) -> Search[Outcome]:
    start = yield from opening(root)
    yield from judge(due([start], settings))
    written_ahead: dict[Node, tuple[Propose, Step | None]] = {}

    while node := _most_promising(root, written_ahead):
        if node in written_ahead:
            proposed = [written_ahead.pop(node)]
        else:
            siblings = WIDTH - node.attempts if settings.overlap and node.attempts else 1
            requests = [proposal(node, settings) for _ in range(siblings)]
            proposed = list(zip(requests, (yield requests), strict=True))

        known = len(node.children)
        for request, step in proposed:
            extend(node, request, step)
        children = node.children[known:]
        yield from retrieve(children)

        # The step after a first attempt is usually wanted, so it is written while that attempt is judged.
        hopeful = [child for child in children if settings.overlap and node.attempts == 1 and not child.is_answer]
        ahead = [proposal(child, settings) for child in hopeful]
        steps = yield from judge(due(children, settings), meanwhile=ahead)
        written_ahead.update(zip(hopeful, zip(ahead, steps, strict=True), strict=True))

        for child in sorted(children, key=lambda child: child.step.declines):
            if child.settles:
                return Outcome(child, "verified")
            if child.is_likely:
                return Outcome(child, "exhausted")
            if settings.checking == "answer" and child.step.label == "good":
                return Outcome(child, "accepted")
    return Outcome(root.best_answer(), "exhausted")


def _most_promising(root: Node, written_ahead: dict[Node, tuple[Propose, Step | None]]) -> Node | None:
    """The node to grow next, if any could still beat the best answer so far."""
    nodes = list(root.descendants())
    attempts = {node: node.attempts - (node in written_ahead) for node in nodes}
    retries = {node: max(0, attempts[node] - 1) for node in nodes}
    may_widen = sum(retries.values()) < PATIENCE and sum(node.step.label == "unknown" for node in nodes) < MAX_UNKNOWN

    def promise(node: Node) -> float:
        lines = bool(attempts[node]) + sum(retries[below] for below in (node, *node.descendants()))
        return node.value * DECAY**lines

    best = root.best_answer()
    open_nodes = [
        node
        for node in nodes
        if not node.is_answer
        and attempts[node] < (WIDTH if may_widen else 1)
        and promise(node) > (best.worth if best else 0.0)
    ]
    return max(open_nodes, key=lambda node: (promise(node), len(node.path)), default=None)
