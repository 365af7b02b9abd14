"""Ask a chat model until its reply can be read, and decide what to do after each thing that goes wrong."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from prostep.errors import ModelError
from prostep.models.chat.base import ChatModel, ChatReply, ChatRequest
from prostep.models.chat.exchange import MARGIN, WHOLE, Exchange
from prostep.models.chat.failures import Cause, classify
from prostep.models.chat.json_replies import JsonForm
from prostep.models.chat.reasoning import was_thinking
from prostep.models.chat.replies import Ending
from prostep.runtime.tasks import (
    CallFailed,
    OutOfBudget,
    OutOfRetries,
    PromptOverLimit,
    Service,
    T,
    Task,
    Unreachable,
    call,
)
from prostep.schema.steps import Message

_MAX_TRIES = 3
_LONGEST_PAUSE = 120.0
"""Rate limits are by the minute. A server that asks for a longer pause than this is given up on."""
_FATAL = {
    Cause.KEY: "refused the API key",
    Cause.PAYMENT: "asks for payment",
    Cause.ACCESS: "refused access",
    Cause.NO_SUCH_MODEL: "was not found; check the model's name and URL",
}


class Unreadable(Exception):
    """A reply is not in the form that was asked for."""


class Rambling(Unreadable):
    """A reply is so far from its form that, if it was cut off, more room is unlikely to mend it."""


class Disallowed(Unreadable):
    """A reply keeps to its form, but makes a move that it was told not to make."""


class PromptError(ModelError):
    """A model failed on one prompt, as a content filter makes it do. Other questions may still be answered."""


class _FailedTry(Exception):
    """One of an exchange's tries has been spent."""

    def __init__(self, failure: CallFailed, *, pause: float | None = None, is_free: bool = False) -> None:
        self.failure, self.pause = failure, pause
        self.is_free = is_free
        """Whether the next try takes none of the question's retries."""


def chat_with_retries(
    model: ChatModel,
    prompt: Callable[[int], Sequence[Message]],
    read: Callable[[ChatReply], T],
    reminder: str = "",
    *,
    max_chars: int = WHOLE,
    schema: Mapping[str, Any] | None = None,
    json_form: JsonForm | None = None,
    **options: Any,
) -> Task[T]:
    """Ask until `read` accepts the reply, and return what it makes of it.

    Args:
        model: The model to ask.
        prompt: Builds the messages from the number of characters that passages may have, which shrinks if it must.
        read: Parses a reply, or raises `Unreadable`.
        reminder: What is added to the prompt after an unreadable reply.
        max_chars: The characters that passages may have at first.
        schema: A JSON schema that `read` understands too. After an unreadable reply, the server is asked to hold to it.
        json_form: What takes the place of `prompt` and `schema`, from the first try, once the model has written an
            unreadable reply on a server that constrains decoding.
        **options: Sampling options, by OpenAI's names. `max_tokens` asks for more room than a reply has at first.

    Raises:
        CallFailed: No try gave a usable reply.
        PromptError: The model refuses this prompt.
        ModelError: The model would refuse any prompt.
    """
    exchange = Exchange(model, prompt, max_chars, options, json_form)

    def usable(request: ChatRequest, reply: ChatReply, tries: int) -> T:
        if reply.ending is Ending.FILTERED:
            raise CallFailed(f"{model.name} refused to reply, or was stopped by a content filter")
        if reply.ending is Ending.ERROR:
            failure = Unreachable(f"{model.name} did not answer: its reply ended in an error")
            raise _FailedTry(failure, pause=_backoff(tries + 1))
        try:
            return read(reply)
        except Unreadable as error:
            thinking = was_thinking(reply)
            fault = f"was cut off and {error}{_own_limit(model)}" if reply.cut_off else error
            unread = CallFailed(f"{model.name} {fault}")
            lost_form = not reply.cut_off or (isinstance(error, Rambling) and not thinking)
            if lost_form and not isinstance(error, Disallowed):
                exchange.prefer_json(reply)
            if reply.cut_off and exchange.raise_limit(request, thinking=thinking):
                raise _FailedTry(unread, is_free=thinking) from None
            if not reminder:
                raise unread from None
            exchange.insist(reminder, tries + 1, None if reply.cut_off else schema)
            raise _FailedTry(unread) from None

    last: _FailedTry | None = None
    for tries in range(_MAX_TRIES):
        try:
            if last and last.pause is not None:  # the pause takes the retry, so none is waited in vain
                yield from call(PAUSE, last.pause, retry=True)
            retry = last is not None and last.pause is None and not last.is_free
            return usable(*(yield from _one_try(model, exchange, tries, retry=retry)), tries)
        except _FailedTry as failed:
            last = failed
        except OutOfRetries:
            break
        except OutOfBudget:
            if last and isinstance(last.failure, Unreachable):  # the server is the cause, and the budget its effect
                break
            raise
    assert last
    raise last.failure


def _one_try(model: ChatModel, exchange: Exchange, tries: int, *, retry: bool) -> Task[tuple[ChatRequest, ChatReply]]:
    """Adjust the request until the model has read a whole prompt and replied. Return that request and its reply."""
    while True:
        request = exchange.request()
        is_retry, retry = retry, False
        try:
            reply: ChatReply = yield from call(model, request, retry=is_retry, warning=exchange.warning)
        except OutOfRetries:
            raise
        except PromptOverLimit as refusal:
            if not (exchange.shorten(refusal.fits * MARGIN) or exchange.lower_limit()):
                raise PromptError(f"{model.name} was not called: {refusal}") from None
        except OutOfBudget as refusal:
            if not (refusal.last and refusal.limit == "tokens" and exchange.fit_budget()):
                raise
        except Exception as error:
            if problem := _adjust(model, exchange, request, error, tries):
                raise problem from None  # the cause may quote a key
        else:
            exchange.learn(reply)
            if not reply.truncated_to and reply.ending is not Ending.CONTEXT_FULL:
                return request, reply
            if not (exchange.fit_window(reply.truncated_to) if reply.truncated_to else exchange.shorten(0.5)):
                raise PromptError(f"{model.name} has too small a context window for the question and its reply")


def _adjust(
    model: ChatModel, exchange: Exchange, request: ChatRequest, error: Exception, tries: int
) -> Exception | None:
    """Change the next request so that it avoids an error. If no change can, return the exception to raise."""
    failure = classify(error, request.options)
    match failure.cause:
        case Cause.OPTION:
            exchange.drop(failure.options)
        case Cause.OTHER if "response_format" in request.options:  # the model has replied without it before
            exchange.drop(frozenset({"response_format"}))
        case Cause.PROMPT_TOO_LONG if exchange.fit_server(request):
            pass
        case Cause.REPLY_LIMIT:
            cut_off = CallFailed(f"{model.name} was cut off before it wrote anything{_own_limit(model)}")
            return _FailedTry(cut_off, is_free=True) if exchange.raise_limit(request, thinking=True) else cut_off
        case Cause.TRANSIENT:
            down = Unreachable(f"{model.name} did not answer: {model.describe(error)}")
            too_long = (failure.retry_after or 0) > _LONGEST_PAUSE
            return down if too_long else _FailedTry(down, pause=pause_after(error, tries + 1))
        case cause:
            kind = ModelError if cause in _FATAL else PromptError
            return kind(f"{model.name} {_FATAL.get(cause, 'failed')}: {model.describe(error)}")
    return None


def _own_limit(model: ChatModel) -> str:
    return f"; raise its limit of {model.max_tokens} tokens a reply" if model.max_tokens else ""


def may_pass(error: Exception) -> bool:
    """Return whether waiting may help."""
    return classify(error).cause is Cause.TRANSIENT


def pause_after(error: Exception, tries: int) -> float:
    """Return the seconds to wait after so many failed tries: what the server asked for, or else a backoff."""
    asked = classify(error).retry_after
    return _backoff(tries) if asked is None else min(asked, _LONGEST_PAUSE)


def _backoff(tries: int) -> float:
    return 0.25 * 2.0**tries


class _Pause(Service):
    is_model = False

    def call(self, request: float, context: Any) -> None:
        time.sleep(request)

    async def acall(self, request: float, context: Any) -> None:
        await asyncio.sleep(request)


PAUSE = _Pause()
