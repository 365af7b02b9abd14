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
"""The most steps in one trajectory. Each is judged with all those before it, so the work is quadratic in this."""
UNJUDGED = 0.5
"""The score that stands in for a step that has none."""


@dataclass(frozen=True)
class Passage:
    """A piece of text that a retriever returned.

    Attributes:
        text: The text that the models read.
        title: The title of its document or section. The models read it too.
        id: The name by which evidence refers to it. A missing id is filled in, and a repeated one is made unique within
            a result.
        score: The retriever's own score, if it has one.
        source: The name of the `Source`, or of the agent's tool, that returned it.
        metadata: Any further data. It is stored with the result.
        original: The retriever's own object, such as a node or a Document. It is handed back to the caller and never
            stored.
    """

    text: str
    title: str = ""
    id: str = ""
    score: float | None = field(default=None, compare=False)
    source: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict, compare=False)
    original: Any = field(default=None, compare=False, repr=False)

    @property
    def whole(self) -> str:
        """The title and the text, as one string."""
        return f"{self.title} {self.text}"


@dataclass(frozen=True)
class Evidence:
    """One claim of a step, and the exact words of the passage that supports it.

    Attributes:
        claim: What the step states.
        passage_id: The `Passage.id` of the passage that is quoted.
        quote: The words of that passage, verbatim.
    """

    claim: str
    passage_id: str
    quote: str


@dataclass(frozen=True)
class Verdict:
    """A verifier's judgement of one step.

    Attributes:
        label: `good`, `bad`, or `unknown` if the step could not be judged.
        score: From 0 to 1, where higher is better. It is None if the label is `unknown`.
        axes: The scores for those of `grounding`, `logic` and `coherence` that the verifier assessed.
        reason: The verifier's explanation. A chat policy reads it when it retries a rejected step.
        evidence: The step's claims, each with the passage's words that support it.
        by: The verifier's name and version. It is filled in if a verifier function leaves it empty.
        doubted: Whether the step is `bad` although no answer or fact in it was found wrong: its evidence is weak, or
            its search is poor. By default, doubt marks an answer, while any other `bad` verdict withholds it.
        retryable: Whether the step is `unknown` because a call failed, so that judging it again may give a verdict.
    """

    label: VerdictLabel
    score: float | None = None
    axes: Mapping[str, float] = field(default_factory=dict, hash=False)
    reason: str = ""
    evidence: tuple[Evidence, ...] = ()
    by: str = ""
    doubted: bool = False
    retryable: bool = False


@dataclass(frozen=True)
class Step:
    """A thought and then one action: a search, whose passages belong to this step, or the answer.

    Attributes:
        thought: The reasoning before the action. It may be empty.
        search: The query, if the step searches.
        answer: The answer, if the step ends its path.
        passages: What the search found.
        verdict: The verifier's judgement, or None if the step was not judged.
        id: Its name within a result, such as `s2`.
        parent: The id of the step before it, or None for a first step.
        kind: What `answer` is: a `whole` or `partial` answer, a `correction` of what the question assumes, a `refusal`,
            a request for `clarification`, or a reply to `small_talk`.
        source: The name of the `Source` that the search goes to. None means all of them.
    """

    thought: str = ""
    search: str | None = None
    answer: str | None = None
    passages: tuple[Passage, ...] = ()
    verdict: Verdict | None = None
    id: str = ""
    parent: str | None = None
    kind: AnswerKind = "whole"
    source: str | None = None

    @property
    def label(self) -> VerdictLabel | None:
        """Its verdict's label, or None if it was not judged."""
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
    """Another agent's search that has not run yet. Unlike a search that found nothing, it may still find passages."""


@dataclass(frozen=True)
class Trajectory:
    """A question and the steps taken so far. This is what a policy or a verifier is given.

    It has no field for a gold answer, so none can reach a model.

    Attributes:
        question: The question that is being answered.
        steps: The steps of one path, in order. A verifier judges the last.
        history: The conversation before the question, as `(role, text)` pairs.
        sources: The name and description of each `Source` that a search may go to. It is empty if there is one unnamed
            retriever.
    """

    question: str
    steps: tuple[Step, ...] = ()
    history: tuple[Message, ...] = ()
    sources: tuple[tuple[str, str], ...] = ()

    def then(self, step: Step) -> "Trajectory":
        """Return a copy with one more step.

        Args:
            step: The step to add at the end.

        Returns:
            The longer trajectory.
        """
        return replace(self, steps=(*self.steps, step))

    def first(self, count: int) -> "Trajectory":
        """Return a copy with only the first steps.

        Args:
            count: How many steps to keep.

        Returns:
            The shorter trajectory.
        """
        return replace(self, steps=self.steps[:count])

    @property
    def before(self) -> "Trajectory":
        """The trajectory without its last step, which is what was known when that step was written."""
        return replace(self, steps=self.steps[:-1])

    @property
    def passages(self) -> tuple[Passage, ...]:
        """Every passage of every step, once each, in the order found."""
        return tuple(dict.fromkeys(passage for step in self.steps for passage in step.passages))
