"""The extracts that the CPU policy quotes for support questions, labelled from the gold data. They fit weights."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random

from public_data import set_aside

from prostep.evaluation.correctness import is_right
from prostep.evaluation.gold_passages import ids_of
from prostep.evidence.follow_ups import as_asked, standalone, useful_search
from prostep.evidence.quotations import extract_in
from prostep.evidence.reader import Reader
from prostep.formats.labels import LabelledStep
from prostep.formats.questions import Question, read_questions
from prostep.models.local import registry
from prostep.policies.quoting import best_extract, is_quoted
from prostep.retrieval.corpus import PASSAGES, Corpus
from prostep.runtime.run import run_in_order
from prostep.runtime.tasks import Task
from prostep.schema.steps import Passage, Step, Trajectory

QUESTIONS = 160
STRIDE = 3
"""One in so many is asked again without its gold passages."""


def extract_labels(data: Path) -> Iterator[LabelledStep]:
    """Yield the policy's first extract for each question whose gold data can judge it. Only the reranker runs."""
    folder = data / "qa" / "support" / "train"
    questions = [item for item in read_questions(folder / "questions.jsonl") if _is_quoted(item)]
    questions = Random(0).sample(questions, min(QUESTIONS, len(questions)))
    corpus, reader = Corpus(folder / "corpus.jsonl", k=4 * PASSAGES), Reader(registry.t5(), registry.ranker())
    asked = [(item, set[str]()) for item in questions]
    asked += [(item, set(item.gold_ids)) for item in questions[::STRIDE] if item.gold_ids]
    tasks = (_label(item, partial(_search, corpus, hidden), reader) for item, hidden in asked)
    yield from filter(None, run_in_order(tasks))


def _is_quoted(question: Question) -> bool:
    start = Trajectory(question.text, (Step(search=question.text),), question.history)
    return bool(question.gold_ids or question.unanswerable) and is_quoted(start)


def _search(corpus: Corpus, hidden: set[str], query: str) -> Step:
    found = [passage for passage in corpus(query) if hidden.isdisjoint(ids_of([passage]))]
    return Step(search=query, passages=tuple(found[:PASSAGES]))


def _label(question: Question, search: Callable[[str], Step], reader: Reader) -> Task[LabelledStep | None]:
    """The step has no yes or no before its extract, since the gold data cannot judge that."""
    path = Trajectory(question.text, (search(question.text),), question.history)
    if (query := useful_search(path)) != question.text:
        path = path.then(search(query))
    if (extract := (yield from best_extract(path, reader))) is None or (good := _answers(question, extract)) is None:
        return None
    # A label stores no conversation, so its question is the one that the verifier would put to its model.
    asked = as_asked(standalone(path))
    trajectory = Trajectory(asked, (Step(search=asked, passages=path.passages), Step(answer=extract.text)))
    label = LabelledStep(trajectory, True, "gold", question_id=set_aside(question.id or question.text), by="extract")
    if not extract_in(trajectory):
        return None
    return label if good else replace(label, good=False, failed=("answer",), fault="off")


def _answers(question: Question, extract: Passage) -> bool | None:
    """None where its passage and its words tell different stories."""
    if question.unanswerable:
        return False
    is_gold = not ids_of([extract]).isdisjoint(question.gold_ids)
    return is_gold if is_right(question.text, extract.text, question.answers, any_length=True) is is_gold else None
