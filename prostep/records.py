"""Questions and trajectories, as they come in files."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from prostep.errors import InputError
from prostep.files import Row, read_rows, read_text
from prostep.results import Result
from prostep.steps import Passage, Step, Trajectory

_DOCUMENT = re.compile(r"(?:^|\s)Doc \d+ ?\(Title: ((?:[^()\n]|\((?:[^()\n]|\([^()\n]*\))*\))*|[^\n]*?)\) ?")


@dataclass(frozen=True)
class Question:
    """Only `text` ever goes to a policy or a verifier. The rest is for scoring and labelling."""

    text: str
    id: str | None = None
    answers: tuple[str, ...] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def gold_ids(self) -> list[str]:
        """The passages that the answer needs, where the data set names them."""
        return [str(id) for id in self.metadata.get("gold_ids") or []]


def read_questions(path: Path) -> list[Question]:
    """From JSON Lines or a JSON array; from a `.txt` file, one question a line."""
    if path.suffix.lower() == ".txt":
        questions = [Question(line.strip()) for line in read_text(path).splitlines() if line.strip()]
    else:
        questions = [question_from_row(row) for row in read_rows(path)]
    if not questions:
        raise InputError(f"{path} holds no questions")
    return questions


def read_trajectories(path: Path) -> Iterator[tuple[str | None, Trajectory]]:
    """Our own results, or other agents' rows, each with its id. Their labels and gold answers are not read."""
    for row in read_rows(path):
        yield row.text("trajectory_id", "id") or None, trajectory_from_row(row)


def trajectory_from_row(row: Row) -> Trajectory:
    if "sources" in row.fields and "format" in row.fields:
        result = result_from_row(row)
        steps = [Step(step.thought, step.search, step.answer, step.passages) for step in result.steps]
        return Trajectory(result.question, tuple(steps))
    if "steps" not in row.fields:
        raise row.error(f"no 'steps' field (found: {', '.join(row.fields) or 'none'})")
    steps = [_step(item, number) for number, item in enumerate(row.rows("steps"), 1)]
    return Trajectory(row.text("question", required=True), tuple(steps))


def trajectory_to_dict(trajectory: Trajectory) -> dict[str, Any]:
    """A row that `trajectory_from_row` reads back."""
    return {
        "question": trajectory.question,
        "steps": [
            {
                "thought": step.thought,
                "search": step.search,
                "answer": step.answer,
                "documents": [{"id": item.id, "title": item.title, "text": item.text} for item in step.passages],
            }
            for step in trajectory.steps
        ],
    }


def result_from_row(row: Row) -> Result:
    try:
        return Result.from_dict(row.fields)
    except InputError as error:
        raise row.error(str(error)) from error


def question_from_row(row: Row) -> Question:
    golds = row.get("golden_answers", "answers", "answer")
    answers = () if golds is None else tuple(map(str, golds if isinstance(golds, list) else [golds]))
    metadata = row.get("metadata") if isinstance(row.get("metadata"), dict) else {}
    return Question(row.text("question", "query", required=True), row.text("id", "_id") or None, answers, metadata)


def _step(row: Row, number: int) -> Step:
    answer = row.text("answer") if row.text("answer") or row.get("step_type") == "answer" else None
    search = row.text("search") or None if answer is None else None
    return Step(row.text("think", "thought"), search, answer, _documents(row, number))


def _documents(row: Row, step: int) -> tuple[Passage, ...]:
    """A list of texts or of objects, or one text in the form `Doc 1(Title: T) text`."""
    documents = row.get("documents") or ""
    found: list[tuple[str, str, str]]
    if isinstance(documents, list) and all(isinstance(item, str) for item in documents):
        documents = "\n".join(item if _DOCUMENT.match(item) else f"Doc 1(Title: ) {item}" for item in documents)
    if isinstance(documents, str):
        untitled, *parts = _DOCUMENT.split(documents)
        found = [("", "", untitled), *(("", title, text) for title, text in zip(parts[::2], parts[1::2], strict=True))]
    else:
        found = [(item.text("id"), item.text("title"), item.text("text", "contents")) for item in row.rows("documents")]
    kept = [item for item in found if item[2].strip()]
    return tuple(
        Passage(text.strip(), title.strip('"'), id or f"{step}.{n}") for n, (id, title, text) in enumerate(kept, 1)
    )
