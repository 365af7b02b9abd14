"""`tree` when whole paths are judged: write a path to its end, and back up to the first step that is rejected."""

from prostep.search.best_first import PATIENCE, WIDTH
from prostep.search.nodes import Node
from prostep.search.requests import Outcome, Search, Settings, extend, judge_paths, opening, proposal, retrieve


def backtrack(root: Node, settings: Settings) -> Search[Outcome]:
    """Search depth first. A best-first search would have no scores to go by until a path had ended."""
    start = yield from opening(root)
    yield from judge_paths([start])
    node: Node | None = start
    while node:
        tip = (yield from _grow(node, settings)) or node
        if tip.settles and not any(item.step.refuted for item in tip.path):
            return Outcome(tip, "verified")
        if tip.is_likely:
            return Outcome(tip, "exhausted")
        rejected = next((item for item in tip.path if item.step.label == "bad"), None)
        if tip.is_answer and not rejected:  # a verdict could not be had, and another path would not mend that
            break
        node = _open_at_or_above(rejected.parent if rejected else tip, root)
    return Outcome(root.best_answer(), "exhausted")


def _grow(node: Node, settings: Settings) -> Search[Node | None]:
    """Add the policy's next step, and return it; or None if it has none that is new."""
    request, known = proposal(node, settings), list(node.children)
    (step,) = yield [request]
    child = extend(node, request, step)
    if child is None or child in known:
        return None
    yield from retrieve([child])
    yield from judge_paths([child])
    return child


def _open_at_or_above(node: Node | None, root: Node) -> Node | None:
    """Return the deepest node of a path after which another step may be tried."""
    retries = sum(max(0, item.attempts - 1) for item in root.descendants())
    allowed = WIDTH if retries < PATIENCE else 1
    return next((item for item in reversed(node.path if node else []) if item.attempts < allowed), None)
