"""The errors that a user can act on. Each message is one line that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager


class ProStepError(Exception):
    """The base class of every error that prostep raises on purpose."""


class InputError(ProStepError, ValueError):
    """A question, a setting or a file cannot be used. It is also a `ValueError`."""


class ModelError(ProStepError):
    """A model cannot be loaded or refuses every call, so trying again would not help."""


class UnreachableError(ProStepError):
    """A model's server stayed down or overloaded through every retry."""


class MissingExtraError(ProStepError, ImportError):
    """An optional dependency is not installed. The message has the command to run. It is also an `ImportError`."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into a `MissingExtraError` that says how to install `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed; it comes with the '{extra}' extra: pip install \"prostep[{extra}]\""
        ) from error
