"""The CPU profile's reader: a reranker picks the passage, and a T5 model reads an answer from it.

Policy and verifier both read through this module. With the same models, their calls are paid for once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from prostep.evidence.facts import facts_of
from prostep.models.local.workers import T5, Generate, Rank, Ranker
from prostep.runtime.tasks import Task, call
from prostep.schema.steps import Passage, Trajectory
from prostep.text.sentences import excerpt
from prostep.text.tables import with_named_cells
from prostep.text.transliteration import respell, transliterate
from prostep.text.words import contains_phrase, coverage

UNANSWERABLE = "unanswerable"

_MAX_RANKED = 12
_RANK_CHARACTERS = 450
_ONE_PASSAGE = 650
_ALL_PASSAGES = 1200
_QUESTION_CHARACTERS = 600
_ACROSS = 3


@dataclass(frozen=True)
class Reading:
    value: str | None
    probability: float


@dataclass(frozen=True)
class Reader:
    model: T5
    ranker: Ranker

    def rank(self, query: str, passages: Sequence[Passage], limit: int = _MAX_RANKED) -> Task[dict[Passage, float]]:
        """The passages with their relevance, best first."""
        passages = passages[:limit]
        if not passages:
            return {}
        scores = yield from call(self.ranker, ranking_request(query, passages))
        return dict(sorted(zip(passages, scores.logits, strict=True), key=lambda pair: -pair[1]))

    def read(self, question: str, passages: Sequence[Passage], rank: int = 0) -> Task[Reading]:
        """The best reading, or the runner-up of this rank.

        The prompt does not offer `UNANSWERABLE`, which the base would pick too often. A trained reader may write it.
        """
        if not passages:
            return Reading(None, 0.0)
        reply = yield from call(self.model, Generate(reading_prompt(question, passages), rank=rank))
        source = " ".join([*(passage.whole for passage in passages), question])
        found = not reply.cut_off and reply.text not in ("", UNANSWERABLE, "unknown")
        value = "no" if reply.text == "not" else respell(reply.text, source)
        return Reading(value if found else None, reply.probability)

    def read_across(self, question: str, trajectory: Trajectory) -> Task[Reading]:
        """Read the whole question from the best passage of each search."""
        return (yield from self.read(question, (yield from self.best_passages(trajectory))))

    def best_passages(self, trajectory: Trajectory) -> Task[list[Passage]]:
        """Each search's best passage, or the best that holds the value read from it; then the runners-up."""
        values = {fact.question: fact.value for fact in facts_of(trajectory.steps)}
        searches = [step for step in trajectory.steps if step.search and step.passages]
        best, others = [], []
        # The planner searches for each hop itself. Any other writer takes its first hop from the first search.
        for step in (searches[bool(values) :] or searches)[-_ACROSS - 1 :]:
            assert step.search
            ranked = list((yield from self.rank(step.search, step.passages)))
            best.append(passage_containing(values.get(step.search) or "", ranked) or ranked[0])
            others += ranked
        best = list(dict.fromkeys(best))
        return list(dict.fromkeys([*best, *others]))[: max(len(best), 2 if len(searches) > 1 else _ACROSS)]


def likeliest(trajectory: Trajectory) -> list[Passage]:
    """Like `best_passages`, by shared words alone, for when the budget has room for no reranker."""
    searches = [step for step in trajectory.steps if step.passages]
    best = [max(step.passages, key=lambda item: coverage(step.search or "", item.whole)) for step in searches]
    return list(dict.fromkeys([*reversed(best), *trajectory.passages]))[:_ACROSS]


def found_for(query: str, trajectory: Trajectory) -> Sequence[Passage]:
    """The passages of the last search for this query, or if there was none, all the passages."""
    return next((step.passages for step in reversed(trajectory.steps) if step.search == query), trajectory.passages)


def passage_containing(value: str, passages: Sequence[Passage]) -> Passage | None:
    """The first passage in which a value stands."""
    return next((passage for passage in passages if contains_phrase(passage.whole, value)), None)


def titled(passage: Passage, about: str, limit: int) -> str:
    text = excerpt(with_named_cells(passage.text, about), about, limit)
    return transliterate(f"{passage.title[:120]}: {text}" if passage.title else text)


def ranking_request(query: str, passages: Sequence[Passage]) -> Rank:
    """Return what the reranker reads."""
    return Rank(transliterate(query), tuple(titled(passage, query, _RANK_CHARACTERS) for passage in passages))


def reading_prompt(question: str, passages: Sequence[Passage], limit: int | None = None) -> str:
    """Return what the reader reads: up to `limit` characters of each passage, and the question."""
    limit = limit or min(_ONE_PASSAGE, _ALL_PASSAGES // len(passages))
    context = " ".join(titled(passage, question, limit) for passage in passages)
    asked = transliterate(question[-_QUESTION_CHARACTERS:])
    return f"Answer the question from the text. Text: {context} Question: {asked} Answer:"
