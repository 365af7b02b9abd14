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
            request, step = written_ahead.pop(node)
        else:  # one attempt at a time, so that each is shown why those before it were rejected
            request = proposal(node, settings)
            (step,) = yield [request]

        known = list(node.children)
        child = extend(node, request, step)
        if child is None or child in known:
            continue
        yield from retrieve([child])

        # The step after a first attempt is usually wanted, so it is written while that attempt is judged.
        ahead = [proposal(child, settings)] if settings.overlap and node.attempts == 1 and not child.is_answer else []
        steps = yield from judge(due([child], settings), meanwhile=ahead)
        if ahead:
            written_ahead[child] = ahead[0], steps[0]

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
