"""`prostep calibrate`: fit a verifier's confidence to labelled results, and find the threshold for an error rate."""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prostep.errors import InputError
from prostep.evaluation.correctness import is_right
from prostep.evaluation.review_queue import sampled_marks
from prostep.evidence.claims import is_prose
from prostep.formats.questions import Question, read_questions
from prostep.formats.results import marked_correct, result_from_row
from prostep.results.result import Result
from prostep.schema.steps import Step
from prostep.storage.cache import digest
from prostep.storage.rows import Row, read_rows
from prostep.storage.writing import write_rows
from prostep.verifiers.calibration import RISK, calibrate, confidence


def register(commands: Any) -> None:
    """Add the `calibrate` command."""
    parser = commands.add_parser("calibrate", help="fit confidence, and a threshold, to a random sample of results")
    parser.add_argument(
        "results", type=Path, nargs="+", help='marks of `prostep review --random`, or results with a "correct" field'
    )
    parser.add_argument("--questions", type=Path, nargs="+", default=[], help="gold answers, for results without that")
    parser.add_argument("--error-rate", type=float, default=0.15, help="the share of answers that may be wrong")
    parser.add_argument("--out", type=Path, required=True, help="the file to give to --calibration")
    parser.set_defaults(command=run)


def run(arguments: argparse.Namespace) -> None:
    """Fit a calibration to the labelled results, and write it to `--out`."""
    if not 0 < arguments.error_rate < 1:
        raise InputError(f"--error-rate must be between 0 and 1, not {arguments.error_rate}")
    if arguments.out.exists():
        raise InputError(f"{arguments.out} already exists; choose another --out")
    by_text = defaultdict[str, list[Question]](list)
    for question in (item for path in arguments.questions for item in read_questions(path)):
        by_text[question.text].append(question)
    rows = [row for path in arguments.results for row in read_rows(path)]
    marks = [row for row in rows if row.get("origin")]
    sample: list[tuple[str, Sequence[Step], bool]] = list(sampled_marks(marks))
    if marks and not sample:
        raise InputError("these labels are not a random sample; make them with `prostep review --random`")
    if marks and len(marks) < len(rows):
        raise InputError("give marks or results, not both: each mark holds its result's scores, and would count twice")
    # A row that is given twice would make the bound look tighter than it is.
    for row in {digest(row.fields): row for row in rows if not row.get("origin")}.values():
        result = result_from_row(row)
        if confidence(result.steps, None) is not None:
            sample.append((_verifier(row), result.steps, _is_right(row, result, by_text[result.question.strip()])))
    if len(verifiers := {verifier for verifier, _, _ in sample}) > 1:
        raise InputError(f"a calibration is for one verifier, but these results have {' and '.join(sorted(verifiers))}")
    paths, right = [path for _, path, _ in sample], [label for _, _, label in sample]
    fitted = calibrate(min(verifiers, default=""), paths, right, arguments.error_rate)
    write_rows(arguments.out, [fitted.to_dict()])
    print(json.dumps(fitted.to_dict(), indent=2))
    if fitted.min_confidence is None:
        note = f"No threshold can be shown to hold an error rate of {arguments.error_rate:g}, so nothing is deferred."
    else:
        note = (
            f"min_confidence {fitted.min_confidence} keeps {fitted.coverage:.0%} of answers. "
            f"At most {fitted.error_bound:.1%} of those are wrong, with {1 - RISK:.0%} confidence."
        )
    print(f"Fitted to {fitted.sample_size} answers. {note}", file=sys.stderr)


def _verifier(row: Row) -> str:
    match row.get("run"):
        case {"models": {"verifier": str(name)}}:
            return name
    raise row.error("the result does not name its verifier in run.models.verifier")


def _is_right(row: Row, result: Result, questions: Sequence[Question]) -> bool:
    """Return a result's mark, or else judge it by its gold answers. `questions` are those with its wording."""
    if (mark := marked_correct(row)) is not None:
        return mark
    question = _gold(row, [item for item in questions if result.id and item.id == result.id] or questions)
    if not question.covered:
        return result.kind == "correction"
    right = is_right(question.text, result.steps[-1].answer, question.answers, any_length=True)
    match row.get("run"):
        case {"settings": {"answer_style": "full"}} if right is None and is_prose(result.steps[-1]):
            raise row.error('the gold answer cannot tell if this sentence is right: set "correct" to true or false')
    return bool(right)


def _gold(row: Row, questions: Sequence[Question]) -> Question:
    """Return the last of these questions that has gold data. A result stores no history to tell conversations apart."""
    labelled = [item for item in questions if item.has_gold]
    if not labelled:
        raise row.error('no label: set "correct" to true or false, or give its gold answer with --questions')
    if len({item.history for item in questions}) > 1:
        raise row.error('several conversations have this question: give each an id, or set "correct" to true or false')
    return labelled[-1]
