"""Print results and other untrusted text safely in a terminal."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterator

from prostep.results import outline, references
from prostep.results.result import Result
from prostep.results.support import supports
from prostep.schema.steps import Step

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str) -> str:
    """Return text for a terminal, on one line, with its control characters escaped."""
    return printable(" ".join(text.split()))


def printable(text: str) -> str:
    """Return text for a terminal, with its line breaks kept and its other control characters escaped."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


_MARKS = {"good": "✓", "bad": "✗", "unknown": "?"}


def field(margin: str, name: str, text: str) -> str:
    """Return a named text, escaped. It is wrapped for a terminal, but stays on one line in a pipe, for `grep`."""
    head = f"{margin}{name:<8} " if name else margin
    if not sys.stdout.isatty():
        return head + one_line(text)
    width = max(shutil.get_terminal_size().columns, len(head) + 20)
    return textwrap.fill(one_line(text), width, initial_indent=head, subsequent_indent=margin.ljust(len(head)))


def action_lines(margin: str, step: Step) -> Iterator[str]:
    """Yield the lines of a step's thought and action."""
    yield from (field(margin, "think", line) for line in step.thought.splitlines() if line.strip())
    yield from (field(margin, name, text) for name, text in outline.action(step))


def result_lines(result: Result) -> Iterator[str]:
    """Yield the lines of a result as a tree, with the rejected branches beside the winning path."""
    yield field("", "", result.question)
    for fork in outline.forks(result):
        for depth, step in fork.others:
            margin = "│  " * (depth + 1)
            yield from _step(f"{margin[:-3]}│  ├─ ", f"{margin}│    ", step, result)
        if fork.taken:
            yield from _step("├─ ", "│    ", fork.taken, result)
    yield f"└─ {outline.status_text(result)}"
    yield field("     ", "notice" if result.answer is None else "answer", result.text)
    if result.draft is not None:
        yield field("     ", "draft", result.draft)
    for warning in result.warnings:
        yield field("     ", "warning", _titled(warning, references.warned_step(warning, result), result))
    yield field("     ", "cost", outline.cost_text(result.cost))


def _step(head: str, margin: str, step: Step, result: Result) -> Iterator[str]:
    mark = "?" if step.label == "bad" and not step.refuted else _MARKS.get(step.label or "", "·")
    yield f"{head}{mark} {one_line(step.id)} {outline.verdict_text(step)}"
    yield from action_lines(margin, step)
    if step.verdict and step.label != "good":
        yield field(margin, "reason", _titled(step.verdict.reason, step, result))
    titles = outline.titles(result)
    for support in supports(step, result):
        yield from [field(margin, "claim", support.claim)] if support.quotes else []
        for item in support.quotes:
            title = titles.get(item.passage_id, item.passage_id)
            yield field(margin, "quote" if support.origin == "verifier" else "nearest", f"{item.quote} ({title})")


def _titled(text: str, step: Step | None, result: Result) -> str:
    """Return a reason with a title in brackets wherever it names a passage."""
    titles, parts = outline.titles(result), references.resolved(text, step, result)
    return "".join(part if isinstance(part, str) else f"[{titles[part.id]}]" for part in parts)
