"""A LangChain chat model as one of ours."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig
from pydantic import SecretStr

from langchain_prostep.wrappers import unwrapped, with_options
from prostep.models.chat.base import ChatModel, ChatReply, ChatRequest, refused_by

_LIMITS = ("max_tokens", "max_completion_tokens")
_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")


class LangChainChat(ChatModel):
    """A call's context is its config."""

    def __init__(self, model: Runnable[Any, Any]) -> None:
        super().__init__(_name(unwrapped(model)[0]))
        self._model = model
        self.refused = refused_by(model)

    def call(self, request: ChatRequest, context: RunnableConfig) -> ChatReply:
        model = with_options(self._model, request.options)
        with _client_refusals():
            message = model.invoke(convert_to_messages(request.messages), _unstreamed(context))
        return self._read(request, message)

    async def acall(self, request: ChatRequest, context: RunnableConfig) -> ChatReply:
        model = with_options(self._model, request.options)
        with _client_refusals():
            message = await model.ainvoke(convert_to_messages(request.messages), _unstreamed(context))
        return self._read(request, message)

    def accepted(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The model chooses which name the token limit is sent under, so a refusal of either is a refusal of both."""
        limits = dict.fromkeys(_LIMITS, options["max_tokens"]) if self.refused.isdisjoint(_LIMITS) else {}
        return {name: value for name, value in super().accepted(options).items() if name not in _LIMITS} | limits

    def describe(self, error: Exception) -> str:
        message = str(error) or type(error).__name__
        for model in unwrapped(self._model):
            for value in vars(model).values():
                if isinstance(value, SecretStr) and (key := value.get_secret_value()):
                    message = message.replace(key, "***")
        return super().describe(Exception(message))

    def _read(self, request: ChatRequest, message: Any) -> ChatReply:
        if not isinstance(message, AIMessage):
            raise TypeError(f"a chat model must return an AIMessage, not {type(message).__name__}")
        metadata, usage = message.response_metadata, message.usage_metadata
        logprobs = metadata.get("logprobs")
        choice = {
            "finish_reason": _finish_reason(metadata),
            "logprobs": logprobs if isinstance(logprobs, Mapping) else None,  # only OpenAI's form is read
        }
        counts = (usage["input_tokens"], usage["output_tokens"]) if usage else (None, None)
        return self.reply(request, str(message.text), choice, counts)


class _Refusal(Exception):
    status_code = 400


@contextmanager
def _client_refusals() -> Iterator[None]:
    """A client may refuse an option as a server would: OpenAI's Responses API has no `seed` and no `logprobs`."""
    try:
        yield
    except TypeError as error:
        raise _Refusal(str(error)) from error


def _unstreamed(config: RunnableConfig) -> RunnableConfig:
    """Without this tag, LangGraph shows every draft and critique to the end user."""
    return {**config, "tags": [*config.get("tags", []), "nostream"]}


def _name(model: Runnable[Any, Any]) -> str:
    names = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
    return next((name for name in names if name and isinstance(name, str)), model.get_name())


def _finish_reason(metadata: Mapping[str, Any]) -> Any:
    if (metadata.get("incomplete_details") or {}).get("reason") == "max_output_tokens":  # the Responses API
        return "length"
    return next(filter(None, map(metadata.get, _FINISH_KEYS)), None)
