"""Read the results that `prostep ask` and `prostep eval` wrote."""

from pathlib import Path

from pydantic import BaseModel

from prostep.errors import InputError
from prostep.results.result import Result
from prostep.schema.steps import AnswerKind
from prostep.storage.rows import Row, read_rows
from prostep.storage.validation import Number, Probability, validated

_MARKS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


class _Checked(BaseModel, defer_build=True):
    """The fields that commands compute with. Others, such as ids, may have any type that an editor gave them."""


class _Passage(_Checked):
    title: str
    text: str


class _Evidence(_Checked):
    claim: str
    passage_id: str
    quote: str


class _Verdict(_Checked):
    label: str
    score: Probability | None
    axes: dict[str, Number]
    reason: str
    evidence: list[_Evidence]
    by: str


class _Step(_Checked):
    id: str
    parent: str | None
    thought: str
    search: str | None
    answer: str | None
    kind: AnswerKind
    verdict: _Verdict | None


class _Result(_Checked):
    question: str
    answer: str | None
    draft: str | None
    notice: str
    confidence: Probability | None
    warnings: list[str]
    steps: list[_Step]
    tree: list[_Step]
    sources: list[_Passage]
    passages: list[_Passage]
    cost: dict[str, Number]


def read_results(path: Path) -> list[Result]:
    """Return the results in a file of `prostep ask`, or in the folder of `prostep eval`."""
    results = [result_from_row(row) for row in read_rows(path / "results.jsonl" if path.is_dir() else path)]
    if not results:
        raise InputError(f"{path} holds no results")
    return results


def result_from_row(row: Row) -> Result:
    """Return the result in a row, with its types checked, since people edit results to label them.

    Raises:
        InputError: If the row is no result, or a field is damaged. The message names the file, line and field.
    """
    if missing := next((name for name in ("format", "status") if row.get(name) is None), None):
        raise row.error(f"not a result of `prostep ask`: no '{missing}' field (found: {row.names})")
    try:
        result = Result.from_dict(row.fields)
    except InputError as error:
        raise row.error(str(error)) from error
    validated(_Result, vars(result) | {"cost": vars(result.cost)}, row.place)
    return result


def marked_correct(row: Row) -> bool | None:
    """Return what a person wrote in a result's `correct` field, or None if it is empty."""
    if (mark := row.text("correct", "is_correct").strip().lower()) and mark not in _MARKS:
        raise row.error(f'"correct" must be true or false, not {mark!r}')
    return _MARKS.get(mark)
