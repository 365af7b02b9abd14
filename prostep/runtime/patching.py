"""Replace a private name of another library for a while, where the library has no setting for the same effect."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prostep.errors import ProStepError


@contextmanager
def patched(name: str, value: Any, *, extra: str) -> Iterator[None]:
    """Set a dotted name to `value` inside a block, or during each call of a function that this decorates.

    Raises:
        ProStepError: If the library no longer has the name, since going on would lose the effect in silence.
            The message names `extra`, which holds the library to a release that has it.
    """
    path, _, attribute = name.rpartition(".")
    try:
        owner = pkgutil.resolve_name(path)
        original = getattr(owner, attribute)
    except (AttributeError, ImportError) as error:
        raise ProStepError(
            f"prostep needs {name}, which this release of {name.partition('.')[0]} lacks; "
            f'install one that has it: pip install "prostep[{extra}]"'
        ) from error
    setattr(owner, attribute, value)
    try:
        yield
    finally:
        setattr(owner, attribute, original)
