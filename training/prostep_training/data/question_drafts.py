"""Draft questions from a passage. Code picks the answers and the links between passages; an author words them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from prostep.evaluation.answer_match import RIGHT, f1
from prostep.evidence.facts import Fact
from prostep.policies.planner_moves import ITSELF
from prostep.retrieval.session import RetrievalSession
from prostep.runtime.tasks import Task
from prostep.schema.steps import Passage
from prostep.search.requests import Retrieve
from prostep.storage.cache import digest
from prostep.text.sentences import names
from prostep.text.words import contains_phrase, coverage, normalize, subject
from prostep_training.data.demonstrations import FORMAT
from prostep_training.data.question_writers import Author

_TRIES = 2
_LINKS = 6
_ANSWER_WORDS = 8
MAX_CALLS = 3 * _TRIES + _TRIES * (3 + 3 * _TRIES + 1)
"""The most calls to an author for one passage: three for each hop that is tried, and one to join two."""

_NAME = r"[^\W\d_a-z][\w’-]*(?: (?:of |the |de |& )?[^\W\d_a-z][\w’-]*)*"
_SPAN = re.compile(rf"`([^`\n]{{2,40}})`|\b((?:\d\d? )?{_NAME}(?: \d\d?,)? \d{{4}}\b|{_NAME}|\d+(?:[.,]\d+)*\b)")
_UNCLEAR = re.compile(r"\b(?:he|she|they|it|his|her|their|this|these|text|passage|article|document)\b", re.I)


@dataclass(frozen=True)
class Hop:
    """A question that one passage answers."""

    question: str
    answer: str
    passage_id: str
    """The id under which the retriever returns the passage."""


@dataclass(frozen=True)
class Drafter:
    """Drafts questions, and keeps those that a search and a reading can answer but memory cannot."""

    author: Author
    retrieval: RetrievalSession
    random: Random

    def questions(self, passage: Passage) -> Task[list[dict[str, Any]]]:
        """Return the rows of at most one question of one hop, and one of two."""
        single = yield from self._any_hop(passage, "")
        double = yield from self._two_hops(passage)
        drafts = [*([(single.question, [single])] if single else []), *([double] if double else [])]
        return [self._row(question, hops, passage) for question, hops in drafts]

    def _two_hops(self, passage: Passage) -> Task[tuple[str, list[Hop]] | None]:
        for link, other in (yield from self._links(passage))[:_TRIES]:
            first = yield from self._hop(passage, link, "")
            second = (yield from self._any_hop(other, link, passage)) if first else None
            if first and second:
                question = yield from self.author.join(Fact(first.question, link), second.question)
                if question and not contains_phrase(question, link) and not contains_phrase(question, second.answer):
                    return question, [first, second]
        return None

    def _links(self, passage: Passage) -> Task[list[tuple[str, Passage]]]:
        """Return the names that lead from this passage to another, first those that the other has as its title."""
        links = []
        for name in [span for span in self._spans(passage) if not span[-1].isdigit()][:_LINKS]:
            found = yield from self.retrieval.search(Retrieve(name))
            others = [item for item in found if item.text not in passage.text]
            links += [
                (name, item) for item in others if contains_phrase(item.whole, name) and item.title != passage.title
            ]
        links.sort(key=lambda link: normalize(subject(link[1].title)) != normalize(link[0]))
        return [link for number, link in enumerate(links) if link[0] not in dict(links[:number])]

    def _any_hop(self, passage: Passage, about: str, before: Passage | None = None) -> Task[Hop | None]:
        """Return a hop on the passage whose answer is not in `before`, where it would need no second search."""
        spans = [span for span in self._spans(passage) if not (before and contains_phrase(before.whole, span))]
        for answer in [*spans, ""][:_TRIES]:
            hop = yield from self._hop(passage, answer, about)
            if hop and not (before and contains_phrase(before.whole, hop.answer)):
                return hop
        return None

    def _hop(self, passage: Passage, answer: str, about: str) -> Task[Hop | None]:
        """Return a question that stands alone, that a search finds the passage for, and that needs the passage."""
        question = yield from self.author.ask(passage, answer, about)
        if not question or _UNCLEAR.search(question) or about not in question or contains_phrase(question, answer):
            return None
        found = yield from self.retrieval.search(Retrieve(question))
        source = next((item for item in found if answer in item.whole and _same(item, passage)), None)
        if not source or _ambiguous(question, source, found):
            return None
        read = yield from self.author.answer(question, [passage])
        if not read or (answer and f1(read, [answer]) < RIGHT):
            return None
        answer = answer or read
        if (
            not contains_phrase(passage.whole, answer)
            or contains_phrase(question, answer)
            or len(answer.split()) > _ANSWER_WORDS
        ):
            return None
        remembered = yield from self.author.answer(question, [])
        return Hop(question, answer, source.id) if f1(remembered, [answer]) < RIGHT else None

    def _spans(self, passage: Passage) -> list[str]:
        """Return the names, dates, numbers and code in a passage, but for its own subject, in a random order."""
        named = set(names(passage.text))
        found = (
            code or span
            for code, span in _SPAN.findall(passage.text)
            if code or span[0].isdigit() or named & set(span.split())
        )
        spans = [span.removeprefix("The ") for span in dict.fromkeys(found) if not contains_phrase(passage.title, span)]
        return self.random.sample(spans, len(spans))

    def _row(self, question: str, hops: list[Hop], passage: Passage) -> dict[str, Any]:
        """Return a row that is both a question with its gold evidence and a demonstration."""
        asks = [hops[0].question, hops[1].question.replace(hops[0].answer, "#1")] if hops[1:] else [ITSELF]
        return {
            "format": FORMAT,
            "id": digest(question),
            "question": question,
            "golden_answers": [hops[-1].answer],
            "hops": [{"ask": ask, "answer": hop.answer} for ask, hop in zip(asks, hops, strict=True)],
            "finish": f"#{len(hops)}",
            "metadata": {
                "gold_ids": [hop.passage_id for hop in hops],
                "decomposition": [{"question": hop.question, "answer": hop.answer} for hop in hops],
                "written_from": passage.id,
                "written_by": self.author.name,
            },
        }


def _ambiguous(question: str, source: Passage, found: Sequence[Passage]) -> bool:
    """Return whether a question names nothing, and its words fit another passage as well as its own."""
    rivals = (coverage(question, item.whole) for item in found if item.title != source.title)
    return not names(question) and max(rivals, default=0.0) >= coverage(question, source.whole)


def _same(found: Passage, passage: Passage) -> bool:
    """Return whether two passages are mostly one text, since a user's retriever may chunk the corpus differently."""
    return max(coverage(found.text, passage.text), coverage(passage.text, found.text)) >= 0.8
