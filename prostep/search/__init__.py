"""The strategies: pure logic, with no I/O, budgets or retries in it."""

from collections.abc import Callable
from dataclasses import dataclass

from prostep.search.backtracking import backtrack
from prostep.search.best_first import tree
from prostep.search.mcts import ValueSearch
from prostep.search.nodes import Node
from prostep.search.requests import Outcome, Search, Settings
from prostep.search.rollouts import best_of_n, greedy, one_shot


@dataclass(frozen=True)
class Strategy:
    search: Callable[[Node, Settings], Search[Outcome]]
    judged: bool
    """Whether it needs a verifier."""


def _tree(root: Node, settings: Settings) -> Search[Outcome]:
    return (backtrack if settings.checking == "path" else tree)(root, settings)


STRATEGIES = {
    "tree": Strategy(_tree, judged=True),
    "mcts": Strategy(ValueSearch(), judged=True),
    "best_of_n": Strategy(best_of_n, judged=True),
    "greedy": Strategy(greedy, judged=False),
    "one_shot": Strategy(one_shot, judged=False),
}
