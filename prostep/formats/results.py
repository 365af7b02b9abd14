"""Read the results that `prostep ask` and `prostep eval` wrote."""

from pathlib import Path
from typing import Any

from prostep.errors import InputError
from prostep.results.result import Result
from prostep.storage.rows import Row, read_rows


def read_results(path: Path) -> list[Result]:
    """From `prostep ask`, or from the folder of `prostep eval`."""
    results = [result_from_row(row) for row in read_rows(path / "results.jsonl" if path.is_dir() else path)]
    if not results:
        raise InputError(f"{path} holds no results")
    return results


def result_from_row(row: Row) -> Result:
    """People edit results to label them, so what is read from one afterwards is checked here."""
    if missing := next((name for name in ("format", "status") if row.get(name) is None), None):
        raise row.error(f"not a result of `prostep ask`: no '{missing}' field (found: {row.names})")
    try:
        result = Result.from_dict(row.fields)
    except InputError as error:
        raise row.error(str(error)) from error
    steps = (*result.steps, *result.tree)
    verdicts = [step.verdict for step in steps if step.verdict]
    texts: list[Any] = [result.question, result.notice, *result.warnings]
    texts += [text for step in steps for text in (step.id, step.thought, step.kind)]
    texts += [text for item in (*result.sources, *result.passages) for text in (item.title, item.text)]
    texts += [text for verdict in verdicts for text in (verdict.label, verdict.reason, verdict.by)]
    texts += [text for verdict in verdicts for item in verdict.evidence for text in vars(item).values()]
    optional = [
        result.answer,
        result.draft,
        *(text for step in steps for text in (step.search, step.answer, step.parent)),
    ]
    if not all(isinstance(text, str) for text in texts) or not all(isinstance(text, str | None) for text in optional):
        raise row.error("the question, and the text of each step and passage, must be strings")
    for score in (result.confidence, *(verdict.score for verdict in verdicts)):
        if score is not None and not (isinstance(score, int | float) and 0 <= score <= 1):
            raise row.error(f"a verdict's score must be from 0 to 1, not {score!r}")
    if not all(_all_numbers(values) for values in (vars(result.cost), *(verdict.axes for verdict in verdicts))):
        raise row.error("the cost, and each verdict's axes, must be numbers")
    return result


def _all_numbers(values: Any) -> bool:
    return isinstance(values, dict) and all(isinstance(value, int | float) for value in values.values())
