"""Choose the sentences of the passages that bear on a claim. Shared words choose them; they never accept the claim."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from prostep.schema.steps import Passage
from prostep.text.sentences import pieces
from prostep.text.tables import named_cells
from prostep.text.words import contains_phrase, terms

SENTENCE_CHARACTERS = 400
"""A longer sentence is cut into pieces of this size."""

_TITLE_CHARACTERS = 300
_CANDIDATES = 200
"""Sentences that are weighed for one claim, so that time never grows as the claims times the passages."""


@dataclass(frozen=True)
class Quote:
    """One sentence of a passage."""

    passage: Passage
    number: int
    text: str
    terms: frozenset[str] = field(compare=False)
    """Its own, and those of its passage's title."""
    header: int | None = field(compare=False)
    """If it is a row of a table, the number of the table's first row."""


class QuoteIndex:
    """The sentences of some passages, by their terms and by their places."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._quotes = [quote for passage in dict.fromkeys(passages) for quote in _quotes(passage)]
        self._by_place = {(quote.passage, quote.number): quote for quote in self._quotes}
        self._by_term: dict[str, list[int]] = defaultdict(list)
        for position, quote in enumerate(self._quotes):
            for term in quote.terms:
                self._by_term[term].append(position)

    def at(self, passage: Passage, number: int | None) -> Quote | None:
        """Return a passage's sentence of this number, if it has one."""
        return None if number is None else self._by_place.get((passage, number))

    def like(self, text: str) -> list[Quote]:
        """Return the sentences worth comparing with a text: all of a few, or else those that have its rarest terms."""
        if len(self._quotes) <= _CANDIDATES:
            return self._quotes
        found = {0}
        for positions in sorted((self._by_term.get(term, []) for term in sorted(terms(text))), key=len):
            found.update(positions[: _CANDIDATES - len(found)])
        return [self._quotes[position] for position in sorted(found)]

    def nearest(self, claim: str, count: int, value: str = "") -> list[Quote]:
        """Return the sentences that together cover most of a claim. The first holds `value`, if any does."""
        wanted, missing, candidates = terms(claim), set(terms(claim)), self.like(claim)
        holding = [
            quote
            for quote in (dict.fromkeys([*candidates, *self.like(value)]) if value else ())
            if terms(value) <= quote.terms and contains_phrase(quote.text, value)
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
            missing -= best.terms
        return chosen

    def in_context(self, chosen: Sequence[Quote], limit: int, *, as_chain: bool = False) -> str:
        """Return the chosen sentences under their titles, with the neighbours that fit in `limit` characters.

        A neighbour may say whom a pronoun means, name a table's columns, or take the sentence back.
        With `as_chain` the first sentence's passage comes last, since a small model follows hops only in their order.
        """
        headers = (self.at(quote.passage, quote.header) for quote in chosen)
        around = (
            self.at(quote.passage, number)
            for quote in chosen
            for number in (quote.number - 1, quote.number + 1, 0, quote.number - 2, quote.number + 2)
        )
        kept, left = list[Quote](), limit
        for quote in filter(None, dict.fromkeys([*chosen[:1], *headers, *chosen, *around])):
            if not kept or len(quote.text) <= left:
                kept.append(quote)
                left -= len(quote.text)
        parts, passages = [], dict.fromkeys(quote.passage for quote in kept)
        for passage in reversed(passages) if as_chain else passages:
            own = sorted((quote for quote in kept if quote.passage == passage), key=lambda quote: quote.number)
            parts += [f"{passage.title[-120:]}:"] if passage.title else []
            parts += [self._readable(quote) for quote in own if quote.text.strip("|-: ")]
        return " ".join(parts)

    def _readable(self, quote: Quote) -> str:
        header = self.at(quote.passage, quote.header)
        return (header and header != quote and named_cells(header.text, quote.text)) or quote.text


def supporting(claim: str, chosen: Sequence[Quote]) -> tuple[Quote, ...]:
    """Return the first of the chosen sentences, and each later one that adds to it. These are shown as evidence."""
    missing, kept = set(terms(claim)), list[Quote]()
    for quote in chosen:
        if not kept or missing & quote.terms:
            kept.append(quote)
            missing -= quote.terms
    return tuple(kept)


def _quotes(passage: Passage) -> Iterator[Quote]:
    titled, header = terms(passage.title[-_TITLE_CHARACTERS:]), None
    for number, text in enumerate(pieces(passage.text, SENTENCE_CHARACTERS)):
        header = None if "|" not in text else number if header is None else header
        yield Quote(passage, number, text, terms(text) | titled, header)
