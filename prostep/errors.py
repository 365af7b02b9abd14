"""The errors that a user can act on. Each message is one line that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager


class ProStepError(Exception):
    """The base of every error that prostep raises on purpose."""


class InputError(ProStepError, ValueError):
    """A question, a setting or a file cannot be used."""


class ModelError(ProStepError):
    """A model cannot be loaded or refuses every call, so trying again would not help."""


class UnreachableError(ProStepError):
    """A model's server stayed down or overloaded through every retry."""


class MissingExtraError(ProStepError, ImportError):
    """An optional dependency is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that fixes it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed; it comes with the '{extra}' extra: pip install \"prostep[{extra}]\""
        ) from error
