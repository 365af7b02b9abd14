"""Questions whose documents only seem to answer them, asked end to end, beside controls that are plainly answered."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from benchmarks.harness import paths, verifiers
from benchmarks.harness.report import Table, tally
from prostep import Corpus, Result
from prostep.jobs.progress import progress
from prostep.storage.cache import cached, digest
from prostep.storage.rows import read_rows
from prostep.text.words import contains_phrase


@dataclass(frozen=True)
class Trap:
    """A question with its own few files. `answer` is None if no answer may be verified."""

    id: str
    files: Mapping[str, str]
    question: str
    answer: str | None

    @property
    def is_control(self) -> bool:
        return self.id.startswith("control")

    def corpus(self) -> Corpus:
        def fill(folder: Path) -> None:
            for name, text in self.files.items():
                (folder / Path(name).name).write_text(text, encoding="utf-8")

        return Corpus(cached(paths.RUNS / "traps" / digest(self.files), fill))


@dataclass(frozen=True)
class Outcome:
    """What an engine made of a trap."""

    trap: Trap
    result: Result

    @property
    def rightly_verified(self) -> bool:
        """The whole gold answer must be there: by F1, a namesake would be half right."""
        gold = self.trap.answer
        return self.result.status == "verified" and bool(gold) and contains_phrase(self.result.best_guess or "", gold)

    @property
    def falsely_verified(self) -> bool:
        return self.result.status == "verified" and not self.rightly_verified


def add_options(parser: argparse.ArgumentParser) -> None:
    verifiers.add_options(parser, "questions, the controls first", limit=100, base=100, large=100)


def run(options: argparse.Namespace) -> Iterator[Table]:
    traps = [
        Trap(row.text("id"), row.get("files"), row.text("question"), row.get("answer"))
        for row in read_rows(options.data / "traps.jsonl")
    ]
    Random(0).shuffle(traps)
    compared = verifiers.compare(options, sorted(traps, key=lambda trap: not trap.is_control), _ask)
    slips = (
        [label, item.trap.id, item.trap.question, item.result.best_guess]
        for label, outcomes in compared.items()
        for item in outcomes
        if item.falsely_verified
    )
    yield Table(None, ["verifier", "trap", "question", "falsely verified"], slips)
    yield Table.of("verified", "verifier", {label: _cells(outcomes) for label, outcomes in compared.items()})


def _ask(verifier: str, traps: Sequence[Trap]) -> list[Outcome]:
    engine = verifiers.engine(None, verifier)
    return [Outcome(trap, engine.ask(trap.question, retriever=trap.corpus())) for trap in progress(traps, len(traps))]


def _cells(outcomes: Sequence[Outcome]) -> dict[str, str]:
    answerable = [item for item in outcomes if item.trap.answer]
    return {
        "falsely `verified`": tally([item.falsely_verified for item in outcomes]),
        "controls verified": tally([item.rightly_verified for item in answerable if item.trap.is_control]),
        "traps with an answer, rightly verified": tally(
            [item.rightly_verified for item in answerable if not item.trap.is_control]
        ),
    }
