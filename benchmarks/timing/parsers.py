"""Run adversarial text at two sizes through each parser and a whole question. Fail if CPU time grows superlinearly."""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from benchmarks.harness.report import Table
from prostep import ProStep, ProStepError
from prostep.cli.common import positive
from prostep.evidence.answer_kinds import only_gap
from prostep.evidence.markers import strip_markers
from prostep.evidence.prompt_text import escape_tags
from prostep.models.chat.base import ChatModel, ChatReply, ChatRequest
from prostep.models.chat.retry import Unreadable
from prostep.policies.parsing import read_step
from prostep.schema.steps import Passage
from prostep.text.quantities import compare, same_entity
from prostep.text.redaction import redact
from prostep.text.sentences import excerpt
from prostep.text.words import terms
from prostep.verifiers.chat import read_verdict
from prostep.verifiers.paths import read_verdicts

GROWTH = 4
MAX_RATIO = 10
"""Linear time gives a ratio of 4, and quadratic time 16."""
NOISE = 0.05
"""Seconds. A shorter run is not judged."""
FACT = "The mill was built in Oslo."
UNITS = (" ", "\n", "</think>", "<think>", "<answer>", "[", "(", "`", "1", ". ", "> ", "Label: ", "Oslo [1]. ")


class Scripted(ChatModel):
    """Gives one answer, and one critique that accepts it."""

    def __init__(self, answer: str, critique: str) -> None:
        super().__init__("scripted")
        self._step, self._verdict = f"<answer>{FACT} {answer}</answer>", f"{critique}\nLabel: 1"

    def call(self, request: ChatRequest, context: Any) -> ChatReply:
        return ChatReply(self._verdict if "Label:" in request.messages[0][1] else self._step)


def ask(passage: str = "", answer: str = "", critique: str = "") -> object:
    return ProStep(lambda _: [f"{FACT} {passage}"], llm=Scripted(answer, critique)).ask("Where was the mill built?")


PARSERS: dict[str, Callable[[str], object]] = {
    "excerpt": lambda text: excerpt(text, FACT, 400),
    "reply": lambda text: read_step(ChatReply(text)),
    "verdict": lambda text: read_verdict(ChatReply(f"{text}\nLabel: 1")),
    "path": lambda text: read_verdicts(ChatReply(f"Step: 2\nLabel: 1\nStep: 3\n{text}\nLabel: 1"), [2, 3]),
    "markers": lambda text: strip_markers(text, [Passage(FACT)]),
    "refusal": only_gap,
    "escape": escape_tags,
    "redact": redact,
    "values": lambda text: (compare(text, text), same_entity(text, text)),
    "ask: passage": lambda text: ask(passage=text),
    "ask: answer": lambda text: ask(answer=text),
    "ask: critique": lambda text: ask(critique=text),
}


def cpu_time(parse: Callable[[str], object], text: str) -> float:
    terms.cache_clear()
    start = time.process_time()
    with suppress(Unreadable):
        parse(text)
    return time.process_time() - start


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--size", type=positive, default=1000, help="repeats in the smaller text (%(default)s)")


def run(options: argparse.Namespace) -> Iterator[Table]:
    rows, failed = [], []
    for name, parse in PARSERS.items():
        times = []
        for unit in UNITS:
            small, large = (cpu_time(parse, f"[{unit * count}x") for count in (options.size, options.size * GROWTH))
            times.append((large, large / max(small, 1e-6), unit))
        superlinear = [
            (seconds, ratio, unit) for seconds, ratio, unit in times if seconds > NOISE and ratio > MAX_RATIO
        ]
        rows += [
            [name, repr(unit), f"{seconds:.3f}", f"{ratio:.1f}"] for seconds, ratio, unit in superlinear or [max(times)]
        ]
        failed += [name] * bool(superlinear)
    yield Table(None, ["parser", "slowest text", "seconds", "ratio"], rows)
    if failed:
        raise ProStepError(f"these take more than linear time: {', '.join(failed)}")
