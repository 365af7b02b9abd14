"""Read files of questions, with their gold answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from prostep.errors import InputError
from prostep.formats import qa_datasets
from prostep.storage import tables
from prostep.storage.rows import Row
from prostep.storage.text_files import read_lines

_QUESTION_FIELDS = ("question", "query")
_LIST_FIELDS = ("golden_answers", "answers", "answer_aliases", "gold_ids")
"""In JSON or Parquet that was once a CSV file, each holds its list as text."""


@dataclass(frozen=True)
class Question:
    """A question with its gold data, which is for scoring and labelling. Only `text` reaches a policy or verifier."""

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
        questions = [question_from_row(row) for row in tables.read_table(path, _QUESTION_FIELDS)]
    if not questions:
        raise InputError(f"{path} holds no questions")
    return questions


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
