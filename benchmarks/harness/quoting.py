"""The plain baseline for prose questions: quote the reranker's best passage, or decline if its score is low."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.harness import verifiers
from prostep import Corpus, Passage
from prostep.evidence.reader import Reader
from prostep.formats.questions import Question
from prostep.models.local import registry
from prostep.runtime.tasks import Task
from prostep.text.sentences import excerpt

CHARACTERS = 600


@dataclass(frozen=True)
class Quote:
    """The sentences of the best passage that are nearest to a question. If nothing was found, there is no passage."""

    text: str = ""
    passage: Passage | None = None
    score: float = -math.inf


def quote(questions: Sequence[Question], corpus: Corpus) -> list[Quote]:
    """Return the baseline's quote for each question."""
    reader = Reader(registry.t5(), registry.ranker())
    return verifiers.finish([_quote(question, corpus, reader) for question in questions])


def cutoff(uncovered: Sequence[Quote], count: int) -> float:
    """Return the score up to which to decline, so that `count` of these are declined.

    It is the lowest such score, which costs the baseline the fewest covered questions.
    """
    return sorted(item.score for item in uncovered)[count - 1] if count else -math.inf


def _quote(question: Question, corpus: Corpus, reader: Reader) -> Task[Quote]:
    """Search with the question, and again with the user's previous turn in front. Rank both by the question."""
    previous = [text for role, text in question.history if role == "user"][-1:]
    queries = [question.text, *(f"{turn} {question.text}" for turn in previous)]
    found = list(dict.fromkeys(passage for query in queries for passage in corpus(query)))
    ranked = yield from reader.rank(question.text, found, len(found))
    if not ranked:
        return Quote()
    best, score = next(iter(ranked.items()))
    return Quote(excerpt(best.text, question.text, CHARACTERS), best, score)
