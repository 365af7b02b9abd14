"""Find where a result's texts refer to its passages: an answer's markers, and a reason's ids and "Doc 2"."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from prostep.schema.steps import Passage, Step

if TYPE_CHECKING:
    from prostep.results.result import Result

_MARKER = re.compile(r" ?(\[([1-9]\d{0,3})\])")
_NUMBER = r"#?\d{1,3}\b(?![.,]\d{3}|\.\d)"
_NUMBERED = re.compile(
    rf"\b(?:doc|document|passage)(?:s ?{_NUMBER}(?:(?:, ?|,? (?:and|or|to|&) |[-–/]){_NUMBER}){{0,20}}| ?{_NUMBER})",
    re.IGNORECASE,
)
"""Only a plural starts a list: the 3 of "in Doc 1, 3 days are given" is no document."""
_BEFORE_AN_ID = ("nearest sentence, in ", "passage ", "document ", "doc ")
_AFTER_AN_ID = (' takes it back: "', ' disagrees: "')
_NO_ORDINARY_WORD = re.compile(r"(?=.*[^\W\d_]).*(?:\d|\w[/#._:]\w)")
_WARNING = re.compile(r"step (\S+) ")


class Reference(NamedTuple):
    """A stretch of a text that names a passage."""

    start: int
    end: int
    passage: Passage


def markers(result: Result) -> list[Reference]:
    """Return the citation markers in `result.text`.

    Markers are only ever inserted, so brackets that the judged answer already had, such as a list's index, are none.
    The two texts are compared from their ends, since a notice may stand before the answer.
    """
    if result.answer is None:
        return []
    text, judged = result.text, result.best_guess or ""
    found, inserted = [], 0
    for match in reversed(list(_MARKER.finditer(text))):
        end = len(judged) - (len(text) - match.end() - inserted)
        if int(match[2]) <= len(result.sources) and not judged.endswith(match[0], 0, max(end, 0)):
            found.append(Reference(*match.span(1), result.sources[int(match[2]) - 1]))
            inserted += len(match[0])
    return found[::-1]


def resolved(text: str, step: Step | None, result: Result) -> list[str | Passage]:
    """Return a step's reason or thought in parts, with each passage in the place of its id or its "Doc N"."""
    parts: list[str | Passage] = []
    done = 0
    found = [*(_by_number(text, step, result) if step else ()), *_by_id(text, result)]
    for start, end, passage in sorted(found, key=lambda item: (item.start, -item.end)):
        if start >= done:
            parts += [text[done:start], passage]
            done = end
    return [*parts, text[done:]]


def warned_step(warning: str, result: Result) -> Step | None:
    """Return the step whose reason a warning repeats, if there is one."""
    named = _WARNING.match(warning)
    return next((step for step in result.steps if named and step.id == named[1]), None)


def _by_number(text: str, step: Step, result: Result) -> Iterator[Reference]:
    """Yield each "Doc N". A prompt numbers the passages of the step's own branch, in the order that they were found."""
    matches = list(_NUMBERED.finditer(text))
    shown = _branch_passages(step, result) if matches else []
    for match in matches:
        if _is_content(match[0], result):
            continue
        for place, number in enumerate(re.finditer(r"#?(\d+)", match[0])):
            if 1 <= int(number[1]) <= len(shown):
                start = match.start() + (number.start() if place else 0)
                yield Reference(start, match.start() + number.end(), shown[int(number[1]) - 1])


def _branch_passages(step: Step, result: Result) -> list[Passage]:
    others = {other.id: other for other in (*result.steps, *result.tree)}
    branch = [step]
    while (parent := branch[-1].parent) is not None and parent in others:
        branch.append(others.pop(parent))
    return list(dict.fromkeys(passage for item in reversed(branch) for passage in item.passages))


def _by_id(text: str, result: Result) -> Iterator[Reference]:
    """Yield each passage's id. One such as `12` or `refunds` counts only where the wording says that it is an id."""
    for passage in (*result.sources, *result.passages):
        if not (id := str(passage.id)) or id not in text:
            continue
        distinct = _NO_ORDINARY_WORD.match(id) and not _is_content(id, result)
        for match in re.finditer(rf"(?<![\w/#.-]){re.escape(id)}(?!\w|[/#.-]\w)", text):
            introduced = text[max(0, match.start() - 30) : match.start()].lower().endswith(_BEFORE_AN_ID)
            # A number after "Doc" is a place in the prompt, which shows no ids.
            is_place = id.isdigit() and not text.endswith(_BEFORE_AN_ID[0], 0, match.start())
            if distinct or (introduced and not is_place) or text.startswith(_AFTER_AN_ID, match.end()):
                yield Reference(*match.span(), passage)


def _is_content(words: str, result: Result) -> bool:
    """Return whether the question or a passage itself has these words, as it may a ticket's or a form's number."""
    texts = (result.question, *(passage.text for passage in (*result.sources, *result.passages)))
    return any(words in text and re.search(rf"{re.escape(words)}(?!\w)", text) for text in texts)
