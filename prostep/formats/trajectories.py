"""Read and write trajectories: our own, and other agents'."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, get_args

from prostep.formats import transcripts
from prostep.formats.passages import passage_text
from prostep.formats.results import result_from_row
from prostep.schema.steps import MAX_STEPS, AnswerKind, Passage, Step, Trajectory
from prostep.storage import tables
from prostep.storage.rows import Row
from prostep.storage.text_files import check_size, open_text, read_text

# A title may hold brackets, balanced or not. Its length is bounded, so that one left open is not sought to the end.
_DOCUMENT = re.compile(
    r"(?:^|\s)Doc \d+ ?\(Title: ((?:[^()\n]|\((?:[^()\n]|\([^()\n]*\))*\)){0,500}|[^\n]{0,500}?)\) ?"
)


def read_trajectories(path: Path) -> Iterator[tuple[str | None, Trajectory]]:
    """Yield the id and trajectory of each result or other agent's row. Labels and gold answers are not read."""
    for row in trajectory_rows(path):
        yield row.text("trajectory_id", "id") or None, trajectory_from_row(row)


def trajectory_rows(path: Path) -> Iterator[Row]:
    """Yield a row with `steps` for each trajectory. A `.txt` file, or an array of messages, is one trajectory."""
    if path.suffix.lower() == ".txt" and not _opens_as_json(path):
        check_size(path, path.stat().st_size, 2**24)
        yield transcripts.with_steps(Row({"text": read_text(path)}, str(path)))
        return
    rows = tables.read_table(path, ("steps", "messages", *transcripts.TEXT_FIELDS))
    for row in rows:
        if "role" in row.fields and row.fields.keys() & {"content", "tool_calls"}:
            yield from _conversations(chain([row], rows))
        else:
            yield transcripts.with_steps(row)


def _opens_as_json(path: Path) -> bool:
    with open_text(path) as file:
        return file.read(1000).lstrip().startswith(("{", "[{", "[\n"))


def _conversations(messages: Iterable[Row]) -> Iterator[Row]:
    """Group bare messages into rows, one for each array that they came in."""
    found: list[Row] = []
    for message in messages:
        if message.place.endswith(", item 1") or not found:
            found.append(Row({"messages": []}, message.place))
        found[-1].fields["messages"].append(message.fields)
    return map(transcripts.with_steps, found)


def trajectory_from_row(row: Row) -> Trajectory:
    """Return the trajectory in a row that has `steps`, without any verdicts that it holds."""
    if row.get("steps") is None:
        raise row.error(f"no 'steps' field, no 'messages', and no text with <search> or <answer> (found: {row.names})")
    if len(items := row.rows("steps")) > MAX_STEPS:
        raise row.error(f"{len(items)} steps, and the limit is {MAX_STEPS}")
    if "sources" in row.fields and "format" in row.fields:
        result = result_from_row(row)
        steps = [
            Step(step.thought, step.search, step.answer, step.passages, kind=step.kind, source=step.source)
            for step in result.steps
        ]
        return Trajectory(result.question, tuple(steps))
    steps = [_step(item, number) for number, item in enumerate(items, 1)]
    history = tuple((turn.text("role"), turn.text("text")) for turn in row.rows("earlier_turns"))
    return Trajectory(row.text("question", required=True), tuple(steps), history)


def trajectory_to_dict(trajectory: Trajectory) -> dict[str, Any]:
    """Return a row that `trajectory_from_row` reads back."""
    return {
        "question": trajectory.question,
        "steps": [
            {
                "thought": step.thought,
                "search": step.search,
                "answer": step.answer,
                "documents": [{"id": item.id, "title": item.title, "text": item.text} for item in step.passages],
                **({"kind": step.kind} if step.kind != "whole" else {}),
                **({"source": step.source} if step.source else {}),
            }
            for step in trajectory.steps
        ],
    }


def _step(row: Row, number: int) -> Step:
    answer = row.text("answer") if row.text("answer") or row.get("step_type") == "answer" else None
    answer = "" if answer is None and row.get("kind") == "refusal" else answer
    search, documents = row.text("search", "query") or None, _documents(row, number)
    if answer is not None and (search or documents):
        raise row.error("a step has one action; put the search and its documents in a step before the answer")
    source = row.get("source") if search and isinstance(row.get("source"), str) else None
    kind: AnswerKind = row.get("kind") if answer is not None and row.get("kind") in get_args(AnswerKind) else "whole"
    return Step(row.text("think", "thought"), search, answer, documents, kind=kind, source=source or None)


def _documents(row: Row, step: int) -> tuple[Passage, ...]:
    """Return a step's passages, from a list of texts or objects, or from one text like `Doc 1(Title: T) text`."""
    field = "documents" if "documents" in row.fields else "passages"
    documents = row.get(field) or ""
    found: list[tuple[str, str, str]]
    if isinstance(documents, list) and all(isinstance(item, str) for item in documents):
        heads = ((_DOCUMENT.match(item), item) for item in documents)
        found = [("", head[1], item[head.end() :]) if head else ("", "", item) for head, item in heads]
    elif isinstance(documents, str):
        untitled, *parts = _DOCUMENT.split(documents)
        found = [("", "", untitled), *(("", title, text) for title, text in zip(parts[::2], parts[1::2], strict=True))]
    else:
        found = [(item.text("id", "_id"), item.text("title"), passage_text(item)) for item in row.rows(field)]
    kept = [item for item in found if item[2].strip()]
    return tuple(
        Passage(text.strip(), title.strip('"'), id or f"{step}.{n}") for n, (id, title, text) in enumerate(kept, 1)
    )


def prefixes(row: Row) -> Iterator[Trajectory]:
    """Yield each step of a row's trajectories, as a trajectory that ends with that step."""
    for trajectory in map(trajectory_from_row, row.rows("trajectories") if "trajectories" in row.fields else [row]):
        yield from (trajectory.first(count + 1) for count in range(len(trajectory.steps)))
