"""Run `prostep ask --questions` on the public multi-hop sets, and score what it wrote."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from prostep.cli import main
from prostep.evaluation.answer_match import RIGHT, f1
from prostep.formats.questions import Question, read_questions
from prostep.formats.results import result_from_row
from prostep.results.result import Result
from prostep.storage.rows import read_rows
from prostep.storage.writing import write_rows

SETS = ("hotpotqa", "2wiki", "musique")
SEEN = 150
"""Faults on these sets' first dev questions prompted changes to the verifier, so those are passed over."""


@dataclass(frozen=True)
class Answer:
    question: Question
    result: Result

    @property
    def f1(self) -> float:
        return 100 * f1(self.result.best_guess, self.question.answers)

    @property
    def right(self) -> bool:
        return self.f1 >= 100 * RIGHT

    @property
    def verified(self) -> bool:
        return self.result.status == "verified"

    @property
    def tokens(self) -> int:
        return self.result.cost.input_tokens + self.result.cost.output_tokens


def dev_files(data: Path, name: str) -> tuple[Path, Path]:
    """The questions to report on, and their corpus."""
    folder, unseen = data / "qa" / name / "dev", Path("runs/dev", f"{name}.jsonl")
    if name not in SETS:
        return folder / "questions.jsonl", folder / "corpus.jsonl"
    if not unseen.exists():
        write_rows(unseen, [row.fields for row in read_rows(folder / "questions.jsonl")][SEEN:])
    return unseen, folder / "corpus.jsonl"


def ask_arguments(questions: Path, corpus: Path, out: Path, limit: int) -> list[str]:
    return ["ask", "--questions", str(questions), "--corpus", str(corpus), "--out", str(out), "--limit", str(limit)]


def ask(questions: Path, corpus: Path, out: Path, limit: int, flags: Sequence[str] = ()) -> list[Answer]:
    """A run that was stopped resumes, and a finished one is only read."""
    if status := main([*ask_arguments(questions, corpus, out, limit), *flags]):
        sys.exit(status)
    return read_answers(questions, out, limit)


def read_answers(questions: Path, out: Path, limit: int) -> list[Answer]:
    results = {result.id: result for result in map(result_from_row, read_rows(out))}
    return [Answer(question, results[question.id]) for question in read_questions(questions)[:limit]]
