"""The base of every chat model: its requests, its replies, and what has been learned about its server."""

import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from prostep.models.chat import truncation
from prostep.models.chat.failures import Cause, classify, message_of
from prostep.models.chat.replies import Ending, constrains_decoding, ending_of, fields_of, is_from_ollama
from prostep.runtime.tasks import Service, Usage
from prostep.schema.steps import Message
from prostep.text.redaction import redact

MAX_TOKENS = 400
"""The reply limit that a model starts with, unless its user has set one."""
MAX_CONCURRENCY = 64
LIMIT_OPTIONS = frozenset({"max_tokens", "max_completion_tokens"})


@dataclass(frozen=True)
class ChatRequest:
    """One call to a chat model."""

    messages: tuple[Message, ...]
    options: Mapping[str, Any]
    """By OpenAI's names, such as `max_tokens`, `temperature`, `stop` and `logprobs`. A model may ignore any of them."""
    reserve: int = MAX_TOKENS
    """The output tokens that the budget must have room for."""
    on_text: Callable[[str], None] | None = None
    """If set, the reply is streamed, and this is given each chunk's text. It raises to drop the call."""


@dataclass(frozen=True)
class Token:
    """One token of a reply."""

    text: str
    logprobs: Mapping[str, float]
    """Of this token, and of the likeliest others at its position."""


@dataclass(frozen=True)
class ChatReply(Usage):
    """What a chat model wrote, and how it ended."""

    text: str
    cut_off: bool = False
    """Whether it was stopped before its end, for any reason."""
    tokens: Sequence[Token] = field(default=(), repr=False)
    ending: Ending = Ending.WHOLE
    truncated_to: int | None = None
    """The size of the context window, if the server dropped a part of the prompt to fit it."""
    can_constrain: bool = False
    """Whether it came from a server that is known to hold any model to a JSON schema."""


@dataclass
class Learned:
    """What earlier calls have shown about a model and its server."""

    refused: set[str] = field(default_factory=set)
    reply_limit: int = MAX_TOKENS
    """The limit that has left the model room to think."""
    context_window: int | None = None
    needs_json: bool = False
    """Whether the model has failed to keep a form of reply, on a server that can hold it to one."""


_learned: dict[int, Learned] = {}


def learned_about(model: object) -> Learned:
    """Return what is known of a framework's model. It is kept while the model lives, however often that is wrapped."""
    if id(model) not in _learned:
        weakref.finalize(model, _learned.pop, id(model), None)
    return _learned.setdefault(id(model), Learned())


class ChatModel(Service):
    """A service from `ChatRequest` to `ChatReply`."""

    takes_prompts = True
    streams = False
    """Whether it heeds a request's `on_text`."""
    max_tokens: int | None = None
    """The user's own limit on a reply, which is never raised."""
    context_window: int | None = None
    """The tokens that a prompt and its reply may have together, if the user's settings say."""

    def __init__(self, name: str, max_concurrency: int = MAX_CONCURRENCY) -> None:
        super().__init__(max_concurrency)
        self.name = name
        self.learned = Learned()

    def estimate(self, request: ChatRequest) -> Usage:
        """Return the most that a request should cost. Three bytes a token is on the safe side for ordinary text."""
        size = sum(len(text.encode(errors="replace")) // 3 + 8 for _, text in request.messages)
        return Usage(input_tokens=size, output_tokens=request.reserve)

    def can_send(self, option: str) -> bool:
        """Return whether the client has a way to send an option, and the user has not set it on the model."""
        return True

    def accepted(self, options: Mapping[str, Any], refused: Collection[str]) -> dict[str, Any]:
        """Return the options to send: those that can be sent and have not been refused."""
        sent = {name: value for name, value in options.items() if self.can_send(name) and name not in refused}
        stand_ins = {
            "max_completion_tokens": "max_tokens" in refused and options["max_tokens"],
            "top_logprobs": sent.get("logprobs") and 5,
        }
        return sent | {n: value for n, value in stand_ins.items() if value and self.can_send(n) and n not in refused}

    def reply(
        self, request: ChatRequest, text: str, fields: Mapping[str, Any], usage: tuple[int | None, int | None]
    ) -> ChatReply:
        """Build a reply from its text, the response's other fields, and the token counts if the server gave them."""
        ending, output_tokens = ending_of(fields), usage[1] or len(text) // 4
        return ChatReply(
            text,
            cut_off=ending is not Ending.WHOLE,
            tokens=_tokens(fields.get("logprobs")),
            ending=ending,
            truncated_to=self._truncated_to(request, fields, usage[0], output_tokens) if usage[0] else None,
            can_constrain=constrains_decoding(fields),
            input_tokens=usage[0] or self.estimate(request).input_tokens,
            output_tokens=output_tokens,
        )

    def overflows(self, error: Exception) -> bool:
        return classify(error).cause is Cause.PROMPT_TOO_LONG

    def describe(self, error: Exception) -> str:
        """Return an error's message, fit to print: servers like to quote the key back."""
        message = message_of(error)
        for secret in filter(None, self._secrets()):
            message = message.replace(secret, "***")
        return redact(" ".join(message.split()))[:300]

    def _secrets(self) -> Iterable[str]:
        return ()

    def _truncated_to(self, request: ChatRequest, fields: Mapping[str, Any], read: int, written: int) -> int | None:
        missing = truncation.is_missing_text(request.messages, read)
        if not is_from_ollama(fields):
            return read if missing else None
        if not missing:  # such counts can also come by chance, so nothing is learned from them
            return truncation.filled_ollama_window(read, written, self.learned.context_window or self.context_window)
        self.learned.context_window = truncation.ollama_window(read)
        return self.learned.context_window


def _tokens(logprobs: object) -> list[Token]:
    """Read OpenAI's log-probabilities, or Ollama's, which are the same list with nothing around it."""
    items = logprobs if isinstance(logprobs, list) else fields_of(logprobs).get("content") or []
    return [_token(item) for item in map(fields_of, items) if "token" in item]


def _token(item: Mapping[str, Any]) -> Token:
    """Read one token. JSON has no minus infinity, so servers send null for a token that has no chance."""
    rivals = [*(item.get("top_logprobs") or []), item]
    return Token(item["token"], {one["token"]: one["logprob"] for one in rivals if one.get("logprob") is not None})
