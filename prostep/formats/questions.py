"""Read files of questions, with their gold answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from prostep.errors import InputError
from prostep.formats import qa_datasets
from prostep.schema.steps import Message
from prostep.storage import tables
from prostep.storage.rows import Row
from prostep.storage.text_files import read_lines

_QUESTION_FIELDS = ("question", "query")
_LIST_FIELDS = ("golden_answers", "answers", "answer_aliases", "gold_ids")
"""In JSON or Parquet that was once a CSV file, each holds its list as text."""
_ROLES = ("system", "user", "assistant", "human", "ai")


@dataclass(frozen=True)
class Question:
    """A question with its gold data, which is for scoring and labelling. Only `text` and `history` reach a model."""

    text: str
    id: str | None = None
    answers: tuple[str, ...] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    history: tuple[Message, ...] = ()
    """The conversation before it, oldest first."""

    @property
    def unanswerable(self) -> bool:
        """Whether its file says that the corpus has no answer to it."""
        return self.metadata.get("type") == "unanswerable"

    @property
    def covered(self) -> bool:
        """Whether the corpus answers it: it has a gold answer, and is not marked as unanswerable."""
        return bool(self.answers) and not self.unanswerable

    @property
    def has_gold(self) -> bool:
        """Whether an answer to it can be scored: it has a gold answer, or is marked as unanswerable."""
        return bool(self.answers) or self.unanswerable

    @property
    def opening(self) -> str:
        """The question that its conversation began with."""
        return next((text.strip() for role, text in self.history if role in ("user", "human")), self.text)

    @property
    def gold_ids(self) -> list[str]:
        """The passages that the answer needs, where the data set names them."""
        return self._listed("gold_ids")

    @property
    def gold_titles(self) -> list[str]:
        """The titles of the passages that the answer needs, where the data set names them."""
        return self._listed("gold_titles")

    def _listed(self, name: str) -> list[str]:
        return Row(dict(self.metadata), f"the question {self.id or self.text}").texts(name)


def read_questions(path: Path) -> list[Question]:
    """Return the questions in a table of any form, or in a `.txt` file with one on each line."""
    if path.suffix.lower() == ".txt":
        lines = map(str.strip, read_lines(path))
        questions = [Question(line) for line in lines if line and not tables.FENCE.fullmatch(line)]
    else:
        rows = tables.read_table(path, _QUESTION_FIELDS)
        questions = list(map(question_with_history, rows))
    if not questions:
        raise InputError(f"{path} holds no questions")
    return questions


def question_with_history(row: Row) -> Question:
    """Return the question in a row, with the conversation before it."""
    return replace(question_from_row(row), history=_history(row))


def question_from_row(row: Row) -> Question:
    """Return the question in a row, under any of the field names that common data sets use."""
    lists = {name: tables.nested(cell) for name in _LIST_FIELDS if isinstance(cell := row.get(name), str)}
    row = Row(row.fields | lists, row.place)
    if isinstance(spans := row.get("answers"), dict):  # as SQuAD has them
        row = Row(row.fields | {"answers": spans.get("text")}, row.place)
    answers = (*row.texts("golden_answers", "answers", "answer", "gold_answer"), *row.texts("answer_aliases"))
    metadata = row.get("metadata") if isinstance(row.get("metadata"), dict) else {}
    if qa_datasets.is_native(row):
        metadata = qa_datasets.gold(row) | metadata
    if ids := row.texts("gold_ids"):
        metadata = metadata | {"gold_ids": ids}
    return Question(
        row.text(*_QUESTION_FIELDS, required=True).strip(), row.text("id", "_id") or None, answers, metadata
    )


def _history(row: Row) -> tuple[Message, ...]:
    cell = row.get("history", "chat_history")
    turns = (tables.nested(cell.strip()) if isinstance(cell, str) else cell) or []
    if not isinstance(turns, list):
        raise row.error("'history' must be a list of turns; rename the field if it is not a conversation")
    return tuple(_turn(row, number, turn) for number, turn in enumerate(turns, 1))


def _turn(row: Row, number: int, turn: Any) -> Message:
    match turn:
        case (
            {"role": str(role), "text": str(text)} | {"role": str(role), "content": str(text)} | [str(role), str(text)]
        ):
            if role.lower() in _ROLES:
                return role.lower(), text
            raise row.error(f"turn {number} of 'history' has the role {role!r:.40}; use system, user or assistant")
    raise row.error(f"turn {number} of 'history' must have a 'role' and a 'text', or be a pair of the two")
