"""Call a LangChain chat model as a `ChatModel`, with the user's own settings left as they are."""

from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.messages.ai import add_usage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import var_child_runnable_config
from pydantic import BaseModel, SecretStr

from langchain_prostep.wrappers import unwrapped, with_options
from prostep.models.chat.base import ChatModel, ChatReply, ChatRequest, learned_about
from prostep.models.chat.replies import fields_of
from prostep.models.chat.streaming import Chunks

_FIELDS = {
    "max_tokens": ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict"),
    "temperature": ("temperature",),
    "seed": ("seed", "random_seed"),
    "stop": ("stop", "stop_sequences"),
    "logprobs": ("logprobs",),
    "top_logprobs": ("top_logprobs",),
    "response_format": ("response_format", "format"),
    "stream_options": ("stream_options", "stream_usage"),
}
"""What providers' models call each option."""
_WINDOW_FIELDS = ("num_ctx", "n_ctx", "max_input_tokens")
_NAME_FIELDS = ("model_name", "model", "model_id", "deployment_name")


class LangChainChat(ChatModel):
    """A LangChain chat model, or a Runnable that wraps one. A call's context is its config."""

    streams = True

    def __init__(self, model: Runnable[Any, Any]) -> None:
        super().__init__(_name(unwrapped(model)[0]))
        self._model, self._inner = model, _unbound(model)[0]
        self.learned = learned_about(model)
        settings = _settings(model)
        self._own = {option for option, names in _FIELDS.items() if not settings.keys().isdisjoint(names)}
        self._fields = set(type(self._inner).model_fields) if isinstance(self._inner, BaseChatModel) else set()
        self.max_tokens = _first_count(settings, _FIELDS["max_tokens"])
        self.context_window = _first_count(settings, _WINDOW_FIELDS)

    def call(self, request: ChatRequest, context: RunnableConfig) -> ChatReply:
        model, messages = self._configured(request), convert_to_messages(request.messages)
        if request.on_text is None:
            return self._read(request, model.invoke(messages, _unstreamed(context)))
        chunks = Chunks(request.on_text)
        for message in model.stream(messages, _without_event_streams(context)):
            _add(chunks, message)
        return chunks.reply(self, request)

    async def acall(self, request: ChatRequest, context: RunnableConfig) -> ChatReply:
        model, messages = self._configured(request), convert_to_messages(request.messages)
        if request.on_text is None:
            return self._read(request, await model.ainvoke(messages, _unstreamed(context)))
        chunks = Chunks(request.on_text)
        async for message in model.astream(messages, _without_event_streams(context)):
            _add(chunks, message)
        return chunks.reply(self, request)

    def can_send(self, option: str) -> bool:
        names = ("extra_body", "format") if option == "response_format" else _FIELDS.get(option, ())
        return option not in self._own and not self._fields.isdisjoint(names)

    def _configured(self, request: ChatRequest) -> Runnable[Any, Any]:
        """Return a copy of the model with the options set, each under the name that this model has for it."""
        update = {name: value for option, value in request.options.items() for name in _FIELDS[option]}
        if update.pop("stream_options", None):
            update["stream_usage"] = True
        if form := update.pop("response_format", None):
            # As a keyword, it would have ChatOpenAI parse the reply, and raise on one that was cut off.
            body = {**fields_of(getattr(self._inner, "extra_body", None)), "response_format": form}
            update |= {"extra_body": body, "format": form["json_schema"]["schema"]}
        if request.on_text:
            update["disable_streaming"] = getattr(self._inner, "disable_streaming", False)
        elif self._own and not getattr(self._inner, "streaming", False):  # even if the user has left no option to set
            update["disable_streaming"] = True
        return with_options(self._model, update)

    def _secrets(self) -> Iterator[str]:
        for model in unwrapped(self._model):
            yield from (value.get_secret_value() for value in vars(model).values() if isinstance(value, SecretStr))

    def _read(self, request: ChatRequest, message: Any) -> ChatReply:
        usage = _checked(message).usage_metadata
        counts = (usage["input_tokens"], usage["output_tokens"]) if usage else (None, None)
        return self.reply(request, str(message.text), message.response_metadata, counts)


def _checked(message: Any) -> AIMessage:
    if not isinstance(message, AIMessage):
        raise TypeError(f"a chat model must return an AIMessage, not {type(message).__name__}")
    return message


def _add(chunks: Chunks, message: Any) -> None:
    """Add one chunk. Its `usage_metadata` counts only the tokens that no earlier chunk has."""
    usage = add_usage(chunks.fields.get("usage"), _checked(message).usage_metadata)
    chunks.add(str(message.text), {**message.response_metadata, "usage": usage})


def _unbound(model: Runnable[Any, Any]) -> tuple[Runnable[Any, Any], dict[str, Any]]:
    """Return what is inside `bind`, `with_retry` and `with_config`, and the keywords that were bound to it."""
    if not isinstance(model, RunnableBindingBase):
        return model, {}
    inner, keywords = _unbound(model.bound)
    return inner, {**keywords, **model.kwargs}


def _settings(model: Runnable[Any, Any]) -> dict[str, Any]:
    """Return what the user has set on a model, in any of the places that providers offer. Defaults are left out."""
    first = unwrapped(model)[0]
    names = first.model_fields_set if isinstance(first, BaseModel) else ()
    given = {name: getattr(first, name, None) for name in names} | _unbound(model)[1]
    for nested in ("model_kwargs", "extra_body", "options"):
        given |= fields_of(given.get(nested))
    given["max_input_tokens"] = fields_of(getattr(first, "profile", None)).get("max_input_tokens")
    return {name: value for name, value in given.items() if value is not None}


def _first_count(settings: Mapping[str, Any], names: tuple[str, ...]) -> int | None:
    """Return the first of these settings that is a number of tokens. Ollama's -1, for no limit, is not one."""
    return next((value for value in map(settings.get, names) if isinstance(value, int) and value > 0), None)


def _unstreamed(config: RunnableConfig) -> RunnableConfig:
    """Add the tag without which LangGraph shows every draft and critique to the end user."""
    return {**config, "tags": [*config.get("tags", []), "nostream"]}


def _without_event_streams(config: RunnableConfig) -> RunnableConfig:
    """Hide a streamed call from `astream_events`, whose `on_chat_model_stream` applications show as the answer.

    A wrapper such as `bind` merges in the context's config, so that is replaced too. A streamed call has a context of
    its own.
    """
    config = _unstreamed(config)
    if isinstance(callbacks := config.get("callbacks"), BaseCallbackManager):
        config["callbacks"] = others = callbacks.copy()
        for handler in callbacks.handlers:
            if hasattr(handler, "tap_output_iter"):
                others.remove_handler(handler)
    var_child_runnable_config.set(config)
    return config


def _name(model: Runnable[Any, Any]) -> str:
    names = (getattr(model, field, None) for field in _NAME_FIELDS)
    return next((name for name in names if name and isinstance(name, str)), model.get_name())
