"""Split questions into those to train on, those to validate on and those to test on."""

import zlib
from collections.abc import Callable, Sequence

from prostep.formats.questions import Question
from prostep.runtime.tasks import T
from prostep.storage.cache import digest
from prostep.text.words import normalize
from prostep_training.data.gold_labels import gold_hops


def held_out(question_id: str) -> bool:
    """Return whether a question is among the one in eight on which weights, thresholds and settings are fitted."""
    return zlib.crc32(question_id.encode()) % 8 == 0


def split_for_test(questions: Sequence[Question], most: int) -> tuple[list[Question], list[Question]]:
    """Return questions to train on, and up to a quarter to test on. The two share no hop and no conversation."""
    shuffled = sorted(questions, key=lambda question: digest(question.metadata.get("written_from") or question.opening))
    test = shuffled[: min(most, len(shuffled) // 4)]
    return apart_from(test, shuffled), test


def apart_from(test: Sequence[Question], questions: Sequence[Question]) -> list[Question]:
    """Return the questions that share no text, hop or conversation with a test question."""
    taken = {asked for question in test for asked in _asked(question)}
    return [question for question in questions if taken.isdisjoint(_asked(question))]


def _asked(question: Question) -> set[str]:
    """Return a question's text and hops, less those such as "#1 >> spouse", which unrelated questions share."""
    hops = (asked for asked, _ in gold_hops(question) if "#" not in asked)
    return {normalize(text) for text in (question.text, question.opening, *hops)}


def set_aside(items: Sequence[T], group: Callable[[T], str]) -> tuple[list[T], list[T]]:
    """Return the items to train on and those to validate on. None is set aside if that would leave none to train on."""
    kept = [item for item in items if not held_out(group(item))]
    return (kept, [item for item in items if held_out(group(item))]) if kept else (list(items), [])
