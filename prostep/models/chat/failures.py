"""Tell what a model server's error means, whichever client raised it."""

import re

_TOO_LONG = re.compile(
    r"context.(length|size|window|limit)|too (long|many tokens)|maximum.{0,30}length|reduce the length"
    r"|(input|prompt)s?\W+tokens?\b.{0,40}(exceed|must be)",
    re.IGNORECASE,
)


def status_of(error: Exception) -> int | None:
    """Return an error's HTTP status, if it has one."""
    status = getattr(error, "status_code", None) or getattr(getattr(error, "response", None), "status_code", None)
    return status if isinstance(status, int) else None


def is_too_long(error: Exception) -> bool:
    """Return whether the server refused a prompt for its size."""
    if status_of(error) == 429:  # one prompt can be over a whole minute's allowance, and then waiting cannot help
        return "request too large" in str(error).lower()
    return status_of(error) == 413 or (status_of(error) in (400, 422) and bool(_TOO_LONG.search(str(error))))
