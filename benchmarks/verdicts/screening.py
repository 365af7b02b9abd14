"""What a verifier keeps of ten retrieved passages, beside a cross-encoder that keeps as many.

This is the filter behind LlamaIndex's postprocessor and LangChain's compressor. A bridge is a gold passage that does
not hold the answer.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.harness import verifiers
from benchmarks.harness.questions import SETS, dev_corpus, dev_questions, interleaved
from benchmarks.harness.report import Table, bootstrap, share
from prostep import Corpus, Passage, Trajectory
from prostep.engine.external import filter_passages
from prostep.formats.questions import Question
from prostep.models.local import registry
from prostep.models.local.workers import Rank
from prostep.runtime.tasks import Task, call
from prostep.text.words import contains_phrase
from prostep.verifiers.base import BaseVerifier

RETRIEVED = 10
COLUMNS = {"gold": ("answer", "bridge"), "of those, bridges": ("bridge",), "others": ("other",)}


@dataclass(frozen=True)
class Screened:
    """The kind of each passage that a question retrieved, and of those that each filter kept."""

    retrieved: list[str]
    verifier: list[str]
    reranker: list[str]


def add_options(parser: argparse.ArgumentParser) -> None:
    verifiers.add_options(parser, "questions in all", limit=200, base=60, large=30)


def run(options: argparse.Namespace) -> Iterator[Table]:
    corpora = {name: Corpus(dev_corpus(options.data, name), k=RETRIEVED) for name in SETS}
    items = interleaved([(question, corpora[name]) for question in dev_questions(options.data, name)] for name in SETS)

    def screen(name: str, some: Sequence[tuple[Question, Corpus]]) -> list[Screened]:
        verifier = verifiers.load(name)
        return verifiers.finish([_screen(verifier, question, corpus(question.text)) for question, corpus in some])

    compared = verifiers.compare(options, items, screen)
    default = compared.pop(verifiers.DEFAULT)
    rows = {
        verifiers.DEFAULT: _kept(default, "verifier"),
        "the cross-encoder": _kept(default, "reranker"),
        "difference, in points": {column: _lead(default, kinds) for column, kinds in COLUMNS.items()},
        **{label: _kept(questions, "verifier") for label, questions in compared.items()},
    }
    each = np.mean([len(one.verifier) for one in default])
    caption = f"Over {len(default)} questions, the default and the cross-encoder keep {each:.1f} passages a question."
    yield Table.of("kept", "kept", rows, caption)


def _screen(verifier: BaseVerifier, question: Question, passages: Sequence[Passage]) -> Task[Screened]:
    if not passages:
        return Screened([], [], [])
    kept = yield from filter_passages(verifier, Trajectory(question.text), question.text, passages)
    relevance = yield from call(registry.ranker(), Rank(question.text, tuple(item.whole for item in passages)))
    best = [passages[at] for at in np.argsort(relevance.logits)[::-1][: len(kept)]]
    return Screened(*([_kind(question, passage) for passage in some] for some in (passages, kept, best)))


def _kind(question: Question, passage: Passage) -> str:
    if passage.id not in question.gold_ids:
        return "other"
    return "answer" if any(contains_phrase(passage.text, answer) for answer in question.answers) else "bridge"


def _counts(questions: Sequence[Screened], field: str, kinds: Sequence[str]) -> np.ndarray:
    return np.array([sum(kind in kinds for kind in getattr(one, field)) for one in questions])


def _kept(questions: Sequence[Screened], by: str) -> dict[str, str]:
    def cell(kinds: Sequence[str]) -> str:
        kept, retrieved = (_counts(questions, field, kinds).sum() for field in (by, "retrieved"))
        return share([bool(number < kept) for number in range(retrieved)])

    return {column: cell(kinds) for column, kinds in COLUMNS.items()}


def _lead(questions: Sequence[Screened], kinds: Sequence[str]) -> str:
    """Return how many points more the verifier keeps than the cross-encoder, with whole questions resampled."""
    retrieved, ours, theirs = (_counts(questions, field, kinds) for field in ("retrieved", "verifier", "reranker"))
    return bootstrap(lambda at: 100 * (ours - theirs)[at].sum() / max(1, retrieved[at].sum()), len(questions))
