"""One chat model and one retriever in prostep, in LlamaIndex's stock query engine and in LangChain's stock agent.

With --model it asks what that model has not yet answered in --results. Without, it only scores that folder.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

from benchmarks.answers.documents import sample_of
from benchmarks.harness import paths
from benchmarks.harness.questions import SETS, dev_corpus, dev_questions
from benchmarks.harness.report import Table, mean, tally
from benchmarks.harness.systems import SYSTEMS, Outcome, Setup
from prostep import Corpus, InputError
from prostep.evaluation.answer_match import f1
from prostep.evaluation.correctness import is_right
from prostep.formats.questions import Question
from prostep.storage.cache import digest
from prostep.storage.writing import write_rows

SUITES = {"multi-hop": dict.fromkeys(SETS, 20), "support": {"support": 40}}
"""The sets of each table, and how many questions each gives."""
SEEN = 20
"""So many questions of each multi-hop set prompted changes to the prompts, and are passed over."""


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base-url", help="of an OpenAI-compatible server that can call tools")
    parser.add_argument("--model", help="the chat model that answers")
    parser.add_argument("--judge", help="the chat model that judges prostep's steps (the same)")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS), help="those to run (all)")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES), help="those to run (all)")
    parser.add_argument("--results", type=Path, default=paths.RUNS / "stock", help="the folder of the outcomes")


def run(options: argparse.Namespace) -> Iterator[Table]:
    for suite in options.suites:
        sets = {name: _questions(options.data, name)[:count] for name, count in SUITES[suite].items()}
        questions = [question for some in sets.values() for question in some]
        if options.model:
            _ask(sets, options)
        outcomes = {
            system: [_read(options.results, system, question) for question in questions] for system in options.systems
        }
        yield table(suite, questions, outcomes)


def table(suite: str, questions: Sequence[Question], outcomes: dict[str, list[Outcome]]) -> Table:
    """Return a row for each system. F1 is over the covered questions, and any answer to another is wrong."""
    scores = {
        system: [100 * f1(one.guess, item.answers) for item, one in zip(questions, run, strict=True) if item.covered]
        for system, run in outcomes.items()
    }
    first, rows = next(iter(scores)), {}
    for system, run in outcomes.items():
        asked = list(zip(questions, run, strict=True))
        lead = [ours - theirs for ours, theirs in zip(scores[first], scores[system], strict=True)]
        rows[f"`{system}`"] = {
            "F1": mean(scores[system]),
            f"`{first}` leads by": mean(lead) if system != first else "",
            "wrong, and shown unmarked": tally([one.unmarked and _is_wrong(item, one) for item, one in asked]),
            "covered, and no answer shown": tally([not one.shown for item, one in asked if item.covered]),
            "calls": mean([one.calls for one in run]),
            "tokens": f"{sum(one.input_tokens + one.output_tokens for one in run) / len(run):,.0f}",
        }
    return Table.of(suite, f"{len(questions)} {suite} questions", rows)


def _is_wrong(question: Question, outcome: Outcome) -> bool:
    return not question.covered or is_right(question.text, outcome.guess, question.answers) is False


def _questions(data: Path, name: str) -> list[Question]:
    return dev_questions(data, name)[SEEN:] if name in SETS else sample_of(dev_questions(data, name))


def _ask(sets: dict[str, list[Question]], options: argparse.Namespace) -> None:
    """Ask all the questions at once. Each outcome is saved as it comes."""

    def answer(system: str, question: Question, setup: Setup) -> None:
        file, by = _file(options.results, system, question), f"{setup.model} {setup.judge}"
        if not file.exists() or _read(options.results, system, question).by != by:
            write_rows(file, [asdict(replace(SYSTEMS[system](question, setup), by=by))])

    models = options.base_url, options.model, options.judge or options.model
    setups = {name: Setup(Corpus(dev_corpus(options.data, name)), *models, short=name in SETS) for name in sets}
    jobs = [(system, item, setups[name]) for system in options.systems for name in sets for item in sets[name]]
    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(answer, *zip(*jobs, strict=True)))


def _file(folder: Path, system: str, question: Question) -> Path:
    return folder / system / f"{digest(question.id, question.text)}.json"


def _read(folder: Path, system: str, question: Question) -> Outcome:
    if not (file := _file(folder, system, question)).exists():
        raise InputError(f"{folder} has no outcome of {system} for {question.id}; give --model to ask it")
    return Outcome(**json.loads(file.read_bytes()))
