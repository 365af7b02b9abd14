"""When a chat model declines, on questions that the notes cover, do not cover, or contradict.

Give --model and --judge to ask the questions, or only --results to score an earlier run.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.harness import paths, versions
from benchmarks.harness.questions import PATIENCE, Answer, read_answers
from benchmarks.harness.report import Table, mean, tally
from prostep import Budget, Corpus, InputError, OpenAIChat, ProStep
from prostep.formats.questions import Question, read_questions
from prostep.jobs.failures import result_failure
from prostep.jobs.run import run_job
from prostep.jobs.work import Work
from prostep.storage.cache import digest

QUESTIONS = paths.NOTES / "declining.jsonl"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base-url", help="of an OpenAI-compatible server")
    parser.add_argument("--model", help="the chat model that writes the steps")
    parser.add_argument("--judge", help="the chat model that judges them")
    parser.add_argument("--results", type=Path, help="the file to score; with --model, the file to write or resume")


def run(options: argparse.Namespace) -> Iterator[Table]:
    if bool(options.model) != bool(options.judge) or not (options.model or options.results):
        raise InputError("give --model and --judge, or else --results")
    questions = read_questions(QUESTIONS)
    answers = read_answers(questions, _ask(questions, options) if options.model else options.results)
    yield Table(None, ["question", "type", "status", "kind", "searches", "text"], map(_outcome, answers))
    yield summary(answers)


def summary(answers: Sequence[Answer]) -> Table:
    """Return the table of refusals and corrections.

    A refusal that went unrecognised would pass for a whole answer, so those are counted too.
    """
    covered = [answer for answer in answers if answer.question.covered]
    others = [answer for answer in answers if not answer.question.covered]
    refusals = [answer for answer in answers if answer.result.kind == "refusal"]
    shown = [None if answer.result.answer is None else answer.result.kind for answer in others]
    rows = {
        "refusals that are `verified`": tally([answer.verified for answer in refusals]),
        "searches for a refusal, on average": mean([answer.result.cost.retrievals for answer in refusals]),
        "uncovered or false premise: declined or corrected": tally(
            [answer.withheld or kind == "correction" for answer, kind in zip(others, shown, strict=True)]
        ),
        "the same: answered in part": tally([kind == "partial" for kind in shown]),
        "the same: given a whole answer that is `verified`": tally(
            [answer.verified and kind == "whole" for answer, kind in zip(others, shown, strict=True)]
        ),
        "covered: declined": tally([answer.withheld for answer in covered]),
        "covered: `verified`": tally([answer.verified for answer in covered]),
    }
    errors = sum(answer.result.status == "error" for answer in answers)
    caption = f"{errors} of the questions ended in an error, which does not count as declining." if errors else ""
    return Table("summary", [f"{len(answers)} questions", "result"], rows.items(), caption)


def _ask(questions: Sequence[Question], options: argparse.Namespace) -> Path:
    """Ask all the questions at once, and return the file of results. Each is saved as it comes."""
    policy, judge = (
        OpenAIChat(name, base_url=options.base_url, timeout=PATIENCE, max_concurrency=4 * len(questions))
        for name in (options.model, options.judge)
    )
    corpus = Corpus(paths.NOTES / "corpus")
    engine = ProStep(corpus, llm=policy, verifier=judge, budget=Budget(seconds=PATIENCE))
    out = options.results or paths.RUNS / "declining" / f"{digest(engine.run, versions.code())}.jsonl"
    print(f"The results go to {out}", file=sys.stderr)

    def rows(todo: Sequence[Question]) -> Iterator[tuple[int, dict[str, Any]]]:
        results = engine.as_completed([question.text for question in todo], concurrency=len(questions))
        return ((number, replace(result, id=todo[number].id).to_dict()) for number, result in results)

    work, inputs = Work((engine.run, corpus.fingerprint), rows), [(item.id, item.text) for item in questions]
    run_job(work, questions, out, inputs=inputs, failure=result_failure).check()
    return out


def _outcome(answer: Answer) -> list[object]:
    question, result = answer.question, answer.result
    text = " ".join(result.text.split())
    return [question.id, question.metadata["type"], result.status, result.kind, result.cost.retrievals, text]
