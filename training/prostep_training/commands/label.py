"""`prostep-train label`: a label for each step of sampled trajectories, from a teacher or from gold evidence."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from prostep.cli import options
from prostep.cli.common import positive
from prostep.errors import InputError, UnreachableError
from prostep.formats.labels import LabelledStep
from prostep.formats.questions import Question, question_from_row
from prostep.formats.trajectories import prefixes, trajectory_rows, trajectory_to_dict
from prostep.jobs.failures import Failure
from prostep.jobs.run import run_job
from prostep.jobs.work import Work
from prostep.models.chat.retry import PromptError
from prostep.reports.terminal import one_line
from prostep.runtime.run import run_all
from prostep.runtime.tasks import CallFailed, Task, Unreachable
from prostep.schema.steps import Trajectory
from prostep.storage.cache import digest
from prostep.storage.writing import write_rows
from prostep.verifiers.rules import by_rule
from prostep_training.data.gold_labels import gold_hops, gold_label
from prostep_training.data.teacher_labels import PROMPT_HASH, teacher_label
from prostep_training.trainers.output_dir import check_new

Steps = list[tuple[Trajectory, Question]]


def register(commands: Any) -> None:
    """Add the `label` command and its flags."""
    parser = commands.add_parser("label", help="label each step, by a teacher or else by gold evidence")
    parser.add_argument("trajectories", type=Path, help="from `sample` or `prostep ask`, or another agent's steps")
    parser.add_argument("--out", type=Path, required=True, help="one label a line; a stopped teacher run resumes")
    options.add_model(parser, "as the teacher")
    parser.add_argument("--concurrency", type=positive, default=8, help="teacher calls in flight")
    parser.add_argument("--limit", type=positive, help="label only the first N steps")
    options.add_ray(parser)
    parser.set_defaults(command=label)


def label(arguments: argparse.Namespace) -> None:
    """Label each distinct step, by the teacher if `--model` names one and else by gold evidence."""
    steps = list({digest(trajectory_to_dict(item[0])): item for item in _steps(arguments.trajectories)}.values())
    if not steps:
        raise InputError(f"{arguments.trajectories} holds no steps")
    teacher = options.model(arguments)
    counts = _by_teacher(steps, arguments) if teacher else _by_gold(steps[: arguments.limit], arguments)
    summary = ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "nothing left to label"
    print(one_line(f"{arguments.out}: {summary}"), file=sys.stderr)


def _steps(path: Path) -> Iterator[tuple[Trajectory, Question]]:
    """Yield each step of a file, with the question that holds its gold data."""
    for row in trajectory_rows(path):
        question = question_from_row(row)
        try:
            gold_hops(question)
        except (KeyError, TypeError, ValueError):
            raise row.error(
                "metadata.decomposition must list objects with 'question' and 'answer', and evidences must list triples"
            ) from None
        if "steps" in row.fields:  # there, "answer" is the agent's own
            question = replace(question, answers=tuple(row.texts("gold_answer", "golden_answers")))
        yield from ((trajectory, question) for trajectory in prefixes(row))


def _by_gold(steps: Steps, arguments: argparse.Namespace) -> Counter[str]:
    """Write the labels that gold evidence decides, and return their counts."""
    if arguments.ray:
        print("Labels from gold evidence need no model, so they are made here and not on Ray.", file=sys.stderr)
    check_new(arguments.out)
    labels = [label for step in steps if (label := gold_label(*step))]
    if not labels:
        raise InputError(f"{arguments.trajectories} has no gold answers or passages; name a teacher with --model")
    write_rows(arguments.out, (label.to_dict() for label in labels))
    return Counter("good" if label.good else "bad" for label in labels) + Counter(undecided=len(steps) - len(labels))


def _by_teacher(steps: Steps, arguments: argparse.Namespace) -> Counter[str]:
    """Write the teacher's labels as they come, so that a stopped run never pays twice, and return their counts."""
    steps = [step for step in steps if not by_rule(step[0])]  # no verifier is ever asked about those
    inputs = [(trajectory_to_dict(trajectory), question.answers) for trajectory, question in steps]
    counts = Counter[str]()
    with options.working(_prepare, arguments, arguments.concurrency) as work:
        run_job(
            work,
            steps,
            arguments.out,
            inputs=inputs,
            sources=[arguments.trajectories],
            limit=arguments.limit,
            failure=_failure,
            may_give_up=True,
            on_row=lambda row: counts.update([row["label"]]),
        ).check()
    return counts


def _failure(row: dict[str, Any]) -> Failure | None:
    """Return why a teacher's `unknown` should be asked again. A person's stands, as does one for a refused prompt."""
    failed = (row["label"], row["origin"]) == ("unknown", "teacher") and row.get("retryable", True)
    return Failure(row["critique"]) if failed else None


def _prepare(arguments: argparse.Namespace) -> Work:
    teacher, down = options.model(arguments), list[Unreachable]()
    assert teacher

    def labelled(trajectory: Trajectory, question: Question) -> Task[dict[str, Any] | None]:
        try:
            return (yield from teacher_label(teacher, trajectory, question)).to_dict()
        except Unreachable as failure:
            down.append(failure)
            return None
        except (CallFailed, PromptError) as failure:
            unjudged = LabelledStep(trajectory, False, "teacher", critique=str(failure), question_id=question.id or "")
            return unjudged.to_dict() | {"label": "unknown", "retryable": isinstance(failure, CallFailed)}

    def rows(steps: Sequence[tuple[Trajectory, Question]]) -> Iterator[tuple[int, dict[str, Any]]]:
        tasks = (labelled(*step) for step in steps if not down)  # calls in flight finish, and are kept
        yield from ((number, row) for number, row in run_all(tasks, arguments.concurrency) if row)
        if down:
            raise UnreachableError(str(down[0]))

    return Work((teacher.name, PROMPT_HASH), rows)
