"""`prostep eval`: measure strategies, policies and verifiers side by side, and gate a release on a saved run."""

import argparse
import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from itertools import islice, product
from pathlib import Path
from typing import Any, get_args

from prostep.cli import ask, options
from prostep.engine.factory import make_verifier
from prostep.errors import InputError
from prostep.evaluation import usage
from prostep.evaluation.answers import measure_answers
from prostep.evaluation.correctness import is_prose
from prostep.evaluation.metrics import EvalRun, Measures
from prostep.evaluation.steps import measure_step, read_labelled
from prostep.evaluation.summary import Summary, read_baseline, read_summary
from prostep.formats.labels import LabelledStep
from prostep.formats.questions import Question, read_questions
from prostep.formats.results import read_results
from prostep.jobs.failures import Failure, result_failure, verdict_failure
from prostep.jobs.run import IncompleteError, run_job
from prostep.jobs.work import Work
from prostep.reports import page
from prostep.reports.conclusions import comparisons
from prostep.reports.terminal import one_line
from prostep.results.html import Entry
from prostep.retrieval.corpus import RetrievalMode
from prostep.runtime.run import run_all
from prostep.schema.options import AnswerStyle
from prostep.search import STRATEGIES
from prostep.storage.cache import digest
from prostep.storage.rows import read_rows
from prostep.storage.writing import write_rows

WORSE = 3
"""The exit status of a failed gate. A fault gives 1, and argparse 2."""

_COMPARED: dict[str, tuple[str | None, Any]] = {
    "strategy": ("tree", STRATEGIES),
    "policy": (None, None),
    "verifier": (None, None),
    "retrieval": ("bm25", get_args(RetrievalMode)),
}
"""The flags that may be given more than once, each with its default and its choices."""


def register(commands: Any) -> None:
    """Add the `eval` command."""
    parser = commands.add_parser(
        "eval", help="score answers or verdicts, and gate a release", conflict_handler="resolve"
    )
    parser.add_argument("questions", type=Path, help="questions with gold answers; without a corpus, labelled steps")
    parser.add_argument("--out", type=Path, required=True, help="a folder; a stopped run resumes")
    parser.add_argument(
        "--against", type=Path, metavar="BASELINE", help=f"an earlier --out, or its summary.json: exit {WORSE} if worse"
    )
    parser.add_argument("--prices", type=_price, nargs=2, metavar=("IN", "OUT"), help="of a million tokens")
    options.add_retriever(parser, required=False)
    ask.add_options(parser)
    for name, (default, choices) in _COMPARED.items():
        note = f"give it more than once to compare (default: {default or 'cpu, or --model'})"
        meaning = f"{options.ROLE_HELP[name]}; " if name in options.ROLE_HELP else ""
        parser.add_argument(f"--{name}", action="append", choices=choices, help=meaning + note)
    parser.set_defaults(command=evaluate, answer_style=None)


def evaluate(arguments: argparse.Namespace) -> int:
    """Run each variant, write the summary and the report, and return the release gate's exit status."""
    summary_file, report = arguments.out / "summary.json", arguments.out / "report.html"
    page.check_free(report)
    if summary_file.exists():
        read_summary(summary_file)  # it is replaced only if it is ours
    summary, entries = (_of_answers if arguments.corpus or arguments.retriever else _of_steps)(arguments)
    write_rows(summary_file, [summary.to_dict()])
    page.write_report(report, arguments.questions.name, summary, entries)

    table = [list(map(one_line, row)) for row in summary.table()]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("   ".join(map(str.ljust, row, widths)).rstrip())
    for comparison in comparisons(summary):
        print(one_line(comparison.headline))
    for _, sentence in summary.gate():
        print(one_line(sentence))
    print(one_line(f"Brackets hold a 95% interval. The report is {report}"), file=sys.stderr)
    _check_complete(summary, arguments.out)
    return 0 if summary.passed else WORSE


def _check_complete(summary: Summary, folder: Path) -> None:
    """Raise `IncompleteError` if any row failed, since such figures can neither pass a gate nor fail it."""
    failure = result_failure if summary.kind == "answers" else _step_failure
    rows = (row for run in summary.runs for row in islice(read_rows(folder / run.about["results"]), len(run.keys)))
    found = [failure(row.fields) for row in rows]
    if failures := [item for item in found if item]:
        raise IncompleteError(folder, len(failures), len(found), failures[0].cause)


def _of_answers(arguments: argparse.Namespace) -> tuple[Summary, list[Entry]]:
    questions = read_questions(arguments.questions)
    asked = questions[: arguments.limit]
    if not any(question.answers or question.unanswerable for question in asked):
        raise InputError(f"{arguments.questions} has no gold answers to score against; add an 'answer' field")
    arguments.answer_style = arguments.answer_style or _style_of_gold(questions)
    keys = [digest(question.text, question.answers, *question.history) for question in asked]
    without_history = [digest(question.text, question.answers) for question in asked]  # as 0.1.0 stored them
    baseline, runs, entries = _baseline(arguments, "answers", keys, without_history), [], []
    for name, variant, out in _variants(arguments, "strategy"):
        rates = _answer(questions, variant, out)
        results = read_results(out)[: len(asked)]
        items = measure_answers(asked, results, rates, arguments.prices)
        runs.append(EvalRun(name, keys, items, about={"results": out.name, "run": results[0].run}))
        entries += [
            Entry(result, name, question.answers if question.covered else (), _is_right(question, item))
            for question, result, item in zip(asked, results, items, strict=True)
        ]
    return Summary("answers", runs, baseline), entries


def _style_of_gold(questions: Sequence[Question]) -> AnswerStyle:
    """Return the style of most gold answers, since F1 punishes the other. The whole file counts, whatever `--limit`."""
    prose = [all(map(is_prose, question.answers)) for question in questions if question.covered]
    return "full" if 2 * sum(prose) > len(prose) else "short"


def _is_right(question: Question, item: Measures) -> bool:
    """Return the report's mark for a result. If the question is not covered, it is right to decline."""
    return item["wrong"] is False if question.covered else bool(item["accuracy"])


def _answer(questions: list[Question], variant: argparse.Namespace, out: Path) -> dict[str, float]:
    """Answer as `ask --questions` does, and return the usage per token. Indexing and loading are not counted."""
    ledger = out.with_name("usage.jsonl")
    meter = nullcontext() if variant.ray else usage.recording(ledger, out)  # it would see none of the workers' use
    with options.working(ask.prepare, variant, variant.concurrency) as work, meter:
        ask.ask_many(work, questions, argparse.Namespace(**vars(variant) | {"out": out}))
    return usage.rates(ledger, out)


def _of_steps(arguments: argparse.Namespace) -> tuple[Summary, list[Entry]]:
    for_answers = ("strategy", "policy", "retrieval", "reranker")
    if flag := next((name for name in for_answers if getattr(arguments, name)), None):
        raise InputError(f"--{flag} is for answering questions, which needs --corpus or --retriever")
    labels = read_labelled(arguments.questions)
    wanted = labels[: arguments.limit]
    if len({label.good for label in wanted}) < 2:
        raise InputError(f"all {len(wanted)} steps have the same label; measuring a verifier needs good and bad ones")
    keys, groups = [digest(label.key, label.good) for label in wanted], [label.group for label in wanted]
    baseline, runs = _baseline(arguments, "steps", keys), []
    for name, variant, out in _variants(arguments, "verifier"):
        verifier = _judge(labels, variant, out)
        verdicts = (row.get("verdict") for row in read_rows(out))
        items = [measure_step(a.good, b["label"], b["score"]) for a, b in zip(wanted, verdicts, strict=False)]
        runs.append(EvalRun(name, keys, items, groups, {"results": out.name, "verifier": verifier}))
    return Summary("steps", runs, baseline), []


def _judge(labels: Sequence[LabelledStep], variant: argparse.Namespace, out: Path) -> str:
    """Write a verdict for each step, and return the verifier's name."""
    inputs = [(label.key, label.good) for label in labels]
    with options.working(_prepare_judge, variant, variant.concurrency) as work:
        run_job(
            work, labels, out, inputs=inputs, sources=[variant.questions], limit=variant.limit, failure=_step_failure
        )
    return str(work.settings[0])


def _prepare_judge(arguments: argparse.Namespace) -> Work:
    verifier = make_verifier(arguments.verifier, options.model(arguments))

    def rows(labels: Sequence[LabelledStep]) -> Iterator[tuple[int, dict[str, Any]]]:
        verdicts = run_all((verifier.verify(label.trajectory) for label in labels), arguments.concurrency)
        return ((number, labels[number].to_dict() | {"verdict": asdict(verdict)}) for number, verdict in verdicts)

    return Work((verifier.name, verifier.prompt_hash), rows)


def _step_failure(row: Mapping[str, Any]) -> Failure | None:
    return verdict_failure([row])


def _variants(arguments: argparse.Namespace, main: str) -> Iterator[tuple[str, argparse.Namespace, Path]]:
    """Yield the name, the flags and the results file of each combination of the repeated flags."""
    given = {
        name: list(dict.fromkeys(getattr(arguments, name) or [default])) for name, (default, _) in _COMPARED.items()
    }
    varied = [name for name, values in given.items() if len(values) > 1] or [main]
    for number, values in enumerate(product(*given.values())):
        chosen = dict(zip(given, values, strict=True))
        if chosen["strategy"] == "one_shot" and len(given["strategy"]) > 1:
            chosen["reranker"] = None  # it is for the other strategies, and the baseline would refuse it
        name = ", ".join(chosen[flag] or arguments.model or "cpu" for flag in varied)
        slug = re.sub(r"\W+", "-", name).strip("-")[-100:]
        out = arguments.out / (f"results-{slug}.jsonl" if number else "results.jsonl")
        yield name, argparse.Namespace(**vars(arguments) | chosen), out


def _baseline(
    arguments: argparse.Namespace, kind: str, keys: Sequence[str], aliases: Sequence[str] = ()
) -> list[EvalRun]:
    """Return the runs of `--against`. It is read first, so that a wrong baseline is refused before the slow part."""
    if not arguments.against:
        return []
    path = arguments.against / "summary.json" if arguments.against.is_dir() else arguments.against
    if path.resolve() == (arguments.out / "summary.json").resolve():
        raise InputError("this would replace the baseline; choose another --out")
    return read_baseline(path, kind, keys, aliases)


def _price(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number from 0 up, not {text}")
    return float(text)
