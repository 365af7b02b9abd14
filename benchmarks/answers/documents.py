"""The CPU profile on support pages and a television's manual, beside quoting the reranker's best passage."""

import argparse
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.harness import paths, quoting
from benchmarks.harness.questions import Answer, ask, corpus_without, interleaved
from benchmarks.harness.report import Table, mean, share
from benchmarks.harness.shown import Shown, by_baseline, by_prostep, caption, matched_cutoff
from prostep import Corpus
from prostep.cli.common import positive
from prostep.evaluation.answer_match import f1
from prostep.evaluation.gold_passages import ids_of
from prostep.formats.questions import Question, read_questions
from prostep.storage.cache import digest

STRIDES = {"support": 3, "manual": 1}
"""Of each set's questions with gold passages, one in so many is asked again without them."""
ROUNDS = 5
"""Those are shared among so many copies of the corpus. Nearly every passage is some question's gold, so one copy that
lacked them all would have few left to mislead."""
MADE = "gold taken out"


@dataclass(frozen=True)
class Figure:
    """A row of the table: a value from 0 to 1 for each question that it applies to."""

    title: str
    applies: Callable[[Question], bool]
    value: Callable[[Shown], float] = lambda shown: shown.text is None
    is_share: bool = True

    def of(self, run: Sequence[Shown]) -> str:
        values = self._values(run)
        return share(list(map(bool, values))) if self.is_share else self._mean(values, run)

    def gain(self, run: Sequence[Shown], baseline: Sequence[Shown]) -> str:
        """Return the paired difference, in points."""
        pairs = zip(self._values(run), self._values(baseline), strict=True)
        return self._mean([ours - theirs for ours, theirs in pairs], run)

    def _values(self, run: Sequence[Shown]) -> list[float]:
        return [float(self.value(shown)) for shown in run if self.applies(shown.question)]

    def _mean(self, values: Sequence[float], run: Sequence[Shown]) -> str:
        """The turns of one conversation are drawn together. Its first turn names it."""
        openings = [shown.question.opening for shown in run if self.applies(shown.question)]
        return mean([100 * value for value in values], groups=openings)


FIGURES = (
    Figure("uncovered, declined", lambda question: not question.covered),
    Figure("the set's own uncovered, declined", lambda question: question.unanswerable),
    Figure(f"{MADE}, declined", lambda question: question.metadata.get("type") == MADE),
    Figure("covered, declined", lambda question: question.covered),
    Figure(
        "F1 on covered",
        lambda question: question.covered,
        lambda shown: f1(shown.text, shown.question.answers),
        is_share=False,
    ),
    Figure(
        "cites a gold passage",
        lambda question: question.covered and bool(question.gold_ids),
        lambda shown: not ids_of(shown.cited).isdisjoint(shown.question.gold_ids),
    ),
)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=positive, help="questions from each set, before uncovered ones are made (all)")
    parser.add_argument("--seen", action="store_true", help="use the support set's train split instead, and only print")


def run(options: argparse.Namespace) -> Iterator[Table]:
    for name, split in [("support", "train")] if options.seen else [("support", "dev"), ("manual", "dev")]:
        answers, quotes = [], []
        for questions, corpus in _rounds(options.data / "qa" / name / split, STRIDES[name], options.limit):
            answers += ask(questions, corpus, answer_style="full")
            quotes += quoting.quote(questions, corpus)
        yield table(name, answers, quotes)


def table(name: str, answers: Sequence[Answer], quotes: Sequence[quoting.Quote]) -> Table:
    """Return prostep's figures beside the baseline's, when that declines as many uncovered questions, and none."""
    cutoff, ours = matched_cutoff(answers, quotes), by_prostep(answers)
    matched, always = (by_baseline(answers, quotes, score) for score in (cutoff, -math.inf))
    rows = {
        figure.title: {
            "prostep": figure.of(ours),
            "baseline": figure.of(matched),
            "prostep − baseline": figure.gain(ours, matched),
            "baseline with no cutoff": figure.of(always),
            "prostep − that": figure.gain(ours, always),
        }
        for figure in FIGURES
        if any(figure.applies(answer.question) for answer in answers)
    }
    return Table.of(name, f"`{name}`, {len(answers)} questions", rows, caption(cutoff))


def _rounds(folder: Path, stride: int, limit: int | None) -> Iterator[tuple[list[Question], Corpus]]:
    """Yield a set's questions with its corpus, and then some of them with a corpus that lacks their gold passages."""
    questions, source = sample_of(read_questions(folder / "questions.jsonl"))[:limit], folder / "corpus.jsonl"
    yield questions, Corpus(source)
    chosen = [question for question in questions if question.covered and question.gold_ids][::stride]
    for number in range(min(ROUNDS, len(chosen))):
        some = chosen[number::ROUNDS]
        hidden = {id for question in some for id in question.gold_ids}
        copy = paths.RUNS / "documents" / f"{folder.parent.name}-{folder.name}-{number}.jsonl"
        yield [replace(one, answers=(), metadata={"type": MADE}) for one in some], corpus_without(source, hidden, copy)


def sample_of(questions: Sequence[Question]) -> list[Question]:
    """Return the questions without small talk, in an order that makes any first few a fair sample."""
    asked = [question for question in questions if question.metadata.get("type") != "conversational"]
    asked.sort(key=lambda question: digest(question.id))
    return interleaved([question for question in asked if question.covered == covered] for covered in (True, False))
