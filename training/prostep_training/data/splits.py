"""Which training questions are set aside."""

import zlib
from collections.abc import Callable, Sequence

from prostep.formats.questions import Question
from prostep.runtime.tasks import T
from prostep.storage.cache import digest
from prostep.text.words import normalize
from prostep_training.data.gold_labels import gold_hops


def held_out(question_id: str) -> bool:
    """One question in eight is set aside by a trainer. Weights, thresholds and settings are fitted on those."""
    return zlib.crc32(question_id.encode()) % 8 == 0


def split_for_test(questions: Sequence[Question], most: int) -> tuple[list[Question], list[Question]]:
    """Questions to train on, and up to a quarter to test on. None of the first shares a hop with one of the second."""
    shuffled = sorted(questions, key=lambda question: digest(question.metadata.get("written_from") or question.text))
    test = shuffled[: min(most, len(shuffled) // 4)]
    return apart_from(test, shuffled), test


def apart_from(test: Sequence[Question], questions: Sequence[Question]) -> list[Question]:
    taken = {asked for question in test for asked in _asked(question)}
    return [question for question in questions if taken.isdisjoint(_asked(question))]


def _asked(question: Question) -> set[str]:
    """MuSiQue's later hops, such as "#1 >> spouse", are the same in unrelated questions."""
    hops = (asked for asked, _ in gold_hops(question) if "#" not in asked)
    return {normalize(text) for text in (question.text, *hops)}


def set_aside(items: Sequence[T], group: Callable[[T], str]) -> tuple[list[T], list[T]]:
    """The items to train on, and those to measure on. If that would leave nothing to train on, none is set aside."""
    kept = [item for item in items if not held_out(group(item))]
    return (kept, [item for item in items if held_out(group(item))]) if kept else (list(items), [])
