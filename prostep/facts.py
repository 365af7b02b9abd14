"""How the CPU policy writes down what it has read: one `question → value` a line in a step's thought."""

from collections.abc import Iterable
from dataclasses import dataclass

from prostep.steps import Step

_ARROW = " → "
_NOTHING = "(nothing found)"


@dataclass(frozen=True)
class Fact:
    """A sub-question, and the value read for it; None if the search found nothing."""

    question: str
    value: str | None

    def __str__(self) -> str:
        return f"{' '.join(self.question.split())}{_ARROW}{' '.join((self.value or _NOTHING).split())}"

    @classmethod
    def parse(cls, line: str) -> "Fact | None":
        question, arrow, value = line.rpartition(_ARROW)
        return cls(question, None if value == _NOTHING else value) if arrow else None


def facts_of(steps: Iterable[Step]) -> list[Fact]:
    return [fact for step in steps for line in step.thought.splitlines() if (fact := Fact.parse(line))]
