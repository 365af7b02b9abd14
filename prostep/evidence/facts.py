"""How the CPU policy writes down what it has read: one `question → value` a line in a step's thought."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from prostep.schema.steps import Step
from prostep.text.words import contains_phrase, normalize

_ARROW = " → "
_NOTHING = "(nothing found)"
_LONGEST_CHAIN = 16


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
    """Return the facts in the steps' thoughts, in order."""
    return [fact for facts in _by_step(steps) for fact in facts]


def last_facts(steps: Sequence[Step]) -> list[Fact]:
    """Return the facts in the last step's thought."""
    return _by_step(steps)[-1]


def _by_step(steps: Iterable[Step]) -> list[list[Fact]]:
    """What stands before a fact's arrow is a question or an earlier search. "Settings → Network" is neither."""
    found, searched = [], set()
    for step in steps:
        parsed = filter(None, map(Fact.parse, step.thought.splitlines()))
        found.append([fact for fact in parsed if fact.question.endswith("?") or normalize(fact.question) in searched])
        searched.add(normalize(step.search or ""))
    return found


def chain_end(name: str, facts: Sequence[Fact]) -> str | None:
    """Return the value that the facts about something lead to: a film, then its director, then her year of birth."""
    value = None
    for fact in facts:
        if contains_phrase(fact.question, value or name):
            value = fact.value
    return value


def end_values(facts: Sequence[Fact]) -> list[str]:
    """The values that the chains of facts end in. Two facts are two chains unless the second asks about the first."""
    if not all(fact.value for fact in facts):
        return []
    return [
        fact.value
        for number, fact in enumerate(facts)
        if fact.value
        and not any(
            contains_phrase(later.question, fact.value) and not contains_phrase(fact.question, fact.value)
            for later in facts[number + 1 : number + _LONGEST_CHAIN]
        )
    ]
