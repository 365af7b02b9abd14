"""`tree` when whole paths are judged: write a path to its end, and back up to the first step that is rejected."""

from prostep.search.nodes import Node
from prostep.search.requests import Outcome, ParallelSearch, Search, Settings, extend, judge, opening, proposal, retrieve
from dataclasses import replace

WIDTH = 3
"""Attempts at the step after any one node."""
PATIENCE = 5
"""Second and later attempts in the whole tree."""
SEARCHES_AT_ONCE = 3


def backtrack(root: Node, settings: Settings) -> Search[Outcome]:
    """Search depth first. A best-first search would have no scores to go by until a path had ended."""
    start = yield from opening(root)
    yield from judge([start], settings)
    node: Node | None = start
    while node:
        tip = (yield from _grow(node, settings)) or node
        rejected = [item for item in tip.path if item.step.label == "bad"]
        if tip.verified or (tip.settles and not any(item.step.refuted for item in rejected)):
            return Outcome(tip, "verified")
        if tip.is_answer and not rejected:  # a verdict could not be had, and another path would not mend that
            break
        node = _open_at_or_above(rejected[0].parent if rejected else tip, root)
    return Outcome(root.best_answer(), "exhausted")


def _grow(node: Node, settings: Settings) -> Search[Node | None]:
    """Add the policy's next step, or its several searches in a row. Return the last, or None if none is new."""
    request = replace(proposal(node, settings), searches_at_once=SEARCHES_AT_ONCE)
    (step,) = yield [request]
    first, *others = step.searches if isinstance(step, ParallelSearch) else (step,)
    known = list(node.children)
    child = extend(node, request, first)
    if child is None or child in known:
        return None
    grown = [child]
    for search in others:
        grown[-1].attempts += 1
        grown.append(grown[-1].grow(search))
    yield from retrieve(grown)
    yield from judge(grown, settings)
    return grown[-1]


def _open_at_or_above(node: Node | None, root: Node) -> Node | None:
    """Return the deepest node of a path after which another step may be tried."""
    retries = sum(max(0, item.attempts - 1) for item in root.descendants())
    allowed = WIDTH if retries < PATIENCE else 1
    return next((item for item in reversed(node.path if node else []) if item.attempts < allowed), None)
