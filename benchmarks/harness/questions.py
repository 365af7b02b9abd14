"""Ask questions with the CPU profile, and score the answers.

Nothing here keeps a result. Each run asks again through the model cache, so a changed rule is always seen.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.harness import verifiers
from prostep import Corpus, InputError, ProStep, ProStepError, Result
from prostep.evaluation.answer_match import RIGHT, f1
from prostep.formats.questions import Question, read_questions
from prostep.formats.results import read_results
from prostep.jobs.progress import in_order
from prostep.storage.rows import read_rows
from prostep.storage.writing import write_rows

Item = TypeVar("Item")

SETS = ("hotpotqa", "2wiki", "musique")
SEEN = 150
"""The first dev questions of each of these sets were seen during development, so no table reports them."""
PATIENCE = 24 * 3600.0
"""Seconds, for a chat model's call and for its question. A relay may take many minutes over one reply."""


@dataclass(frozen=True)
class Answer:
    """A result, with the question whose gold answers score it."""

    question: Question
    result: Result

    @property
    def f1(self) -> float:
        """Of the best guess, shown or not, so that it does not fall as more is withheld."""
        return 100 * f1(self.result.best_guess, self.question.answers)

    @property
    def right(self) -> bool:
        """No answer to a question without a gold answer is."""
        return self.f1 >= 100 * RIGHT

    @property
    def verified(self) -> bool:
        return self.result.status == "verified"

    @property
    def withheld(self) -> bool:
        """Whether the reader gets no answer, because the policy declined or the verifier rejected it."""
        return self.result.answer is None and self.result.status != "error"

    @property
    def tokens(self) -> int:
        return self.result.cost.input_tokens + self.result.cost.output_tokens


def dev_questions(data: Path, name: str, *, seen: bool = False) -> list[Question]:
    """Return a set's dev questions to report on, or else those that were seen during development."""
    questions, cut = read_questions(data / "qa" / name / "dev" / "questions.jsonl"), SEEN if name in SETS else 0
    return questions[:cut] if seen else questions[cut:]


def dev_corpus(data: Path, name: str) -> Path:
    return data / "qa" / name / "dev" / "corpus.jsonl"


def corpus_without(source: Path, hidden: Collection[str], copy: Path) -> Corpus:
    """Return a corpus without the passages of these ids. Its file is written to `copy`."""
    write_rows(copy, (row.fields for row in read_rows(source) if row.text("id") not in hidden))
    return Corpus(copy)


def ask(
    questions: Sequence[Question], corpus: Corpus, verifier: str = verifiers.DEFAULT, **settings: Any
) -> list[Answer]:
    """Return the answers of an engine with these settings. They are short, unless `answer_style` says otherwise."""
    return answers_of(verifiers.engine(corpus, verifier, **settings), questions)


def answers_of(engine: ProStep, questions: Sequence[Question]) -> list[Answer]:
    asked = engine.as_completed([(question.text, question.history) for question in questions])
    return paired(questions, in_order(asked, len(questions)))


def paired(questions: Sequence[Question], results: Sequence[Result]) -> list[Answer]:
    """Return each question with its result.

    Raises:
        ProStepError: If a question failed, which must not pass for a wrong or a withheld answer.
    """
    if failed := next((result for result in results if result.status == "error"), None):
        raise ProStepError(f"{failed.question!r} failed: {'; '.join(failed.warnings) or failed.stop_reason}")
    return [Answer(question, result) for question, result in zip(questions, results, strict=True)]


def ask_sets(data: Path, limit: int, *, seen: bool = False, **settings: Any) -> dict[str, list[Answer]]:
    """Return the answers to the first `limit` dev questions of each multi-hop set."""
    return {
        name: ask(dev_questions(data, name, seen=seen)[:limit], Corpus(dev_corpus(data, name)), **settings)
        for name in SETS
    }


def read_answers(questions: Sequence[Question], path: Path) -> list[Answer]:
    """Return the answers to these questions from a file of results."""
    results = {result.id: result for result in read_results(path)}
    if missing := [question.id for question in questions if question.id not in results]:
        raise InputError(f"{path} has no result for {len(missing)} of the questions, such as {missing[0]}")
    return [Answer(question, results[question.id]) for question in questions]


def interleaved(groups: Iterable[Sequence[Item]]) -> list[Item]:
    """Return all the groups' items, so that any first few hold each group in its proportion."""
    placed = [((number + 0.5) / len(group), item) for group in groups for number, item in enumerate(group)]
    return [item for _, item in sorted(placed, key=lambda pair: pair[0])]
