"""Run the job of a command that writes one row for each of its questions."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from prostep.cli import options
from prostep.formats.questions import Question
from prostep.jobs.failures import Failure, stored_failure
from prostep.jobs.run import Tally, run_job
from prostep.jobs.work import Work


def complete_rows(
    prepare: Callable[[argparse.Namespace], Work],
    arguments: argparse.Namespace,
    questions: Sequence[Question],
    out: Path,
    inputs: Sequence[Any],
    failure: Callable[[dict[str, Any]], Failure | None] = stored_failure,
) -> Tally:
    """Write the rows that `out` lacks, up to `--limit`, and raise `IncompleteError` if any is left for another run."""
    with options.working(prepare, arguments, arguments.concurrency) as work:
        tally = run_job(
            work,
            questions,
            out,
            inputs=inputs,
            sources=[arguments.questions],
            limit=arguments.limit,
            failure=failure,
            may_give_up=True,
        )
    tally.check()
    return tally
