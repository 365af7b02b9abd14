"""Passages, steps, verdicts and trajectories: plain immutable data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

VerdictLabel = Literal["good", "bad", "unknown"]
AnswerKind = Literal["whole", "partial", "correction", "refusal", "clarification", "small_talk"]
"""What a last step's `answer` is. docs/results.md describes each."""
Message = tuple[str, str]
"""A turn of a conversation: its role (`system`, `user` or `assistant`) and its text."""
MAX_STEPS = 256
"""Of one trajectory. Each step is judged with all those before it, so the work grows as the square of this."""
UNJUDGED = 0.5
"""What a step is worth while it has no score."""


@dataclass(frozen=True)
class Passage:
    """A piece of text that a retriever returned."""

    text: str
    title: str = ""
    id: str = ""
    score: float | None = field(default=None, compare=False)
    source: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict, compare=False)
    original: Any = field(default=None, compare=False, repr=False)
    """The retriever's own object, such as a node or a Document. It is handed back to the caller and never stored."""

    @property
    def whole(self) -> str:
        return f"{self.title} {self.text}"


@dataclass(frozen=True)
class Evidence:
    """One claim of a step, and the exact words of the passage that supports it."""

    claim: str
    passage_id: str
    quote: str


@dataclass(frozen=True)
class Verdict:
    """A verifier's judgement of one step."""

    label: VerdictLabel
    score: float | None = None
    axes: Mapping[str, float] = field(default_factory=dict, hash=False)
    reason: str = ""
    evidence: tuple[Evidence, ...] = ()
    by: str = ""
    doubted: bool = False
    """The step is `bad`, but no answer or fact in it was found wrong: its evidence is weak, or its search is poor."""
    retryable: bool = False
    """The step is `unknown` because a call failed, so judging it again may give a verdict."""


@dataclass(frozen=True)
class Step:
    """A thought and then one action: a search, whose passages belong to this step, or the answer."""

    thought: str = ""
    search: str | None = None
    answer: str | None = None
    passages: tuple[Passage, ...] = ()
    verdict: Verdict | None = None
    id: str = ""
    parent: str | None = None
    kind: AnswerKind = "whole"
    """What `answer` is: an answer to all or part of the question, a correction, or something said in place of one."""
    source: str | None = None
    """The named source that the search goes to. None is all of them."""

    @property
    def label(self) -> VerdictLabel | None:
        return self.verdict.label if self.verdict else None

    @property
    def declines(self) -> bool:
        """Whether it ends the path with no answer: it refuses, or asks the user what is meant."""
        return self.kind in ("refusal", "clarification")

    @property
    def refuted(self) -> bool:
        """Whether its answer, or a fact in it, was found wrong or failed a check."""
        return self.verdict is not None and self.verdict.label == "bad" and not self.verdict.doubted


class PlannedSearch(Step):
    """Another agent's search that has not run yet. It has no passages, which is not to have found none."""


@dataclass(frozen=True)
class Trajectory:
    """A question and the steps taken so far. It has no place for a gold answer, so none can reach a model."""

    question: str
    steps: tuple[Step, ...] = ()
    history: tuple[Message, ...] = ()
    sources: tuple[tuple[str, str], ...] = ()
    """The name and description of each source that a search may go to, if the retriever is a list of them."""

    def then(self, step: Step) -> "Trajectory":
        return replace(self, steps=(*self.steps, step))

    def first(self, count: int) -> "Trajectory":
        return replace(self, steps=self.steps[:count])

    @property
    def before(self) -> "Trajectory":
        """What was known when the last step was written."""
        return replace(self, steps=self.steps[:-1])

    @property
    def passages(self) -> tuple[Passage, ...]:
        """Every passage of every step, once each, in the order found."""
        return tuple(dict.fromkeys(passage for step in self.steps for passage in step.passages))
