"""One exchange with a chat model, with all that can go wrong in it."""

import asyncio
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from prostep.errors import ModelError
from prostep.models.chat.base import MAX_TOKENS, ChatModel, ChatReply, ChatRequest
from prostep.models.chat.failures import is_too_long, status_of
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

WHOLE = sys.maxsize
"""The room for passages in a prompt from which nothing is cut."""

_MIN_CHARS = 250
_MARGIN = 0.95
_MAX_TRIES = 3
_LONGEST_PAUSE = 20.0
_NO_SUCH_MODEL = re.compile(
    r"(invalid|unknown|no such|not a valid) model|model\b.{0,80}(not found|not exist)", re.IGNORECASE
)
_REFUSALS = {
    401: "refused the API key",
    402: "asks for payment",
    403: "refused access",
    404: "was not found; check the model's name and URL",
}


class Unreadable(Exception):
    """A reply is not in the form that was asked for."""


class PromptError(ModelError):
    """A model failed on one prompt, as a content filter makes it do. Other questions may still be answered."""


def chat_with_retries(
    model: ChatModel,
    prompt: Callable[[int], Sequence[Message]],
    read: Callable[[ChatReply], T],
    reminder: str = "",
    *,
    max_chars: int = WHOLE,
    **options: Any,
) -> Task[T]:
    """Ask until `read` accepts the reply. `prompt` is given the room for passages, which shrinks if it must."""
    whole = list(prompt(WHOLE))
    limit, tries, retry, pause = MAX_TOKENS, 0, False, 0.0
    nudge, failure = "", CallFailed()
    while tries < _MAX_TRIES:
        messages = whole if max_chars == WHOLE else list(prompt(max_chars))
        size = sum(len(text) for _, text in messages[1:])
        *earlier, (role, text) = messages
        cut = "" if messages == whole else f"passages or earlier turns were cut to fit the prompt of {model.name}"
        request = ChatRequest((*earlier, (role, text + nudge)), model.accepted({**options, "max_tokens": limit}))
        is_retry, retry = retry, False
        try:
            if is_retry and isinstance(failure, Unreachable):  # the pause takes the retry, so none is waited in vain
                yield from call(PAUSE, pause, retry=True)
                is_retry = False
            reply = yield from call(model, request, retry=is_retry, warning=cut)
        except OutOfRetries:
            break
        except PromptOverLimit as refusal:
            if max_chars <= _MIN_CHARS:
                raise PromptError(f"{model.name} was not called: {refusal}") from None
            max_chars = int(min(max_chars, size) * refusal.fits * _MARGIN)
            continue
        except OutOfBudget as refusal:
            if refusal.last and refusal.limit == "tokens" and max_chars > _MIN_CHARS:
                max_chars, limit = min(max_chars, size) // 2, max(limit * 3 // 4, 64)
                continue
            if isinstance(failure, Unreachable):  # the server is the cause, and the budget only what it used up
                break
            raise
        except Exception as error:
            status = status_of(error)
            named = _options_named(str(error), request.options) if status in (400, 422) else set()
            if is_too_long(error):
                if max_chars <= _MIN_CHARS:
                    raise _fatal(model, error) from None
                max_chars = min(max_chars, size) // 2
                limit = min(limit, max(limit // 2, MAX_TOKENS))
            elif limit > MAX_TOKENS and any(name.startswith("max_") for name in named):
                limit //= 2  # it took a lower limit before, so it refuses the number and not the option
            elif named:
                model.refused.update(named)
            elif may_pass(error):
                failure = Unreachable(f"{model.name} did not answer: {model.describe(error)}")
                tries, retry, pause = tries + 1, True, pause_after(error, tries + 1)
            else:
                raise _fatal(model, error) from None  # the cause may quote a key
            continue
        try:
            return read(reply)
        except Unreadable as error:
            tries, retry = tries + 1, True
            failure = CallFailed(f"{model.name} {'was cut off and ' if reply.cut_off else ''}{error}")
            if reply.cut_off:
                limit *= 4
            else:
                nudge = f"\n\n{reminder} (Try {tries + 1}.)"  # numbered, so that no cache repeats the reply
    raise failure


def may_pass(error: Exception) -> bool:
    """Whether waiting may help. Clients share no base class for a lost connection, but they do name it alike."""
    if status := status_of(error):
        return status in (408, 409, 429) or status >= 500
    return any(re.search("Timeout|Connect|Transport", kind.__name__) for kind in type(error).__mro__)


def _options_named(message: str, options: Mapping[str, Any]) -> set[str]:
    return {name for name in options if re.search(rf"\b{name}\b", message)}


def _fatal(model: ChatModel, error: Exception) -> ModelError:
    status = status_of(error)
    cause = _REFUSALS.get(404 if status == 400 and _NO_SUCH_MODEL.search(str(error)) else status or 0)
    return (ModelError if cause else PromptError)(f"{model.name} {cause or 'failed'}: {model.describe(error)}")


def pause_after(error: Exception, tries: int) -> float:
    asked = str(getattr(getattr(error, "response", None), "headers", {}).get("retry-after", ""))
    return min(float(asked), _LONGEST_PAUSE) if re.fullmatch(r"\d+(\.\d+)?", asked) else 0.25 * 2.0**tries


class _Pause(Service):
    is_model = False

    def call(self, request: float, context: Any) -> None:
        time.sleep(request)

    async def acall(self, request: float, context: Any) -> None:
        await asyncio.sleep(request)


PAUSE = _Pause()
