"""Describe the slow part of a long job, which runs in this process or on a cluster."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Work:
    """A job whose models are loaded."""

    settings: Any
    """All that a row depends on besides its item. The journal is tied to it."""
    rows: Callable[[Sequence[Any]], Iterable[tuple[int, dict[str, Any]]]]
    """From items to their rows, each with its item's position, as they finish."""
