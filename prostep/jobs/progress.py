"""Show how far a long job has come."""

from collections.abc import Iterable

from tqdm import tqdm

from prostep.runtime.run import by_position
from prostep.runtime.tasks import T


def progress(items: Iterable[T], total: int, done: int = 0) -> Iterable[T]:
    """Return the items, and show a progress bar as they are taken if stderr is a terminal."""
    return tqdm(items, total=total, initial=done, disable=None, leave=False)


def in_order(finished: Iterable[tuple[int, T]], total: int) -> list[T]:
    """Return numbered results in the order of their numbers, and show progress meanwhile."""
    return by_position(progress(finished, total))
