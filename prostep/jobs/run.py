"""The loop of every resumable command."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prostep.jobs.journal import journal
from prostep.jobs.progress import progress
from prostep.jobs.work import Work


@dataclass(frozen=True)
class Tally:
    wanted: int
    """The items within the limit."""
    kept: int
    """Those of them that an earlier run had done."""


def run_job(
    work: Work,
    items: Sequence[Any],
    out: Path,
    *,
    inputs: Sequence[Any],
    sources: Collection[Path] = (),
    limit: int | None = None,
    failed: Callable[[dict[str, Any]], bool] = lambda row: False,
    on_row: Callable[[int, dict[str, Any]], None] = lambda position, row: None,
) -> Tally:
    """Write a row to `out` for each of the first `limit` items that has none yet, or a `failed` one.

    `inputs` holds, for each item, all of it that its row depends on. `sources` are files that `out` must not be.
    """
    wanted = len(items[:limit])
    with journal(out, inputs, work.settings, sources=sources, failed=failed) as lines:
        todo = [position for position in lines.todo if position < wanted]
        for number, row in progress(work.rows([items[position] for position in todo]), wanted, wanted - len(todo)):
            lines.add(todo[number], row)
            on_row(todo[number], row)
    return Tally(wanted, wanted - len(todo))
