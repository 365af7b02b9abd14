"""Write a long job's output so that it survives a kill: one line for each input row, put in order at the end."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from prostep.errors import InputError
from prostep.storage.cache import digest
from prostep.storage.writing import json_line, writable, write_rows


class Journal:
    """An open output file. Each line's `job` field names its job, its input row, and how many runs it failed in."""

    def __init__(
        self, file: IO[bytes], job: str, keys: Sequence[str], todo: list[int], failed_runs: Counter[int]
    ) -> None:
        self._file, self._job, self._keys = file, job, keys
        self.todo = todo
        """The positions of the input rows that have no line yet."""
        self.failed_runs = failed_runs

    def add(self, position: int, row: dict[str, Any], *, failed: bool = False) -> None:
        """Append the row for the input at `position`, and flush it."""
        self.failed_runs[position] += failed
        self._write(position, row, {"failed_runs": self.failed_runs[position]} if failed else {})

    def give_up(self, position: int, row: dict[str, Any]) -> None:
        """Replace a failed row's line by one that says so."""
        self._write(position, row, {"failed_runs": self.failed_runs[position], "given_up": True})

    def _write(self, position: int, row: dict[str, Any], notes: dict[str, Any]) -> None:
        mark = {"settings": self._job, "row": position, "input": self._keys[position], **notes}
        self._file.write(json_line({**row, "job": mark}))
        self._file.flush()


@contextmanager
def journal(
    path: Path,
    inputs: Sequence[Any],
    settings: Any,
    *,
    sources: Collection[Path] = (),
    failed: Callable[[dict[str, Any]], bool] = lambda row: False,
) -> Iterator[Journal]:
    """Open `path` to go on where an earlier run of this job stopped. Torn lines and `failed` rows are done again.

    Raises:
        InputError: If `path` is one of the `sources`, is being written, or was made from other `inputs` or `settings`.
    """
    if path.exists() and any(path.samefile(source) for source in sources if source.exists()):
        raise InputError(f"{path} is an input of this command; choose another --out")
    job, keys, target = digest(settings), [digest(item) for item in inputs], writable(path)
    lock = target.with_name(f".{target.name}.lock")
    try:
        held = FileLock(lock, timeout=0).acquire()
    except Timeout:
        raise InputError(f"another process is writing {path}") from None
    with held:
        try:
            done, failed_runs = _tidy(path, job, keys, failed) if path.exists() else (set(), Counter[int]())
            todo = [position for position in range(len(keys)) if position not in done]
            with path.open("ab") as file:
                yield Journal(file, job, keys, todo, failed_runs)
            _tidy(path, job, keys, lambda row: False)
        finally:
            with suppress(OSError):  # while it is held, so that it is never another process's lock that goes
                lock.unlink()


def _tidy(
    path: Path, job: str, keys: Sequence[str], failed: Callable[[dict[str, Any]], bool]
) -> tuple[set[int], Counter[int]]:
    """Rewrite the file with its sound lines, in the order of the input.

    Returns:
        The positions of those lines, and for each failed row the number of runs that it has failed in.
    """
    offsets: dict[int, int] = {}
    failed_runs = Counter[int]()
    with path.open("rb") as file:
        offset = 0
        for number, line in enumerate(file, 1):
            row = _parse(line, path, number)
            if row is not None:
                mark = row["job"]
                if mark["settings"] != job:
                    raise InputError(f"{path} was made with other settings or another corpus; choose another --out")
                if keys[mark["row"] : mark["row"] + 1] != [mark["input"]]:
                    raise InputError(f"{path} was made from other input (row {mark['row'] + 1}); choose another --out")
                if failed(row):
                    failed_runs[mark["row"]] = mark.get("failed_runs", 1)
                else:
                    offsets[mark["row"]] = offset
            offset += len(line)

    def rows() -> Iterator[Any]:
        with path.open("rb") as file:
            for position in sorted(offsets):
                file.seek(offsets[position])
                yield json.loads(file.readline())

    write_rows(path, rows())
    return set(offsets), failed_runs


def _parse(line: bytes, path: Path, number: int) -> dict[str, Any] | None:
    """Return a line's row, or None for a blank or torn line. Any other line that is not ours is an error."""
    try:
        row = json.loads(line)
    except (RecursionError, ValueError):
        ours = line.startswith(b'{"format"'[: len(line)])
        if not line.strip() or (ours and not line.endswith(b"\n")):
            return None
        if ours:  # whole, so it was edited, and may hold a person's work
            raise InputError(f"{path}, line {number}: not valid JSON; fix or delete that line") from None
        row = None
    match row:
        case {"job": {"settings": str(), "row": int(), "input": str()}}:
            return dict(row)
    raise InputError(f"{path} exists, and line {number} is not this command's output; choose another --out")
