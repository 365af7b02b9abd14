"""The tree of steps that a strategy grows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count

from prostep.steps import Step, Trajectory
from prostep.text import plain

UNJUDGED = 0.5
"""What a step is worth while it has no score."""


@dataclass(eq=False)
class Node:
    """One step, and the steps tried after it. The root holds no step, only the question."""

    start: Trajectory
    step: Step = field(default_factory=Step)
    parent: "Node | None" = None
    children: list["Node"] = field(default_factory=list)
    attempts: int = 0
    """How often the policy was asked for a step after this one."""
    forced: bool = False
    """The policy had to answer here, since the path could grow no deeper."""
    _numbers: Iterator[int] = field(default_factory=lambda: count(1))

    def grow(self, step: Step) -> "Node":
        """The child for a step. A step that says what a sibling said is that sibling, and costs nothing more."""
        for child in self.children:
            if _same(child.step, step):
                return child
        step = replace(step, id=f"s{next(self._numbers)}", parent=self.step.id or None, passages=(), verdict=None)
        self.children.append(Node(self.start, step, self, _numbers=self._numbers))
        return self.children[-1]

    @property
    def path(self) -> list["Node"]:
        return [*self.parent.path, self] if self.parent else []

    @property
    def trajectory(self) -> Trajectory:
        return replace(self.start, steps=tuple(node.step for node in self.path))

    @property
    def is_answer(self) -> bool:
        return self.step.answer is not None

    @property
    def verified(self) -> bool:
        return self.is_answer and all(node.step.label == "good" for node in self.path)

    @property
    def value(self) -> float:
        """A path is as good as its weakest step."""
        return min((score_of(node.step) for node in self.path), default=1.0)

    def descendants(self) -> Iterator["Node"]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def best_answer(self) -> "Node | None":
        answers = (node for node in self.descendants() if node.is_answer)
        return max(answers, key=_merit, default=None)


def _merit(answer: Node) -> tuple[bool, bool, float, float]:
    unrejected = all(node.step.label != "bad" for node in answer.path)
    return answer.verified, unrejected, answer.value, score_of(answer.step)


def score_of(step: Step) -> float:
    return UNJUDGED if step.verdict is None or step.verdict.score is None else step.verdict.score


def _same(sibling: Step, step: Step) -> bool:
    """The same action. After a rejection the thought must match too, since a new one may mend the fault."""

    def action(item: Step) -> tuple[str, str | None, str]:
        return plain(item.search or ""), item.source, plain(item.answer or "")

    return action(sibling) == action(step) and (sibling.label != "bad" or plain(sibling.thought) == plain(step.thought))
