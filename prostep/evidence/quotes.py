"""Choose the sentences of the passages that bear on a claim. Shared words choose them; they never accept the claim."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prostep.schema.steps import Passage
from prostep.text.sentences import pieces
from prostep.text.words import contains_phrase, terms

SENTENCE_CHARACTERS = 400
"""A longer sentence is cut into pieces of this size."""


@dataclass(frozen=True)
class Quote:
    """One sentence of a passage."""

    passage: Passage
    number: int
    text: str

    @property
    def terms(self) -> frozenset[str]:
        return terms(self.text) | terms(self.passage.title)


def quotes(passages: Sequence[Passage]) -> list[Quote]:
    return [Quote(item, n, text) for item in passages for n, text in enumerate(pieces(item.text, SENTENCE_CHARACTERS))]


def nearest(claim: str, candidates: Sequence[Quote], count: int, value: str = "") -> list[Quote]:
    """The sentences that together cover most of a claim, the best first. That one holds `value`, if any does."""
    wanted, missing = terms(claim), set(terms(claim))
    holding = [
        quote for quote in candidates if value and terms(value) <= quote.terms and contains_phrase(quote.text, value)
    ]
    chosen: list[Quote] = []

    def gain(quote: Quote) -> float:
        own = 0.1 * len(wanted & terms(quote.text))
        return len(missing & quote.terms) + 0.3 * len(wanted & quote.terms) + own - 0.001 * len(quote.terms)

    while len(chosen) < count and (missing or not chosen):
        rest = [quote for quote in (holding if holding and not chosen else candidates) if quote not in chosen]
        best = max(rest, key=gain, default=None)
        # A second sentence may say the rest in other words. A third must bring a missing word.
        if best is None or (chosen and not (wanted if len(chosen) == 1 else missing) & terms(best.text)):
            break
        chosen.append(best)
        missing -= chosen[-1].terms
    return chosen


def supporting(claim: str, chosen: Sequence[Quote]) -> tuple[Quote, ...]:
    """Return the first of the chosen sentences, and each later one that adds to it. These are shown as evidence."""
    missing, kept = set(terms(claim)), list[Quote]()
    for quote in chosen:
        if not kept or missing & quote.terms:
            kept.append(quote)
            missing -= quote.terms
    return tuple(kept)


def in_context(chosen: Sequence[Quote], candidates: Sequence[Quote], limit: int) -> str:
    """Return the chosen sentences under their titles, with as many of their neighbours as fit in `limit` characters.

    A neighbour may say whom a pronoun means, name a table's columns, or take the sentence back.
    """
    by_place = {(quote.passage, quote.number): quote for quote in candidates}
    kept, left = list[Quote](), limit
    for quote in dict.fromkeys([*chosen[:1], *_headers(chosen, by_place), *chosen, *_neighbours(chosen, by_place)]):
        if not kept or len(quote.text) <= left:
            kept.append(quote)
            left -= len(quote.text)
    parts = []
    for passage in dict.fromkeys(quote.passage for quote in kept):
        own = sorted((quote for quote in kept if quote.passage == passage), key=lambda quote: quote.number)
        parts += [f"{passage.title[-120:]}:"] if passage.title else []
        parts += [quote.text for quote in own if quote.text.strip("|-: ")]
    return " ".join(parts)


def _headers(chosen: Sequence[Quote], by_place: dict[tuple[Passage, int], Quote]) -> Iterator[Quote]:
    for quote in chosen:
        while quote.text.startswith("|") and (above := by_place.get((quote.passage, quote.number - 1))):
            if not above.text.startswith("|"):
                break
            quote = above
        if quote.text.startswith("|"):
            yield quote


def _neighbours(chosen: Sequence[Quote], by_place: dict[tuple[Passage, int], Quote]) -> Iterator[Quote]:
    for quote in chosen:
        for number in (quote.number - 1, quote.number + 1, 0, quote.number - 2, quote.number + 2):
            if found := by_place.get((quote.passage, number)):
                yield found
