"""Questions and trajectories, as they come in files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, get_args

from prostep import native, tables, transcripts
from prostep.corpus.readers import passage_text
from prostep.decoding import check_size, open_text, read_lines
from prostep.errors import InputError
from prostep.files import Row, read_rows, read_text
from prostep.results import Result
from prostep.steps import AnswerKind, Passage, Step, Trajectory

MAX_STEPS = 256
"""Of one trajectory. Each step is judged with all those before it, so the work grows as the square of this."""

_QUESTION_FIELDS = ("question", "query")
_LIST_FIELDS = ("golden_answers", "answers", "answer_aliases", "gold_ids")
"""In JSON or Parquet that was once a CSV file, each holds its list as text."""
# A title may hold brackets, balanced or not. Its length is bounded, so that one left open is not sought to the end.
_DOCUMENT = re.compile(
    r"(?:^|\s)Doc \d+ ?\(Title: ((?:[^()\n]|\((?:[^()\n]|\([^()\n]*\))*\)){0,500}|[^\n]{0,500}?)\) ?"
)


@dataclass(frozen=True)
class Question:
    """Only `text` ever goes to a policy or a verifier. The rest is for scoring and labelling."""

    text: str
    id: str | None = None
    answers: tuple[str, ...] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def covered(self) -> bool:
        """Whether the corpus answers it: it has a gold answer, and is not marked as unanswerable."""
        return bool(self.answers) and self.metadata.get("type") != "unanswerable"

    @property
    def gold_ids(self) -> list[str]:
        """The passages that the answer needs, where the data set names them."""
        return self._listed("gold_ids")

    @property
    def gold_titles(self) -> list[str]:
        return self._listed("gold_titles")

    def _listed(self, name: str) -> list[str]:
        return Row(dict(self.metadata), f"the question {self.id or self.text}").texts(name)


def read_questions(path: Path) -> list[Question]:
    """From a table in any form; from a `.txt` file, one question a line."""
    if path.suffix.lower() == ".txt":
        lines = map(str.strip, read_lines(path))
        questions = [Question(line) for line in lines if line and not tables.FENCE.fullmatch(line)]
    else:
        questions = [question_from_row(row) for row in tables.read_table(path, _QUESTION_FIELDS)]
    if not questions:
        raise InputError(f"{path} holds no questions")
    return questions


def read_trajectories(path: Path) -> Iterator[tuple[str | None, Trajectory]]:
    """Our own results, or other agents' rows, each with its id. Their labels and gold answers are not read."""
    for row in trajectory_rows(path):
        yield row.text("trajectory_id", "id") or None, trajectory_from_row(row)


def trajectory_rows(path: Path) -> Iterator[Row]:
    """Each with its `steps`, whatever form they came in. A `.txt` file, or an array of messages, is one trajectory."""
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
    """Each array of bare messages is one conversation."""
    found: list[Row] = []
    for message in messages:
        if message.place.endswith(", item 1") or not found:
            found.append(Row({"messages": []}, message.place))
        found[-1].fields["messages"].append(message.fields)
    return map(transcripts.with_steps, found)


def read_results(path: Path) -> list[Result]:
    """From `prostep ask`, or from the folder of `prostep eval`."""
    results = [result_from_row(row) for row in read_rows(path / "results.jsonl" if path.is_dir() else path)]
    if not results:
        raise InputError(f"{path} holds no results")
    return results


def trajectory_from_row(row: Row) -> Trajectory:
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
    """A row that `trajectory_from_row` reads back."""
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


def result_from_row(row: Row) -> Result:
    """People edit results to label them, so what is read from one afterwards is checked here."""
    if missing := next((name for name in ("format", "status") if row.get(name) is None), None):
        raise row.error(f"not a result of `prostep ask`: no '{missing}' field (found: {row.names})")
    try:
        result = Result.from_dict(row.fields)
    except InputError as error:
        raise row.error(str(error)) from error
    steps = (*result.steps, *result.tree)
    verdicts = [step.verdict for step in steps if step.verdict]
    texts: list[Any] = [result.question, result.notice, *result.warnings]
    texts += [text for step in steps for text in (step.id, step.thought, step.kind)]
    texts += [text for item in (*result.sources, *result.passages) for text in (item.title, item.text)]
    texts += [text for verdict in verdicts for text in (verdict.label, verdict.reason, verdict.by)]
    texts += [text for verdict in verdicts for item in verdict.evidence for text in vars(item).values()]
    optional = [
        result.answer,
        result.draft,
        *(text for step in steps for text in (step.search, step.answer, step.parent)),
    ]
    if not all(isinstance(text, str) for text in texts) or not all(isinstance(text, str | None) for text in optional):
        raise row.error("the question, and the text of each step and passage, must be strings")
    for score in (result.confidence, *(verdict.score for verdict in verdicts)):
        if score is not None and not (isinstance(score, int | float) and 0 <= score <= 1):
            raise row.error(f"a verdict's score must be from 0 to 1, not {score!r}")
    if not all(_all_numbers(values) for values in (vars(result.cost), *(verdict.axes for verdict in verdicts))):
        raise row.error("the cost, and each verdict's axes, must be numbers")
    return result


def question_from_row(row: Row) -> Question:
    lists = {name: tables.nested(cell) for name in _LIST_FIELDS if isinstance(cell := row.get(name), str)}
    row = Row(row.fields | lists, row.place)
    if isinstance(spans := row.get("answers"), dict):  # as SQuAD has them
        row = Row(row.fields | {"answers": spans.get("text")}, row.place)
    answers = (*row.texts("golden_answers", "answers", "answer", "gold_answer"), *row.texts("answer_aliases"))
    metadata = row.get("metadata") if isinstance(row.get("metadata"), dict) else {}
    if native.is_native(row):
        metadata = native.gold(row) | metadata
    if ids := row.texts("gold_ids"):
        metadata = metadata | {"gold_ids": ids}
    return Question(
        row.text(*_QUESTION_FIELDS, required=True).strip(), row.text("id", "_id") or None, answers, metadata
    )


def _all_numbers(values: Any) -> bool:
    return isinstance(values, dict) and all(isinstance(value, int | float) for value in values.values())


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
    """A list of texts or of objects, or one text in the form `Doc 1(Title: T) text`."""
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
