"""The requests and replies of the service. No request has a field that could name a file or a model."""

import os
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from prostep.errors import InputError
from prostep.schema.budget import Cost
from prostep.schema.options import Checking
from prostep.schema.steps import MAX_STEPS, AnswerKind, Message, Passage, PlannedSearch, Step, Trajectory, Verdict
from prostep.verifiers.calibration import Calibration

KEY = "PROSTEP_API_KEY"
MAX_DOCUMENTS = 1000
"""The most documents in one list."""
MAX_WORDING = 100_000
"""The most characters in a request's question, thoughts and actions. Each sentence is a check that delays others."""


def api_key() -> str:
    """Return the service's key from the environment, or an empty string."""
    key = os.environ.get(KEY, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{KEY} must be printable ASCII, since it is sent in an HTTP header")
    return key


class _Closed(BaseModel):
    """A model that refuses unknown fields, or a step with a misspelt `thought` would be judged without it."""

    model_config = ConfigDict(extra="forbid")


class Document(_Closed):
    text: str
    title: str = ""
    id: str = Field("", description="Evidence names it. The default is its place: 2.1 is the first of step 2.")


Documents = Annotated[list[Document], Field(max_length=MAX_DOCUMENTS)]


class AgentStep(_Closed):
    thought: str = ""
    search: str | None = None
    answer: str | None = None
    kind: AnswerKind = Field("whole", description="What the answer is. A refusal is also told by its words.")
    documents: Documents = Field([], description="What the search found.")
    source: str | None = Field(None, description="The source or tool that the search went to, if there are several.")
    pending: bool = Field(False, description="The search has not run yet, which is not to have found nothing.")

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if self.answer is not None and (self.search is not None or self.documents):
            raise ValueError("a step has one action; put the search and its documents in a step before the answer")
        if self.pending and (self.search is None or self.documents):
            raise ValueError("a pending step has a search and no documents")
        return self

    def step(self, number: int) -> Step:
        make, found = PlannedSearch if self.pending else Step, passages(self.documents, number)
        return make(self.thought, self.search, self.answer, found, kind=self.kind, source=self.source)


class Question(_Closed):
    question: str
    history: list[Message] = Field([], description="The conversation so far, as pairs of a role and a text.")


class Steps(Question):
    steps: list[AgentStep] = Field(max_length=MAX_STEPS)
    checking: Checking = "every"

    @model_validator(mode="after")
    def _not_too_long(self) -> Self:
        texts = (text or "" for step in self.steps for text in (step.thought, step.search, step.answer, step.source))
        if (length := len(self.question) + sum(map(len, texts))) > MAX_WORDING:
            raise ValueError(f"the question and the steps have {length} characters, and the limit is {MAX_WORDING}")
        return self

    def trajectory(self) -> Trajectory:
        steps = (item.step(number) for number, item in enumerate(self.steps, 1))
        return Trajectory(self.question, tuple(steps), tuple(self.history))


class LastStep(Steps):
    steps: list[AgentStep] = Field(min_length=1, max_length=MAX_STEPS)


class Screening(Steps):
    steps: list[AgentStep] = Field([], max_length=MAX_STEPS)
    query: str
    documents: Documents


class Verdicts(BaseModel):
    format: Literal[1] = 1
    verifier: str
    verdicts: list[Verdict]
    cost: Cost


class Scored(Verdicts):
    score: float | None = Field(description="That the final answer is right: 0 with none, null if it is unjudged.")


class Description(BaseModel):
    format: Literal[1] = 1
    verifier: str = Field(description="Its name and version.")
    prompt_hash: str | None
    calibration: Calibration | None
    gives_evidence: bool = Field(False, description="Its evidence is what it accepted each claim on.")


class Problem(BaseModel):
    error: str


def passages(documents: Sequence[Document], step: int) -> tuple[Passage, ...]:
    """Return a step's documents as passages. One with no id is named by its place, such as `2.1`."""
    return tuple(Passage(item.text, item.title, item.id or f"{step}.{n}") for n, item in enumerate(documents, 1))
