"""`prostep review`: a person marks steps as good or bad, to train a verifier or to calibrate one."""

import argparse
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from prostep.cli.common import positive
from prostep.errors import InputError
from prostep.evaluation import review_queue
from prostep.evaluation.marks import add_mark, drop_torn_mark
from prostep.formats.labels import CHECKS, LabelledStep
from prostep.formats.results import read_results
from prostep.reports.terminal import action_lines, field, one_line
from prostep.results import outline
from prostep.schema.steps import Trajectory
from prostep.storage.rows import read_rows
from prostep.storage.writing import writable
from prostep.text.sentences import excerpt
from prostep.text.words import coverage

_NEAREST, _EXCERPT = 3, 400
_LABELS = {"g": "good", "b": "bad", "u": "unknown"}
# A note needs its colon, so that a stray word such as "back" is never taken for a mark.
_REPLY = re.compile(
    rf"(g|good|u|unknown|b|bad|s|skip|p|previous|m|more|q|quit)((?:[ ,]*[1-{len(CHECKS)}])*)\s*(?::(.*))?",
    re.IGNORECASE,
)
_QUESTIONS = {
    "partial": "Do the passages bear out the part that it answers, and lack the part that it calls missing?",
    "correction": "Do the passages contradict what the question assumes, and bear out the correction?",
    "refusal": "Is it right to decline? It is not if a passage gives the answer, or a clear next link to search for.",
    "clarification": "Is it right to ask the user? It is not if the question can be answered as it stands.",
    "small_talk": "Is this only small talk, with no fact or advice in it?",
}
_KEYS = "g good, b bad, u unknown, s skip, p previous, m more, q quit, ? help"
_HELP = "\n".join(
    [
        "A step is bad if any of these is so:",
        *(f"  {number} {name}: {fault}" for number, (name, fault) in enumerate(CHECKS.items(), 1)),
        "After b you may give those numbers, and after a colon the reason. For example: b 1 4: that is her namesake",
        "u withdraws the step from training, s leaves it for later, and m shows every passage in full.",
    ]
)


def register(commands: Any) -> None:
    """Add the `review` command."""
    parser = commands.add_parser("review", help="mark deferred and doubtful steps, or a random sample of answers")
    parser.add_argument("results", type=Path, help="from `prostep ask`, or the folder of `prostep eval`")
    parser.add_argument("--out", type=Path, required=True, help="a labels file; each mark is added at once")
    parser.add_argument("--random", action="store_true", help="a random sample of answers, for `prostep calibrate`")
    parser.add_argument("--by", default="", help="your name, to be kept with each mark")
    parser.add_argument("--limit", type=positive, help="at most N steps in this run")
    parser.add_argument("--seed", type=int, default=0)
    parser.set_defaults(command=review)


def review(arguments: argparse.Namespace) -> None:
    """Ask for a mark on each step that has none yet, and append it to `--out` at once."""
    if arguments.out.suffix.lower() in (".csv", ".tsv", ".parquet"):
        raise InputError(f"marks are JSON Lines, so {arguments.out} could not be read back; end --out in .jsonl")
    results, out = read_results(arguments.results), writable(arguments.out)
    cases = review_queue.sampled(results, arguments.seed) if arguments.random else review_queue.doubtful(results)
    if not cases:
        raise InputError(f"{arguments.results} holds no step that a verifier judged, and no deferred answer")
    todo = list(islice(_unmarked(cases, _marked(out, arguments.random)), arguments.limit))
    if todo:
        print(_HELP)
    at, marks = 0, set()
    while at < len(todo):
        print(f"\n── {at + 1} of {len(todo)} ──", *_lines(todo[at]), sep="\n")
        action, failed, critique = _ask(todo[at])
        if action == "q":
            break
        if action in _LABELS:
            add_mark(out, todo[at].marked(_LABELS[action], failed, critique, arguments.by))
            marks.add(at)
        at = max(at - 1, 0) if action == "p" else at + 1
    done = f"{outline.counted(len(marks), 'step')} marked" if todo else "every step is marked already"
    print(one_line(f"{arguments.out}: {done}"), file=sys.stderr)


def _ask(case: review_queue.Case) -> tuple[str, tuple[str, ...], str]:
    usual = "Is the answer right, and do the passages bear it out?" if case.sampled else "Is this step good?"
    question = _QUESTIONS.get(case.step.kind, usual)
    while True:
        try:
            reply = _REPLY.fullmatch(input(f"{question}\n[{_KEYS}] > ").strip())
        except EOFError:
            return "q", (), ""
        if reply is None:
            print(_HELP)
        elif (action := reply[1][0].lower()) == "m":
            print(
                *(field("  ", "passage", f"{item.title}: {item.text}") for item in case.trajectory.passages), sep="\n"
            )
        else:
            failed = tuple(name for number, name in enumerate(CHECKS, 1) if str(number) in reply[2])
            return action, failed if action == "b" else (), (reply[3] or "").strip()


def _lines(case: review_queue.Case) -> Iterator[str]:
    """Yield the lines that show a step. A sampled answer's verdict is hidden, since it would sway the mark."""
    trajectory, step = case.trajectory, case.step
    yield field("  ", "question", trajectory.question)
    for earlier in trajectory.before.steps:
        yield from action_lines("  ", earlier)
    yield from _nearest(trajectory)
    yield ""
    yield from action_lines("> ", step)
    if step.passages:
        yield field("> ", "found", " · ".join(item.title or item.id for item in step.passages))
    if step.verdict and not case.sampled:
        yield field("  ", "verdict", f"{outline.verdict_text(step)}. {step.verdict.reason}")


def _nearest(trajectory: Trajectory) -> Iterator[str]:
    """Yield the passage that shares most words with each line of the steps so far, the latest step first."""
    passages = trajectory.before.passages
    texts = [text for step in reversed(trajectory.steps) for text in (*step.thought.splitlines(), step.answer) if text]
    about = " ".join([*texts, trajectory.question])
    best = [max(passages, key=lambda item: coverage(text, item.whole)) for text in texts if passages]
    best += sorted(passages, key=lambda item: -coverage(about, item.whole))[:_NEAREST]
    for passage in list(dict.fromkeys(best))[: max(_NEAREST, len(trajectory.steps))]:
        yield field("  ", "passage", f"{passage.title or passage.id}: {excerpt(passage.text, about, _EXCERPT)}")


def _unmarked(cases: Iterable[review_queue.Case], seen: set[str]) -> Iterator[review_queue.Case]:
    for case in cases:
        if (key := case.key) not in seen:
            seen.add(key)
            yield case


def _marked(out: Path, sampled: bool) -> set[str]:
    """Return the keys of the steps that need no mark.

    For a random sample, only sampled marks count. Skipping the steps that were marked as doubtful would bias it.
    """
    if not out.exists():
        return set()
    drop_torn_mark(out)
    labels = [(LabelledStep.from_row(row), row.get("sample")) for row in read_rows(out)]
    with out.open("rb") as file:
        if file.read(64).lstrip(b"\xef\xbb\xbf \r\n")[:1] not in (b"", b"{"):
            raise InputError(f"{out} is not JSON Lines in UTF-8, so no mark can be added to it; choose another --out")
    return {label.key for label, sample in labels if label.origin == "person" and (sample or not sampled)}
