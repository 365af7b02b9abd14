"""What every chat model behind an API has in common."""

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from prostep.models.chat.failures import is_too_long
from prostep.runtime.tasks import Service, Usage
from prostep.schema.steps import Message
from prostep.text.redaction import redact

MAX_TOKENS = 400
MAX_CONCURRENCY = 64

_refused: dict[int, set[str]] = {}


@dataclass(frozen=True)
class ChatRequest:
    messages: tuple[Message, ...]
    options: Mapping[str, Any]
    """OpenAI's names: `max_tokens`, `temperature`, `seed`, `stop`, `logprobs`. A model may ignore any of them."""


@dataclass(frozen=True)
class Token:
    text: str
    logprobs: Mapping[str, float]
    """Of this token, and of the likeliest others at its position."""


@dataclass(frozen=True)
class ChatReply(Usage):
    text: str
    cut_off: bool = False
    tokens: Sequence[Token] = field(default=(), repr=False)


class ChatModel(Service):
    """A service from `ChatRequest` to `ChatReply`. It remembers which options its server refuses."""

    takes_prompts = True

    def __init__(self, name: str, max_concurrency: int = MAX_CONCURRENCY) -> None:
        super().__init__(max_concurrency)
        self.name = name
        self.refused: set[str] = set()

    def estimate(self, request: ChatRequest) -> Usage:
        """The server's tokenizer is unknown. Three bytes a token is on the safe side for ordinary text."""
        size = sum(len(text.encode(errors="replace")) // 3 + 8 for _, text in request.messages)
        limit = request.options.get("max_tokens") or request.options.get("max_completion_tokens") or MAX_TOKENS
        return Usage(input_tokens=size, output_tokens=limit)

    def reply(
        self, request: ChatRequest, text: str, choice: Mapping[str, Any], usage: tuple[int | None, int | None]
    ) -> ChatReply:
        """A reply from its text, an OpenAI-style choice, and the token counts where the server gave them."""
        return ChatReply(
            text,
            cut_off=str(choice.get("finish_reason")).lower() in ("length", "max_tokens"),
            tokens=[_token(item) for item in (choice.get("logprobs") or {}).get("content") or []],
            input_tokens=usage[0] or self.estimate(request).input_tokens,
            output_tokens=usage[1] or len(text) // 4,
        )

    def overflows(self, error: Exception) -> bool:
        return is_too_long(error)

    def describe(self, error: Exception) -> str:
        """An error's message, fit to print: servers like to quote the key back."""
        return redact(" ".join(str(error).split()) or type(error).__name__)[:300]

    def accepted(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options, less those that the server has refused."""
        options = dict(options)
        if "max_tokens" in self.refused:
            options["max_completion_tokens"] = options["max_tokens"]
        if options.get("logprobs") and "logprobs" not in self.refused:
            options["top_logprobs"] = 5
        return {name: value for name, value in options.items() if name not in self.refused}


def refused_by(model: object) -> set[str]:
    """The options that a framework's model has refused. They are kept while it lives, however often it is wrapped."""
    if id(model) not in _refused:
        weakref.finalize(model, _refused.pop, id(model), None)
    return _refused.setdefault(id(model), set())


def _token(item: Mapping[str, Any]) -> Token:
    """JSON has no minus infinity, so servers send null for a token that has no chance."""
    rivals = [*(item.get("top_logprobs") or []), item]
    return Token(item["token"], {one["token"]: one["logprob"] for one in rivals if one.get("logprob") is not None})
