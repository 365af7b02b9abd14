"""Run a resumable job. Every command that writes one row for each item uses this loop."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prostep.errors import ProStepError, UnreachableError
from prostep.jobs.failures import Failure, stored_failure
from prostep.jobs.journal import journal
from prostep.jobs.progress import progress
from prostep.jobs.work import Work

RUNS = 3
"""The number of runs that an item must fail in before a job may go on without it."""
_FEW = 0.1
"""The share of a job that may be given up. If more fails, the model is at fault and not the items."""

_LOG = logging.getLogger("prostep")


class IncompleteError(ProStepError):
    """Failed calls left some of a job's items for another run."""

    def __init__(self, out: Path, count: int, total: int, cause: str) -> None:
        super().__init__(
            f"{out}: {count} of {total} rows are unjudged or incomplete, the first because: {cause}; "
            "run the same command again to redo them"
        )


@dataclass(frozen=True)
class Tally:
    """What one run of a job did, and what it left for the next."""

    out: Path
    wanted: int
    """The items within the limit."""
    kept: int
    """Those of them that an earlier run had done."""
    failures: Sequence[Failure]
    """One for each item that the next run will do again."""

    def check(self) -> None:
        """Raise `IncompleteError` if any item is left for another run."""
        if self.failures:
            raise IncompleteError(self.out, len(self.failures), self.wanted, self.failures[0].cause)


def run_job(
    work: Work,
    items: Sequence[Any],
    out: Path,
    *,
    inputs: Sequence[Any],
    sources: Collection[Path] = (),
    limit: int | None = None,
    failure: Callable[[dict[str, Any]], Failure | None] = stored_failure,
    may_give_up: bool = False,
    on_row: Callable[[dict[str, Any]], None] = lambda row: None,
) -> Tally:
    """Write a row to `out` for each item that has none yet, or whose row shows a failure.

    Args:
        work: Computes the rows.
        items: All the job's items, in the order in which `out` ends up.
        out: The JSON Lines file, which may hold an earlier run's rows.
        inputs: For each item, all of it that its row depends on.
        sources: The files that were read, which `out` must not be.
        limit: How many of the first items to do. None is all.
        failure: Returns why a row should be done again, or None.
        may_give_up: Whether to keep the rows of a few items that fail in run after run, so that they cannot hold up the
            stages that follow.
        on_row: Is called with each new row once it is written.

    Returns:
        The counts and the failures. Call its `check` to raise on the failures.

    Raises:
        IncompleteError: If a model's server went down. The finished rows are kept.
        InputError: If `out` belongs to another job, or another process is writing it.
    """

    def redo(row: dict[str, Any]) -> bool:
        return not (may_give_up and row["job"].get("given_up")) and failure(row) is not None

    wanted = len(items[:limit])
    failed: dict[int, tuple[dict[str, Any], Failure]] = {}
    with journal(out, inputs, work.settings, sources=sources, failed=redo) as lines:
        todo = [position for position in lines.todo if position < wanted]
        kept, left = wanted - len(todo), len(todo)
        try:
            for number, row in progress(work.rows([items[position] for position in todo]), wanted, kept):
                if found := failure(row):
                    failed[todo[number]] = row, found
                lines.add(todo[number], row, failed=found is not None)
                on_row(row)
                left -= found is None
        except UnreachableError as outage:
            raise IncompleteError(out, left, wanted, str(outage)) from outage

        failures = [failed[position][1] for position in sorted(failed)]
        spent = all(lines.failed_runs[position] >= RUNS for position in failed)
        if may_give_up and failures and spent and _few(failures, wanted):
            for position, (row, _) in failed.items():
                lines.give_up(position, row)
            message = "%s: going on without redoing %d of %d rows, which failed in %d runs, the first because: %s"
            _LOG.warning(message, out, len(failures), wanted, RUNS, failures[0].cause)
            failures = []
    return Tally(out, wanted, kept, failures)


def _few(failures: Sequence[Failure], wanted: int) -> bool:
    """Return whether so little failed that it may be given up. One item counts as few, unless it is the only one."""
    return sum(failure.share for failure in failures) <= max(_FEW * wanted, min(1, wanted / 2))
