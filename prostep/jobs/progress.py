"""Show how far a long job has come."""

from collections.abc import Iterable

from tqdm import tqdm

from prostep.runtime.tasks import T


def progress(items: Iterable[T], total: int, done: int = 0) -> Iterable[T]:
    """Return the items, and show a progress bar as they are taken if stderr is a terminal."""
    return tqdm(items, total=total, initial=done, disable=None, leave=False)


def in_order(finished: Iterable[tuple[int, T]], total: int) -> list[T]:
    """Return the results of work that finishes in any order, by their positions, and show progress meanwhile."""
    results = dict(progress(finished, total))
    return [results[number] for number in range(total)]
