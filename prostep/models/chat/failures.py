"""Classify a model's error, whichever client raised it.

No client or framework is imported here. Errors are read by their attributes and by the names of their classes.
"""

import re
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from enum import Enum, auto
from typing import Any

from prostep.models.chat.replies import fields_of


class Cause(Enum):
    """Why a call failed, which decides what is done next."""

    OPTION = auto()
    """The server or the client does not take an option that was sent."""
    PROMPT_TOO_LONG = auto()
    REPLY_LIMIT = auto()
    """The reply needs more tokens than it was allowed."""
    TRANSIENT = auto()
    """Waiting may help."""
    FILTERED = auto()
    """A content filter stopped this one prompt."""
    KEY = auto()
    PAYMENT = auto()
    ACCESS = auto()
    NO_SUCH_MODEL = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Failure:
    """What an error means."""

    cause: Cause
    options: frozenset[str] = frozenset()
    """The options that were refused."""
    retry_after: float | None = None
    """The seconds that the server asked the client to wait."""


class ErrorInReply(Exception):
    """An error in a response with status 200, from a gateway that had sent its status before the model failed."""

    def __init__(self, body: object) -> None:
        super().__init__(fields_of(body).get("message") or str(body))
        self.body = body
        self.status_code = _status_in(body) or 502


def _pattern(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.IGNORECASE)


_TOO_LONG = _pattern(
    r"context.(length|size|window|limit)",
    r"too (long|many tokens)",
    r"maximum.{0,30}length",
    r"reduce the length",
    r"(input|prompt)s?\W+tokens?\b.{0,40}(exceed|must be)",
)
_REPLY_LIMIT = _pattern("output limit was reached", r"max_tokens\W+must be greater than\W+thinking")
_FILTERED = _pattern("flagged", r"content.(filter|policy|management policy)")
_NO_CREDIT = _pattern("insufficient_quota", "credit balance is too low")
_BAD_KEY = _pattern(r"api.key.(not valid|invalid|expired)", "authentication (method|failed)")
_NO_SUCH_MODEL = _pattern(
    "(invalid|unknown|no such|not a valid) model", r"model\b.{0,80}(not found|not exist)", "model identifier is invalid"
)
_NETWORK_CLASS = re.compile("Timeout|Connect|Transport")
_LIMIT_NAMES = "max_?(completion_?|output_?)?tokens|num_predict"
_SPELLINGS = {
    "max_tokens": _LIMIT_NAMES,
    "max_completion_tokens": _LIMIT_NAMES,
    "stop": "stop(_?sequences)?",
    "seed": "(random_)?seed",
    "logprobs": "(response_?)?logprobs",
    "response_format": "response_format|json_schema",
}
"""What providers call an option, where that is not always its name."""
_CAUSES = {401: Cause.KEY, 402: Cause.PAYMENT, 403: Cause.ACCESS, 404: Cause.NO_SUCH_MODEL}
_STATUS_BY_NAME = {
    # LangChain's neutral classes
    "ModelInvalidRequestError": 400,
    "ModelAuthenticationError": 401,
    "ModelPermissionDeniedError": 403,
    "ModelNotFoundError": 404,
    # botocore's class, and Bedrock's code
    "NoCredentialsError": 401,
    "ThrottlingException": 429,
    # The codes of a failed response of OpenAI's Responses API
    "rate_limit_exceeded": 429,
    "server_error": 500,
}
_QUOTED_INPUT = ("flagged_input", "input")
"""The fields of a body that repeat the prompt, whose words say nothing about the error."""
_MAX_CAUSES = 4


def classify(error: BaseException, options: Collection[str] = ()) -> Failure:
    """Return what an error means, from its status, its body and its classes. `options` are those that were sent."""
    chain = list(_chain(error))
    classes = {kind.__name__ for link in chain for kind in type(link).__mro__}
    status = next(filter(None, map(_status, chain)), None)
    text = " ".join(part for link in chain for part in (str(link), *_strings(_body(link))))
    # A client checks some requests itself, and then raises one of these where a server would send a 400.
    invalid = status in (400, 422) or (status is None and isinstance(error, TypeError | ValueError))

    if status == 402 or _NO_CREDIT.search(text):
        return Failure(Cause.PAYMENT)
    if "ModelRefusalError" in classes or ((invalid or status == 403) and _FILTERED.search(text)):
        return Failure(Cause.FILTERED)
    if invalid and _REPLY_LIMIT.search(text):
        return Failure(Cause.REPLY_LIMIT)
    # One prompt can be over a whole minute's allowance, and then waiting cannot help.
    oversized = status == 413 or (status == 429 and "request too large" in text.lower())
    if oversized or "ContextOverflowError" in classes or (invalid and _TOO_LONG.search(text)):
        return Failure(Cause.PROMPT_TOO_LONG)
    if invalid and _BAD_KEY.search(text):
        return Failure(Cause.KEY)
    if (invalid or status == 403) and (named := frozenset(name for name in options if _names(text, name))):
        return Failure(Cause.OPTION, named)
    if status in _CAUSES:
        return Failure(_CAUSES[status])
    if status == 400 and _NO_SUCH_MODEL.search(text):
        return Failure(Cause.NO_SUCH_MODEL)
    if status is None:  # clients share no base class for a lost connection, but they do name it alike
        transient = getattr(error, "is_retryable", False) or any(map(_NETWORK_CLASS.search, classes))
    else:
        transient = status in (408, 409, 429) or status >= 500
    if not transient:
        return Failure(Cause.OTHER)
    waits = (_retry_after(link) for link in chain)
    return Failure(Cause.TRANSIENT, retry_after=next((wait for wait in waits if wait is not None), None))


def message_of(error: BaseException) -> str:
    """Return an error's message, with the cause that a gateway or a client left in its body."""
    message, body = str(error) or type(error).__name__, _error_in(_body(error))
    details = (body.get("message"), fields_of(body.get("metadata")).get("raw"))
    return ": ".join([message, *(str(detail) for detail in details if detail and str(detail) not in message)])


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error and those that it was raised from, since frameworks wrap their clients' errors."""
    for _ in range(_MAX_CAUSES):
        if error is not None:
            yield error
            error = error.__cause__


def _body(error: BaseException) -> object:
    """Return the parsed response that a client keeps in its error, or that LangChain raises as a `ValueError`."""
    places = [*(getattr(error, name, None) for name in ("body", "details", "response")), *error.args[:1]]
    return next((place for place in places if isinstance(place, list) or fields_of(place)), None)


def _error_in(body: object) -> Mapping[str, Any]:
    """Return the object in a body that describes the error. Gemini sends a list of one."""
    fields = fields_of(body[0] if isinstance(body, list) and body else body)
    return fields_of(fields.get("error") or fields.get("Error")) or fields


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    parts = value if isinstance(value, list) else [v for k, v in fields_of(value).items() if k not in _QUOTED_INPUT]
    for part in parts:
        yield from _strings(part)


def _status(error: BaseException) -> int | None:
    """Return an error's HTTP status, or the one that its class or its code stands for."""
    status = getattr(error, "status_code", None)
    if status == -1:  # Ollama's, for an error in the middle of a stream
        return 500
    found = (
        status,
        getattr(error, "code", None),
        getattr(getattr(error, "response", None), "status_code", None),
        _status_in(_body(error)),
        *(_STATUS_BY_NAME.get(kind.__name__) for kind in type(error).__mro__),
    )
    return next(filter(None, map(_error_status, found)), None)


def _status_in(body: object) -> int | None:
    error = _error_in(body)
    code = error.get("code") or error.get("Code")
    aws = fields_of(fields_of(body).get("ResponseMetadata")).get("HTTPStatusCode")
    return _STATUS_BY_NAME.get(str(code)) or _error_status(code) or _error_status(aws)


def _error_status(value: object) -> int | None:
    return int(str(value)) if re.fullmatch(r"[45]\d\d", str(value)) else None


def _names(text: str, option: str) -> bool:
    return bool(re.search(rf"\b({_SPELLINGS.get(option, option)})\b", text, re.IGNORECASE))


def _retry_after(error: BaseException) -> float | None:
    """Return the seconds to wait, from the response's headers or from the `RetryInfo` in Google's body."""
    headers = getattr(getattr(error, "response", None), "headers", None) or {}
    details = _error_in(_body(error)).get("details")
    delays = [fields_of(item).get("retryDelay") for item in details] if isinstance(details, list) else []
    asked = [(headers.get("retry-after-ms"), 0.001), (headers.get("retry-after"), 1), *((one, 1) for one in delays)]
    for value, unit in asked:
        if number := re.fullmatch(r"(\d+(?:\.\d+)?)s?", str(value)):
            return float(number[1]) * unit
    date = parsedate_tz(str(headers.get("retry-after", "")))
    return max(0.0, mktime_tz(date) - time.time()) if date else None
