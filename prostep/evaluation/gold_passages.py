"""Measure which of its question's gold passages a result retrieved and cited."""

from collections.abc import Callable, Iterable, Sequence

from prostep.evaluation.metrics import Measures
from prostep.formats.questions import Question
from prostep.results.result import Result
from prostep.schema.steps import Passage


def measure_passages(questions: Sequence[Question], results: Sequence[Result]) -> list[Measures]:
    """Return each result's measures of evidence. Gold passages are matched by id, or by title if no id ever matches."""
    pairs = list(zip(questions, results, strict=True))
    by_id = [_measure(question, result, question.gold_ids, ids_of) for question, result in pairs]
    by_title = [_measure(question, result, question.gold_titles, _titles_of) for question, result in pairs]
    return by_title if _any_found(by_title) and not _any_found(by_id) else by_id


def ids_of(passages: Iterable[Passage]) -> set[str]:
    """Return the ids by which gold data may name these passages. A long row or a file is split into ID#1, ID#2…"""
    return {id for passage in passages for id in (passage.id, passage.id.rpartition("#")[0])}


def _titles_of(passages: Iterable[Passage]) -> set[str]:
    return {passage.title for passage in passages}


def _measure(
    question: Question, result: Result, gold: Iterable[str], names: Callable[[Iterable[Passage]], set[str]]
) -> Measures:
    wanted, retrieved = set(gold), names(passage for step in result.steps for passage in step.passages)
    shown = question.covered and result.answer is not None
    return {
        "evidence_recall": len(wanted & retrieved) / len(wanted) if wanted else None,
        "cites_gold": bool(wanted & names(result.sources)) if wanted and shown else None,
    }


def _any_found(items: Iterable[Measures]) -> bool:
    return any(item["evidence_recall"] for item in items)
