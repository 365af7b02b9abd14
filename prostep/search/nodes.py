"""The tree of steps that a strategy grows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count

from prostep.schema.steps import UNJUDGED, Step, Trajectory
from prostep.text.words import normalize

SECOND_CHOICE = 0.5
"""Of several attempts, one scores well by luck. So where none is verified, a later one must be clearly better."""
LIKELY = "Likely:"
"""How a verdict's reason begins if the passages make the step likely, but do not settle it."""
_SAYS_LIKELY = re.compile(rf"(?:\S+: )?{LIKELY}")  # an ensemble puts its member's name first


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
            if same_step(child.step, step):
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
    def settles(self) -> bool:
        """Whether a search can end here: on a verified answer, or on an accepted refusal or reply to small talk."""
        rests_on_nothing = self.step.declines or self.step.kind == "small_talk"
        return self.verified or (rests_on_nothing and self.step.label == "good")

    @property
    def is_likely(self) -> bool:
        """Whether it is an answer that the passages only make likely.

        A search ends there too. Pressed for another step, a policy would decline, or reword it until a verdict errs.
        """
        doubts = [verdict for node in self.path if (verdict := node.step.verdict) and verdict.label == "bad"]
        is_unsettled = all(item.doubted for item in doubts) and any(_SAYS_LIKELY.match(item.reason) for item in doubts)
        return self.is_answer and not self.step.declines and is_unsettled

    @property
    def value(self) -> float:
        """A path is as good as its weakest step."""
        return min((score_of(node.step) for node in self.path), default=1.0)

    @property
    def worth(self) -> float:
        """Its value, discounted for each step that was not the policy's first choice."""
        second_choices = sum(node.parent.children[0] is not node for node in self.path if node.parent)
        return self.value * SECOND_CHOICE**second_choices

    def descendants(self) -> Iterator["Node"]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def best_answer(self) -> "Node | None":
        answers = (node for node in self.descendants() if node.is_answer)
        return max(answers, key=_merit, default=None)


def _merit(answer: Node) -> tuple[float, ...]:
    """A refusal loses to a verified answer and beats any other, but only if it is accepted."""
    steps = answer.trajectory.steps
    showable, unrejected = not any(step.refuted for step in steps), all(step.label != "bad" for step in steps)
    return answer.settles, not answer.step.declines, showable, unrejected, answer.worth, score_of(answer.step)


def score_of(step: Step) -> float:
    return UNJUDGED if step.verdict is None or step.verdict.score is None else step.verdict.score


def same_step(sibling: Step, step: Step) -> bool:
    """Return whether two steps take the same action.

    After a rejection the thought must match too, since a new one may mend the fault.
    """

    def action(item: Step) -> tuple[str | None, ...]:
        return normalize(item.search or ""), item.source, normalize(item.answer or ""), item.kind

    return action(sibling) == action(step) and (
        sibling.label != "bad" or normalize(sibling.thought) == normalize(step.thought)
    )


def repeats_search(step: Step, earlier: Iterable[Step]) -> bool:
    """Return whether an earlier step has put the same query to the same source, or to all of them."""
    covering = (item for item in earlier if item.source in (None, step.source))
    return any(normalize(step.search or "") == normalize(item.search or "") for item in covering)
