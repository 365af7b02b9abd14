"""PRO-Step's value tree search: select a leaf by UCB1, sample steps after it, and back their worth up the tree."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from prostep.schema.steps import Step
from prostep.search.nodes import Node, score_of
from prostep.search.requests import Outcome, Search, Settings, check, extend, opening, proposal, retrieve
from prostep.search.rollouts import repeats


@dataclass(frozen=True)
class ValueSearch:
    """The defaults are the paper's. Every statistic is read off the tree, so none can fall out of step with it."""

    grade: Callable[[Step], float] | None = None
    """An answer's F1, for mining pairs. It is used here alone, and no request carries what it knows."""
    iterations: int = 64
    siblings: int = 3
    exploration: float = 1.414
    discount: float = 0.9
    verifier_weight: float = 0.3
    judge_every: int = 4

    def __call__(self, root: Node, settings: Settings) -> Search[Outcome]:
        """With no `grade`, the verifier alone gives value, and the first verified answer ends the search."""
        start = yield from opening(root)
        for iteration in range(1, self.iterations + 1):
            yield from self._expand(self._select(start), settings)
            if iteration % self.judge_every == 0 or iteration == self.iterations or _finished(start):
                yield from check(list(root.descendants()), settings)
                if not self.grade and (best := root.best_answer()) and best.settles:
                    return Outcome(best, "verified")
            if _finished(start):
                break
        return Outcome(root.best_answer(), "exhausted")

    def mean_worth(self, node: Node) -> float | None:
        """Mean Q. Only an answer is a visit, so it is None for a step that was never followed to one."""
        below = [node, *node.descendants()]
        total = sum(self._worth(item) for item in below if item.is_answer or item is not node)
        return total / visits if (visits := len(_answers(node))) else None

    def value(self, node: Node) -> float | None:
        mean = self.mean_worth(node)
        return None if mean is None else mean + self.verifier_weight * score_of(node.step)

    def outcome(self, node: Node) -> float | None:
        """The best answer that a step led to. None, and not 0, if it was never followed to one."""
        return max(map(self._outcome, _answers(node)), default=None)

    def _select(self, node: Node) -> Node:
        while node.attempts:
            node = max((child for child in node.children if not _finished(child)), key=self._bound)
        return node

    def _bound(self, node: Node) -> tuple[float, float]:
        """UCB1. Of steps with no visit yet, the one with the best verdict goes first."""
        assert node.parent
        if (mean := self.mean_worth(node)) is None:
            return math.inf, score_of(node.step)
        doubt = math.sqrt(math.log(len(_answers(node.parent))) / len(_answers(node)))
        return mean + self.exploration * doubt, score_of(node.step)

    def _expand(self, node: Node, settings: Settings) -> Search[None]:
        """The first sibling is the policy's best step, so the tree holds the trajectory that `greedy` would take."""
        requests = [
            replace(proposal(node, settings), sample=number and settings.seed * self.siblings + number)
            for number in range(self.siblings)
        ]
        for request, step in zip(requests, (yield requests), strict=True):
            extend(node, request, step)
        yield from retrieve(node.children)

    def _worth(self, node: Node) -> float:
        return (self._outcome(node) if node.is_answer else score_of(node.step)) * self.discount ** len(node.path)

    def _outcome(self, answer: Node) -> float:
        return self.grade(answer.step) if self.grade else answer.value


def _answers(node: Node) -> list[Node]:
    return [item for item in (node, *node.descendants()) if item.is_answer]


def _finished(node: Node) -> bool:
    """Nothing is left to try at or under it. Selection skips it, so that one early answer cannot use up the search."""
    return node.is_answer or repeats(node) or (node.attempts > 0 and all(map(_finished, node.children)))
