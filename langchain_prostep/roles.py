"""Adapt the LangChain chat models that are given as `llm`, `policy` and `verifier` to the core."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from langchain_prostep.chat import LangChainChat
from langchain_prostep.wrappers import has_structured_output, unwrapped
from prostep import Ensemble, InputError
from prostep.engine.factory import make_verifier
from prostep.models.chat.base import ChatModel
from prostep.verifiers.base import BaseVerifier


class WithModels(BaseModel):
    """A component that sets up its models once, from its fields."""

    # Frozen, since a field assigned later would have no effect.
    model_config = ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True, hide_input_in_errors=True)

    # Either may hold a key in plain text, so they stay out of `repr` and of every serialised form.
    llm: Any = Field(default=None, repr=False, exclude=True)
    verifier: Any = Field(default=None, repr=False, exclude=True)

    def __init__(self, **fields: Any) -> None:
        # Not in a validator, where pydantic would wrap our one-line errors in its own.
        super().__init__(**fields)
        self._set_up()

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Return a copy that is set up afresh. Pydantic's own would keep the original's models and settings."""
        copy = super().model_copy(update=update, deep=deep)
        copy._set_up()
        return copy

    def _set_up(self) -> None:
        raise NotImplementedError


class WithVerifier(WithModels):
    """A component that has a verifier and no policy."""

    _judge: BaseVerifier = PrivateAttr()

    def _set_up(self) -> None:
        self._judge = make_verifier(for_role(self.verifier, "verifier"), chat_model(self.llm))


def chat_model(llm: Any) -> ChatModel | None:
    """Return what was given as `llm`, as the core's chat model."""
    if isinstance(llm, Runnable):
        _refuse_structured_output(llm, "llm")
        return LangChainChat(llm)
    if llm is None or isinstance(llm, ChatModel):
        return llm
    raise InputError(f"llm must be a chat model, not {type(llm).__name__}")


def for_role(value: Any, role: str) -> Any:
    """Return what was given as `policy` or `verifier`, with each chat model in it adapted. The core checks the rest."""
    if isinstance(value, Ensemble):
        return replace(value, members=for_role(list(value.members), role))
    if isinstance(value, list | tuple):
        return [for_role(member, role) for member in value]
    if not isinstance(value, Runnable):
        return value
    _refuse_structured_output(value, role)
    if not isinstance(unwrapped(value)[0], BaseChatModel):
        raise InputError(f"a Runnable given as {role} must be a chat model, not {type(value).__name__}")
    return LangChainChat(value)


def _refuse_structured_output(model: Runnable[Any, Any], role: str) -> None:
    if any(map(has_structured_output, unwrapped(model))):
        raise InputError(
            f"with_structured_output is not supported on {role}, which must write text: give the plain chat model, "
            "and call with_structured_output on the ProStepRunnable"
        )
