"""Take credentials out of an error's message, before it is printed, stored or sent to a client."""

import re

_NAME = r"(?:password|passwd|pwd|secret|token|credentials?|signature|sig|key|authorization)"
_SECRETS = (
    (re.compile(r"(?<=://)[^\s]{1,512}@"), "***@"),
    (re.compile(r"([?&][\w.-]{1,64}=)[^\s&'\")]+"), r"\1***"),
    (re.compile(r"\b(sk-|Bearer |Basic (?=\S{12}))[\w*.+/=-]+"), r"\1***"),
    (re.compile(rf"({_NAME}(?:=|['\"]: ?|: (?=\S*\d)))(?:'[^']*'|\"[^\"]*\"|[^\s,;&]+)", re.IGNORECASE), r"\1***"),
)


def redact(message: str) -> str:
    """Return a message without its URLs' passwords and query values, its API keys, and whatever it calls a secret."""
    for pattern, replacement in _SECRETS:
        message = pattern.sub(replacement, message)
    return message


def describe(error: BaseException) -> str:
    """Return an exception's type and its redacted message."""
    return f"{type(error).__name__}: {redact(str(error))}"
