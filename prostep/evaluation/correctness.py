"""Decide whether an answer is right, where the answer or the gold answer may be prose.

F1 alone fails both ways there: a sentence that holds a short gold answer scores low, and so do two good paragraphs
that are worded differently. These rules compare words, so they cannot see that a sentence denies what it names.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence

from prostep.evaluation.answer_match import RIGHT, f1
from prostep.formats.questions import Question
from prostep.text.words import contains_phrase, stems, terms, words

SHORT_WORDS = 10
"""A longer gold answer is prose. Over 99% of those sampled from HotpotQA, 2Wiki and MuSiQue are within it."""
SENTENCE_WORDS = 40
"""The longest answer that is right for holding a short gold answer. A whole passage would hold it by chance."""
PROSE_OVERLAP = 0.3
"""The F1 over stems from which an answer says what a prose gold answer says.

Chosen on 431 training questions of MTRAG. An excerpt of the closest gold passage reaches it for 73% of them, and one of
BM25's best other passage for 5%.
"""

_YES_NO = ["yes"], ["no"]
_STANCE = re.compile(r"\W*(yes|no)\s*(?:[.,:;!–—]|\Z)", re.IGNORECASE)
_ARTICLE = re.compile(r"\A(?:an?|the)\s+(?=\w)", re.IGNORECASE)
_ALTERNATIVES = re.compile(r"[,;\n]|\bor\b")


def is_prose(gold: str) -> bool:
    """Return whether a gold answer is an explanation, and not a name, number or phrase."""
    return len(words(gold)) > SHORT_WORDS


def is_right(question: str, answer: str | None, golds: Sequence[str], *, any_length: bool = False) -> bool | None:
    """Return whether an answer agrees with any gold answer, or None if words cannot tell.

    With `any_length`, an answer of any length may hold a short gold answer. That is unfair where runs are compared.
    """
    if not answer:
        return False
    limit = math.inf if any_length else SENTENCE_WORDS
    found = {_agrees(question, answer, gold, limit) for gold in golds}
    return True if True in found else None if None in found else False


def holds_answer(question: Question, text: str | None) -> bool:
    """Return whether a text of any length answers a question. None answers one that the corpus does not cover."""
    return question.covered and bool(is_right(question.text, text, question.answers, any_length=True))


def _agrees(question: str, answer: str, gold: str, limit: float) -> bool | None:
    """Return whether an answer agrees with one gold answer. A yes against a no never does, whatever else they share."""
    if len({match[1].lower() for text in (answer, gold) if (match := _STANCE.match(text))}) > 1:
        return False
    if f1(answer, [gold]) >= RIGHT:
        return True
    if is_prose(gold):
        return _stem_f1(question, answer, gold) >= PROSE_OVERLAP
    return _holds(question, answer, gold, limit)


def _stem_f1(question: str, answer: str, gold: str) -> float:
    """Return the F1 over stems, without stop words and the question's words, which a wrong answer shares too."""
    asked = terms(question)
    ours, theirs = (Counter(stem for stem in stems(text) if stem not in asked) for text in (answer, gold))
    shared = (ours & theirs).total()
    return 2 * shared / (ours.total() + theirs.total()) if shared else 0.0


def _holds(question: str, answer: str, gold: str, limit: float) -> bool | None:
    """Return whether an answer of at most `limit` words holds a short gold answer."""
    if words(gold) in _YES_NO:
        opening = words(answer)[:1]
        return opening == words(gold) if opening in _YES_NO else None
    value, text = _whole_numbers(_ARTICLE.sub("", gold)), _whole_numbers(answer)
    if not contains_phrase(text, value) or len(words(text)) > limit:
        return False
    is_list = all(len(words(part)) <= len(words(value)) + 1 for part in _ALTERNATIVES.split(text))
    # A list of guesses holds the gold answer too, and so does a wrong sentence that repeats "Oslo or Rome?".
    return None if is_list or contains_phrase(_whole_numbers(question), value) else True


def _whole_numbers(text: str) -> str:
    """Return a text in which each number is one word, so that 500 is not found in 1,500 or 2.500."""
    return re.sub(r"(?<=\d)\.(?=\d)", "p", re.sub(r"(?<=\d),(?=\d{3}\b)", "", text))
