"""Draft questions from a passage, as people would ask them, and keep those that a search can answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from prostep.evaluation.answer_match import RIGHT, f1
from prostep.evidence.extracts import extracts
from prostep.evidence.facts import Fact
from prostep.evidence.question_forms import needs_facts
from prostep.evidence.quotes import QuoteIndex
from prostep.policies.planner_moves import ITSELF
from prostep.retrieval.session import RetrievalSession
from prostep.runtime.tasks import Task
from prostep.schema.steps import Passage
from prostep.search.requests import Retrieve
from prostep.storage.cache import digest
from prostep.text.sentences import names
from prostep.text.words import contains_phrase, coverage, normalize, subject, terms
from prostep_training.data.demonstrations import FORMAT
from prostep_training.data.question_rules import Draft
from prostep_training.data.question_writers import Author
from prostep_training.data.values import values_in

_TRIES = 2
_LINKS = 6
_ANSWER_WORDS = 8
_OF_A_KIND = 2
"""The most questions of one kind from a passage, so that its tables do not crowd out a corpus's prose."""
_UNCOVERED = 0.2
"""The share of the passages with a question that also get one that the corpus does not cover."""
MAX_QUESTIONS = 4 * _OF_A_KIND + 2
MAX_CALLS = 2 + 3 * _TRIES + _TRIES * (1 + 3 * _TRIES + 3 + 2)
"""The most calls to an author for one passage. A hop that is tried takes three, and any other job one."""

_UNCLEAR = re.compile(
    r"\b(?:he|she|they|it(?! that)|his|her|their|this|these|text|passage|article|document|above|following)\b", re.I
)


@dataclass(frozen=True)
class Hop:
    """A question that one passage answers."""

    draft: Draft
    passage: Passage
    """As the retriever returns it."""


@dataclass(frozen=True)
class Drafter:
    """Drafts the questions of one passage."""

    author: Author
    retrieval: RetrievalSession
    random: Random

    def questions(self, passage: Passage) -> Task[list[dict[str, Any]]]:
        """Return the rows of a few questions of one hop, and at most one of two hops and one that is not covered."""
        drafts = yield from self.author.drafts(passage, self.random)
        drafts = self.random.sample(drafts, len(drafts))
        singles = yield from self._kept(drafts, passage)
        if not any(hop.draft.value for hop in singles) and (hop := (yield from self._for_a_value(passage, ""))):
            singles.append(hop)
        rows = [_row(hop.draft.kind, hop.draft.question, [hop]) for hop in singles]
        if double := (yield from self._two_hops(passage, singles, drafts)):
            rows.append(_row("two_hops", *double))
        if singles and self.random.random() < _UNCOVERED and (open_one := (yield from self._uncovered(singles[-1]))):
            rows.append(_row("uncovered", open_one, []))
        origin = {"written_from": passage.id, "written_by": self.author.name}
        return [row | {"metadata": row["metadata"] | origin} for row in rows]

    def _kept(self, drafts: Sequence[Draft], passage: Passage) -> Task[list[Hop]]:
        hops: list[Hop] = []
        for draft in drafts:
            if sum(hop.draft.kind == draft.kind for hop in hops) < _OF_A_KIND:
                hops += filter(None, [(yield from self._found(draft, passage))])
        return hops

    def _found(self, draft: Draft, passage: Passage) -> Task[Hop | None]:
        """Return a draft's hop if it stands alone, does not give its answer away, and a search finds its passage."""
        question, value = draft.question, draft.value
        if _UNCLEAR.search(question) or _gives_away(question, value) or (not value and needs_facts(question)):
            return None
        found = yield from self.retrieval.search(Retrieve(question))
        source = next((item for item in found if _same(item, passage) and _answer(draft, item)), None)
        rivals = [item for item in found if not contains_phrase(item.whole, value)]
        return Hop(draft, source) if source and not _ambiguous(question, source, rivals) else None

    def _for_a_value(self, passage: Passage, about: str, before: Passage | None = None) -> Task[Hop | None]:
        """Return a hop whose answer code picks. It is not in `before`, where it would need no second search."""
        values = [value for value in self._values(passage) if not (before and contains_phrase(before.whole, value))]
        for value in [*values, ""][:_TRIES]:
            hop = yield from self._worded(passage, value, about)
            if hop and not (before and contains_phrase(before.whole, hop.draft.value)):
                return hop
        return None

    def _worded(self, passage: Passage, value: str, about: str) -> Task[Hop | None]:
        """Return the author's question for a value, if the author then reads that value, and does not know it."""
        question = yield from self.author.ask(passage, value, about)
        if not question or about not in question or _UNCLEAR.search(question) or contains_phrase(question, value):
            return None
        read = yield from self.author.answer(question, [passage])
        if not read or (value and f1(read, [value]) < RIGHT) or len(read.split()) > _ANSWER_WORDS:
            return None
        nearest = QuoteIndex([passage]).nearest(f"{question} {read}", 1, value or read)
        draft = Draft("value", question, nearest[0].text if nearest else "", value or read)
        if (hop := (yield from self._found(draft, passage))) is None:
            return None
        return hop if f1((yield from self.author.answer(question, [])), [hop.draft.value]) < RIGHT else None

    def _two_hops(
        self, passage: Passage, singles: Sequence[Hop], drafts: Sequence[Draft]
    ) -> Task[tuple[str, list[Hop]] | None]:
        """Describe a value in a question about it: that of another passage, or failing that, of this one."""
        known = {hop.draft.value: hop for hop in singles if hop.draft.value}
        for link, other in (yield from self._links(passage, list(known)))[:_TRIES]:
            new = [
                item for item in (yield from self.author.drafts(other, self.random)) if item.value not in passage.whole
            ]
            second = (yield from self._about(link, new, other)) or (yield from self._for_a_value(other, link, passage))
            first = second and (known.get(link) or (yield from self._worded(passage, link, "")))
            if first and second and (joined := (yield from self._joined(first, second))):
                return joined
        for link, first in list(known.items())[:_TRIES]:
            second = yield from self._about(link, drafts, passage)
            if second and (joined := (yield from self._joined(first, second))):
                return joined
        return None

    def _about(self, link: str, drafts: Sequence[Draft], passage: Passage) -> Task[Hop | None]:
        naming = [draft for draft in drafts if draft.value and f" {link} " in f" {draft.question.rstrip('?')} "]
        return next(iter((yield from self._kept(naming, passage))), None)

    def _joined(self, first: Hop, second: Hop) -> Task[tuple[str, list[Hop]] | None]:
        question = yield from self.author.join(Fact(first.draft.question, first.draft.value), second.draft.question)
        if not question or any(_gives_away(question, hop.draft.value) for hop in (first, second)):
            return None
        return question, [first, second]

    def _links(self, passage: Passage, known: Sequence[str]) -> Task[list[tuple[str, Passage]]]:
        """Return the names that lead from this passage to another.

        Those that the other has as its title come first, and then those that have a question already.
        """
        links = []
        for name in [value for value in dict.fromkeys([*known, *self._values(passage)]) if not value[-1].isdigit()][
            :_LINKS
        ]:
            found = yield from self.retrieval.search(Retrieve(name))
            others = [item for item in found if item.text not in passage.text and item.title != passage.title]
            links += [(name, item) for item in others if contains_phrase(item.whole, name)]
        links.sort(key=lambda link: normalize(subject(link[1].title)) != normalize(link[0]))
        return [link for number, link in enumerate(links) if link[0] not in dict(links[:number])]

    def _uncovered(self, near: Hop) -> Task[str | None]:
        """Return a question with a word that neither the covered one has, nor any passage that is found for it."""
        question = yield from self.author.ask_beyond(near.passage, near.draft.question, self.random)
        if not question or _UNCLEAR.search(question):
            return None
        found = yield from self.retrieval.search(Retrieve(question))
        return question if terms(question) - terms(" ".join([near.draft.question, *(p.whole for p in found)])) else None

    def _values(self, passage: Passage) -> list[str]:
        """Return the values in a passage, but for its own subject, in a random order."""
        values = [value for value in values_in(passage.text) if not contains_phrase(passage.title, value)]
        return self.random.sample(values, len(values))


def _gives_away(question: str, value: str) -> bool:
    """An option such as `--threshold` may share its word with its question, which still does not name it."""
    return value in question if value.startswith("-") else contains_phrase(question, value)


def _answer(draft: Draft, passage: Passage) -> str | None:
    """Return a draft's gold answer in this passage: its value, or else the extract that has its source first."""
    if draft.value:
        return draft.value if contains_phrase(passage.whole, draft.value) else None
    holding = (text for text in extracts(passage) if draft.source in text)
    return min(holding, key=lambda text: text.index(draft.source), default=None)


def _row(kind: str, question: str, hops: Sequence[Hop]) -> dict[str, Any]:
    """Return a question with its gold evidence. One that asks for a value is a demonstration too."""
    row = {"format": FORMAT, "id": digest(question), "question": question}
    if not hops:
        return row | {"golden_answers": [], "metadata": {"kind": kind, "type": "unanswerable"}}
    first, last = hops[0].draft, hops[-1].draft
    row["golden_answers"] = [_answer(last, hops[-1].passage)]
    metadata = {"kind": kind, "gold_ids": [hop.passage.id for hop in hops], "evidence": last.source}
    if not last.value:
        return row | {"metadata": metadata}
    asks = [first.question, last.question.replace(first.value, "#1")] if hops[1:] else [ITSELF]
    return row | {
        "hops": [{"ask": ask, "answer": hop.draft.value} for ask, hop in zip(asks, hops, strict=True)],
        "finish": f"#{len(hops)}",
        "metadata": metadata
        | {"decomposition": [{"question": h.draft.question, "answer": h.draft.value} for h in hops]},
    }


def _ambiguous(question: str, source: Passage, found: Sequence[Passage]) -> bool:
    """Return whether a question names nothing, and its words fit another passage as well as its own."""
    rivals = (coverage(question, item.whole) for item in found if item.title != source.title)
    return not names(question) and max(rivals, default=0.0) >= coverage(question, source.whole)


def _same(found: Passage, passage: Passage) -> bool:
    """Return whether two passages are mostly one text, since a user's retriever may chunk the corpus differently."""
    return max(coverage(found.text, passage.text), coverage(passage.text, found.text)) >= 0.8
