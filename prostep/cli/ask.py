"""`prostep ask`: one question with its steps shown as they come, or a file of questions."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, get_args

from prostep.cli import options
from prostep.cli.common import positive
from prostep.engine.engine import CONCURRENCY, ProStep
from prostep.errors import InputError
from prostep.formats.questions import Question, read_questions
from prostep.jobs.failures import result_failure
from prostep.jobs.run import Tally, run_job
from prostep.jobs.work import Work
from prostep.reports.terminal import one_line, printable
from prostep.results import outline
from prostep.results.result import NOTICES, Result
from prostep.results.source_names import source_name
from prostep.schema.budget import Budget
from prostep.schema.options import AnswerStyle, Checking, OnUnverified
from prostep.schema.steps import Step
from prostep.search import STRATEGIES
from prostep.storage.cache import file_digest
from prostep.storage.writing import json_line


def register(commands: Any) -> None:
    """Add the `ask` command."""
    parser = commands.add_parser("ask", help="answer a question, or a file of them")
    asked = parser.add_mutually_exclusive_group(required=True)
    asked.add_argument("question", nargs="?")
    asked.add_argument("--questions", type=Path, help="JSON or CSV with a 'question' field, or a .txt with one a line")
    options.add_retriever(parser)
    parser.add_argument("--out", type=Path, help="with --questions: one result a line; a stopped run resumes")
    parser.add_argument("--json", action="store_true", help="print the whole result as JSON")
    add_options(parser)
    parser.set_defaults(command=ask, may_give_up=False)


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the flags for answering a file of questions, which `eval` shares."""
    add_engine(parser)
    parser.add_argument("--concurrency", type=positive, default=CONCURRENCY, help="questions in flight at once")
    parser.add_argument("--limit", type=positive, help="answer only the first N questions")
    options.add_ray(parser)


def add_engine(parser: argparse.ArgumentParser) -> None:
    """Add the flags that stand for the keywords of `ProStep`."""
    options.add_model(parser, "to write and judge the steps")
    options.add_model_limits(parser)
    options.add_adapter(parser, "policy")
    options.add_adapter(parser, "verifier")
    parser.add_argument(
        "--reranker", metavar="MODEL", help="a cross-encoder's Hub name or folder, to choose the CPU policy's passages"
    )
    parser.add_argument("--strategy", choices=STRATEGIES, default="tree")
    parser.add_argument("--checking", choices=get_args(Checking), default="auto", help="which steps a model judges")
    parser.add_argument("--answer-style", choices=get_args(AnswerStyle), default="full")
    parser.add_argument("--instructions", default="", help="persona and style for the answers")
    parser.add_argument(
        "--on-unverified",
        choices=get_args(OnUnverified),
        default="mark",
        help="what the reader gets of an answer that is not verified",
    )
    parser.add_argument(
        "--notice",
        nargs=2,
        action="append",
        default=[],
        metavar=("CASE", "TEXT"),
        help=f"replace what the reader is told in one case: {', '.join(NOTICES)}",
    )
    parser.add_argument("--min-confidence", type=float, help="defer answers under this confidence")
    parser.add_argument("--calibration", type=Path, help="a file from `prostep calibrate`")
    for limit in fields(Budget):
        flag = f"--max-{limit.name.replace('_', '-')}"
        parser.add_argument(flag, type=limit.type, default=limit.default, metavar="N", help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0)


def ask(arguments: argparse.Namespace) -> int:
    """Answer the question or the file, and return the exit status."""
    if bool(arguments.questions) != bool(arguments.out):
        raise InputError("--questions and --out go together; for one question, use --json")
    if arguments.questions:
        questions = read_questions(arguments.questions)
        with options.working(prepare, arguments, arguments.concurrency) as work:
            ask_many(work, questions, arguments, may_give_up=arguments.may_give_up).check()
        return 0
    if arguments.ray:
        raise InputError("--ray is for a file of --questions")
    engine, _ = make_engine(arguments)
    for item in engine.stream(arguments.question):
        if isinstance(item, Step):
            print(*_step_lines(item), sep="\n", file=sys.stderr)
        elif arguments.json:
            sys.stdout.buffer.write(json_line(item.to_dict()))
        else:
            print(*_result_lines(item), sep="\n")
    return 0


def make_engine(arguments: argparse.Namespace) -> tuple[ProStep, str]:
    """Return the engine that the flags describe, and a name for its corpus."""
    llm = options.model(arguments)  # a missing key should not wait for a corpus to be indexed
    retriever, corpus = options.retriever(arguments, arguments.questions, arguments.out)
    shared = ("verifier", "strategy", "checking", "answer_style", "instructions", "on_unverified", "seed")
    engine = ProStep(
        retriever,
        llm=llm,
        policy=options.policy(arguments),
        budget=Budget(**{limit.name: getattr(arguments, f"max_{limit.name}") for limit in fields(Budget)}),
        min_confidence=arguments.min_confidence,
        calibration=arguments.calibration,
        notices=dict(arguments.notice),
        reranker=arguments.reranker,
        **{name: getattr(arguments, name) for name in shared},
    )
    return engine, corpus


def prepare(arguments: argparse.Namespace) -> Work:
    """Build the engine, and return the work of answering questions with it. Each worker process calls this once."""
    engine, corpus = make_engine(arguments)

    def rows(questions: Sequence[Question]) -> Iterator[tuple[int, dict[str, Any]]]:
        asked = ((question.text, question.history) for question in questions)
        results = engine.as_completed(asked, concurrency=arguments.concurrency)
        return ((number, replace(result, id=questions[number].id).to_dict()) for number, result in results)

    return Work((engine.run, corpus, arguments.calibration and file_digest(arguments.calibration)), rows)


def ask_many(
    work: Work, questions: list[Question], arguments: argparse.Namespace, *, may_give_up: bool = False
) -> Tally:
    """Answer the questions into `--out` as a resumable job, print a summary, and return the job's tally."""
    inputs = [(question.id, question.text, *question.history) for question in questions]
    statuses, unknown = Counter[str](), list[str]()

    def note(row: dict[str, Any]) -> None:
        statuses[row["status"]] += 1
        verdicts = (step["verdict"] for step in row["steps"] if step["verdict"])
        unknown.extend(verdict["reason"] for verdict in verdicts if verdict["label"] == "unknown")

    tally = run_job(
        work,
        questions,
        arguments.out,
        inputs=inputs,
        sources=[arguments.questions],
        limit=arguments.limit,
        failure=result_failure,
        may_give_up=may_give_up,
        on_row=note,
    )
    if unknown:
        print(one_line(f"{len(unknown)} steps could not be judged, the first because: {unknown[0]}"), file=sys.stderr)
    counts = [f"{count} {status}" for status, count in statuses.most_common()]
    kept = [f"{tally.kept} kept from an earlier run"] if tally.kept else []
    print(one_line(f"{arguments.out}: {', '.join(counts + kept)}"), file=sys.stderr)
    return tally


def _step_lines(step: Step) -> list[str]:
    lines = [*(("think", line) for line in step.thought.splitlines() if line.strip()), *outline.action(step)]
    if verdict := step.verdict:
        score = "" if verdict.score is None else f" {verdict.score:.2f}"
        label = "doubted" if verdict.label == "bad" and verdict.doubted else verdict.label
        lines.append(("verdict", f"{label}{score}" + ("" if label == "good" else f": {verdict.reason}")))
    head = f"{step.id} after {step.parent}" if step.parent else step.id
    return [head, *(f"  {name:<8} {one_line(text)}" for name, text in lines)]


def _result_lines(result: Result) -> list[str]:
    sources = []
    for n, passage in enumerate(result.sources, 1):
        name = source_name(passage)
        title = f" ({name})" if passage.title or name != passage.id else ""
        marker = f" [{n}]" if f"[{n}]" in result.text else ""
        sources.append(f"source: {passage.id}{title}{marker}")
    warnings = [f"warning: {warning}" for warning in result.warnings]
    return [printable(result.text), *map(one_line, [f"status: {outline.status_text(result)}", *sources, *warnings])]
