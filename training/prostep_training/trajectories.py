"""The steps in a row of `sample`, of `prostep ask`, or of another agent."""

from collections.abc import Iterator

from prostep.files import Row
from prostep.records import trajectory_from_row
from prostep.steps import Trajectory


def prefixes(row: Row) -> Iterator[Trajectory]:
    """Each step, with the steps before it."""
    for trajectory in map(trajectory_from_row, row.rows("trajectories") if "trajectories" in row.fields else [row]):
        yield from (trajectory.first(count + 1) for count in range(len(trajectory.steps)))
