"""Turn what happened in use into training data: answers that were verified or marked, and marks on steps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from prostep.errors import InputError
from prostep.evidence.facts import end_values, facts_of
from prostep.evidence.follow_ups import needs_context
from prostep.evidence.quotes import QuoteIndex
from prostep.formats.labels import LabelledStep, read_labels
from prostep.formats.results import marked_correct, result_from_row
from prostep.policies.planner_moves import ITSELF
from prostep.schema.steps import Trajectory
from prostep.storage.cache import digest
from prostep.storage.rows import read_rows
from prostep.text.words import normalize
from prostep_training.data.demonstrations import FORMAT

FEW_MARKS = 10


@dataclass(frozen=True)
class Feedback:
    """What a run learns from, and never tests on."""

    questions: list[dict[str, Any]] = field(default_factory=list)
    """A row for each question that got a right answer, which is then its gold answer."""
    labels: list[LabelledStep] = field(default_factory=list)
    """People's marks. A verdict is never one, since a verifier cannot learn from itself."""

    @property
    def has_marks(self) -> bool:
        """Whether there are enough marks of both kinds to train a verifier on."""
        good = sum(label.good for label in self.labels)
        return min(good, len(self.labels) - good) >= FEW_MARKS

    @classmethod
    def read(cls, paths: Sequence[Path]) -> "Feedback":
        """Return the feedback in files of results, and in files of `prostep review`'s marks.

        A person's word beats a verdict: an answer is left out if it, or a step on its way, is marked as wrong.

        Raises:
            InputError: If a file is of neither kind, or the files hold nothing to learn from.
        """
        reviews = [path for path in paths if any(row.get("origin") for row in read_rows(path))]
        labels, verified = list[LabelledStep](), list[Trajectory]()
        for row in (row for path in paths if path not in reviews for row in read_rows(path)):
            result, correct = result_from_row(row), marked_correct(row)
            path = Trajectory(result.question, result.steps)
            if correct is not None and _answers(path):
                labels.append(LabelledStep(path, correct, "person", () if correct else ("answer",)))
            elif result.status == "verified":
                verified.append(path)
        labels = list({label.key: label for label in (*labels, *read_labels(reviews))}.values())
        wrong = {_said(label.trajectory) for label in labels if not label.good}
        right = [
            path
            for path in (*verified, *(label.trajectory for label in labels if label.good))
            if _answers(path) and wrong.isdisjoint(_said(path.first(n + 1)) for n in range(len(path.steps)))
        ]
        questions = {normalize(path.question): _row(path) for path in right if not _may_follow_up(path.question)}
        if paths and not (questions or labels):
            raise InputError(f"{paths[0]} holds no answer that is verified or marked, so there is nothing to feed back")
        return cls(list(questions.values()), labels)


def _answers(path: Trajectory) -> bool:
    return bool(path.steps and path.steps[-1].answer) and path.steps[-1].kind == "whole"


def _said(path: Trajectory) -> tuple[str, ...]:
    """Return what a path's last step says for its question, which a mark and a result have in common."""
    step = path.steps[-1]
    return tuple(map(normalize, (path.question, step.answer or f"{step.thought} {step.search}")))


def _may_follow_up(question: str) -> bool:
    """A result stores no conversation, so a question that would need one cannot be asked again."""
    return needs_context(Trajectory(question, history=(("user", "What is it?"),)))


def _row(path: Trajectory) -> dict[str, Any]:
    """Return a question whose gold data is the path's own. A planner's chain of facts is a demonstration too."""
    answer, facts, index = path.steps[-1].answer or "", facts_of(path.steps), QuoteIndex(path.passages)
    read = [(fact.question, fact.value) for fact in facts if fact.value] or [(path.question, answer)]
    sources = (quote.passage.id for asked, value in read for quote in index.nearest(f"{asked} {value}", 1, value))
    metadata = {"gold_ids": list(dict.fromkeys(sources)), "kind": "feedback"}
    row = {"format": FORMAT, "id": digest(path.question), "question": path.question, "golden_answers": [answer]}
    if not facts or end_values(facts) != [answer]:
        return row | {"metadata": metadata}
    hops = []
    for number, fact in enumerate(facts):
        ask = ITSELF if fact.question == path.question else fact.question
        for earlier, known in enumerate(facts[:number], 1):
            ask = re.sub(rf"(?<![\w#]){re.escape(known.value or '')}(?!\w)", f"#{earlier}", ask)
        hops.append({"ask": ask, "answer": fact.value})
    return row | {"hops": hops, "finish": f"#{len(hops)}", "metadata": metadata}
