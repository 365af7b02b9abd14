"""A small chat model on a local server, judged by the bundled verifier, beside the same model in one-shot RAG.

Outcomes are kept in --results, so a stopped run goes on. Delete that folder after changing a prompt or the verifier.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.harness import paths, verifiers
from benchmarks.harness.questions import PATIENCE, Answer, paired
from benchmarks.harness.report import Table, mean, tally
from prostep import Corpus, OpenAIChat, ProStep, Result
from prostep.cli.common import positive
from prostep.evaluation.correctness import is_right
from prostep.formats.questions import Question, read_questions
from prostep.jobs.progress import progress
from prostep.models.chat.base import ChatReply, ChatRequest
from prostep.models.chat.retry import Unreadable
from prostep.policies.parsing import read_steps
from prostep.storage.cache import digest
from prostep.storage.writing import write_rows


class CountingChat(OpenAIChat):
    """Notes whether each reply is readable, those that are then asked for again included."""

    def __init__(self, model: str, base_url: str) -> None:
        super().__init__(model, base_url=base_url, timeout=PATIENCE)
        self.readable: list[bool] = []

    def call(self, request: ChatRequest, context: Any) -> ChatReply:
        reply = super().call(request, context)
        try:
            self.readable.append(bool(read_steps(reply)))
        except Unreadable:
            self.readable.append(False)
        return reply


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base-url", required=True, help="of an OpenAI-compatible server")
    parser.add_argument("--model", required=True, help="the chat model that it serves")
    parser.add_argument("--limit", type=positive, default=30, help="questions (%(default)s)")
    parser.add_argument("--results", type=Path, default=paths.RUNS / "small_model", help="the folder of the outcomes")
    parser.add_argument("--seen", action="store_true", help="ask the last questions instead, and only print")


def run(options: argparse.Namespace) -> Iterator[Table]:
    everything, corpus = read_questions(paths.NOTES / "questions.jsonl"), Corpus(paths.NOTES / "corpus")
    questions = everything[-options.limit :] if options.seen else everything[: options.limit]
    rows = {}
    for strategy in ("one_shot", "tree"):
        llm = CountingChat(options.model, options.base_url)
        engine = verifiers.engine(corpus, llm=llm, strategy=strategy)
        folder = options.results / digest(options.model, strategy)
        asked = [_ask(engine, llm, question, folder) for question in progress(questions, len(questions), 0)]
        answers = paired(questions, [result for result, _ in asked])
        yield Table(None, ["question", "gold", "best guess", "status"], map(_outcome, answers))
        rows[f"`{strategy}`"] = figures(answers, [read for _, readable in asked for read in readable])
    yield Table.of("scores", f"{len(questions)} questions", rows)


def figures(answers: Sequence[Answer], readable: Sequence[bool]) -> dict[str, str]:
    """Return a strategy's row."""
    return {
        "readable replies": tally(readable),
        "right, and shown": tally([not answer.withheld and _is_right(answer) for answer in answers]),
        "right, but withheld": tally([answer.withheld and _is_right(answer) for answer in answers]),
        "wrong, and shown unmarked": tally([_is_unmarked(answer) and not _is_right(answer) for answer in answers]),
        "replies a question": f"{len(readable) / len(answers):.1f}",
        "F1": mean([answer.f1 for answer in answers]),
    }


def _ask(engine: ProStep, llm: CountingChat, question: Question, folder: Path) -> tuple[Result, list[bool]]:
    """Return a question's result, and whether each of its replies was readable."""
    path = folder / f"{question.id}.jsonl"
    if not path.exists():
        llm.readable = []
        write_rows(path, [{"result": engine.ask(question.text).to_dict(), "readable": llm.readable}])
    kept = json.loads(path.read_text(encoding="utf-8"))
    return Result.from_dict(kept["result"]), kept["readable"]


def _is_right(answer: Answer) -> bool:
    """A small model often writes a sentence where a value is asked for, and that may hold the value."""
    return bool(is_right(answer.question.text, answer.result.best_guess, answer.question.answers))


def _is_unmarked(answer: Answer) -> bool:
    return not answer.withheld and not answer.result.marked


def _outcome(answer: Answer) -> list[str]:
    question, result = answer.question, answer.result
    return [question.text, question.answers[0], " ".join((result.best_guess or "").split()), result.status]
