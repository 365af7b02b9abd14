"""How far a long job has come."""

from collections.abc import Iterable

from tqdm import tqdm

from prostep.runtime.tasks import T


def progress(items: Iterable[T], total: int, done: int = 0) -> Iterable[T]:
    """A bar on stderr, if that is a terminal."""
    return tqdm(items, total=total, initial=done, disable=None, leave=False)
