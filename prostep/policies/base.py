"""What a strategy needs of a policy, and a user's function as one."""

from abc import ABC, abstractmethod
from typing import get_args

from prostep.errors import InputError
from prostep.runtime.callables import Function
from prostep.runtime.tasks import Task, call
from prostep.schema.options import Policy
from prostep.schema.steps import AnswerKind, Step, Trajectory
from prostep.search.requests import Propose

_KINDS = ", ".join(get_args(AnswerKind))


class BasePolicy(ABC):
    name: str
    """The model and its version, for the record."""
    prompt_hash: str | None = None
    prompt: str | None = None
    """The system prompt, if it has one that `prompts=` can replace."""
    chats = False
    """Whether it can reply to small talk, when it is asked for a step before any search."""
    greets = False
    """Whether it has a stock reply for a greeting, though it cannot chat."""
    quotes = False
    """Whether it can answer in sentences, though it is no chat model."""
    remote = False
    """Whether it waits on a server, so that several of its calls at once take no longer than one."""

    @abstractmethod
    def propose(self, request: Propose) -> Task[Step | None]: ...

    def reconsider(self, trajectory: Trajectory) -> Task[Step | None]:
        """Return a refusal or a quote to put in place of a trajectory's unverified answer, or None to stand by it.

        This is for a policy that cannot decline as it goes.
        """
        yield from ()
        return None


class FunctionPolicy(BasePolicy):
    def __init__(self, function: Policy) -> None:
        self._function = Function(function, is_model=True)
        self.name = self._function.name

    def propose(self, request: Propose) -> Task[Step | None]:
        step = yield from call(self._function, request.trajectory)
        if step is None:
            return None
        if not isinstance(step, Step) or (step.search is None) == (step.answer is None):
            raise InputError(f"the policy {self.name} must return None or a Step with a search or an answer: {step!r}")
        if step.kind not in (get_args(AnswerKind) if step.search is None else ("whole",)):
            raise InputError(f"the policy {self.name} gave the kind {step.kind!r}; an answer's is one of {_KINDS}")
        return step if (step.search or step.answer or "").strip() or step.kind == "refusal" else None
