"""Add markers such as [2] to an answer's statements. Code places them, so each one names a real source."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from prostep.evidence.answer_kinds import reports_gap
from prostep.evidence.claims import bare_sentence, known_terms, unknown_names
from prostep.evidence.quotes import SENTENCE_CHARACTERS, QuoteIndex
from prostep.results.result import Result
from prostep.schema.steps import Passage, Trajectory
from prostep.text.language import is_foreign
from prostep.text.markdown import Span, prose_spans
from prostep.text.prefixes import continues
from prostep.text.sentences import names, pieces, sentence_spans
from prostep.text.words import terms, words

_PHRASE_WORDS = 4
_QUOTES = 4
_ENOUGH = 0.5
"""The share of a sentence's terms that its passages must hold."""

_STOPS = ".!?。！？"
_ITEM = re.compile(r"[\s>]*(?:[-*+•]|\d+[.)])\s")
_CODE = re.compile(r"\s=\s|\w=\S|[{};\\]\Z|\w\(.{0,80}\)\Z|\A[$<]|\s--?[a-z]|\A[\w.-]+: \S+\Z")


def add_citations(result: Result, *, by_verdict: bool = False, shown: Result | None = None) -> Result:
    """Return the result with markers in its answer, and with every passage that they name among its sources.

    Markers are only inserted. Every character of the judged text stays. With `by_verdict`, a judged sentence cites
    the evidence that it was accepted on and nothing else. Otherwise shared words choose.

    `shown` is the start of an answer that a reader has already. Its sources keep their numbers, and if this answer
    continues it, its sentences keep their markers.
    """
    if (answer := result.answer) is None or result.kind == "small_talk":
        return result
    trajectory = Trajectory(result.question, result.steps)
    candidates, known = QuoteIndex(trajectory.passages), known_terms(trajectory)
    sources = dict.fromkeys([*(shown.sources if shown else ()), *result.sources])
    numbers = {passage: number for number, passage in enumerate(sources, 1)}
    accepted = _accepted(result) if by_verdict and result.steps[-1].label in ("good", "bad") else None
    parts, done = [], 0
    if shown and shown.best_guess and continues(answer, shown.best_guess):
        parts, done = [shown.text], len(shown.best_guess)
    for start, end in [span for span in _statements(answer) if span[1] > done]:
        if accepted is None:
            support = _support(bare_sentence(answer[start:end]), trajectory, candidates, known)
        else:
            # A sentence that starts late in a wrapped line is split at the wrap once it stands alone.
            claims = map(_key, [answer[start:end], *pieces(answer[start:end], SENTENCE_CHARACTERS)])
            support = list(dict.fromkeys(passage for claim in claims for passage in accepted[claim]))
        if own := sorted(numbers.setdefault(passage, len(numbers) + 1) for passage in support):
            place = max(done, start + len(answer[start:end].rstrip(f"{_STOPS} |")))
            parts += [answer[done:place], " ", *(f"[{number}]" for number in own)]
            done = place
    others = tuple(passage for passage in result.passages if passage not in numbers)
    return replace(result, answer="".join([*parts, answer[done:]]), sources=tuple(numbers), passages=others)


def _accepted(result: Result) -> defaultdict[str, list[Passage]]:
    """Return the passages that each claim of the last step was accepted on."""
    by_id = {passage.id: passage for passage in (*result.sources, *result.passages)}
    verdict, found = result.steps[-1].verdict, defaultdict[str, list[Passage]](list)
    for item in verdict.evidence if verdict else ():
        found[_key(item.claim)] += [by_id[item.passage_id]] if item.passage_id in by_id else []
    return found


def _key(sentence: str) -> str:
    return " ".join(words(bare_sentence(sentence)))


def _statements(answer: str) -> Iterator[Span]:
    """Yield the sentences, list items and table rows that state something, and that a marker cannot break."""
    if not answer.endswith(tuple(_STOPS)) and len(words(answer)) <= _PHRASE_WORDS:  # a bare name or number
        return
    for offset, limit in prose_spans(answer):
        block, backticks = answer[offset:limit], 0
        is_item = bool(_ITEM.match(block))
        one_line = "\n" not in block.strip()
        for start, end in sentence_spans(block):
            sentence = block[start:end]
            backticks += sentence.count("`")
            bare = sentence.rstrip("*_\"”')")
            if backticks % 2 or bare.endswith(("?", "？", ":")) or reports_gap(sentence):
                continue
            is_row = one_line and "|" in sentence
            is_title = sentence.startswith("**") and sentence.endswith("**") and not is_item
            # Code and settings often come with no fence, and then only their lack of a full stop tells.
            is_phrase = (is_item or one_line) and not is_title and not _CODE.search(sentence)
            if bare.endswith(tuple(_STOPS)) or is_row or is_phrase:
                yield offset + start, offset + end


def _support(sentence: str, trajectory: Trajectory, candidates: QuoteIndex, known: frozenset[str]) -> list[Passage]:
    """Return the passages whose sentences together say most of what this one says; none, if that is too little."""
    wanted, found = terms(sentence), set[str]()
    named, support = terms(" ".join(names(sentence))), list[Passage]()
    for quote in candidates.nearest(sentence, _QUOTES):
        new = (wanted & quote.terms) - found
        if new and (not support or len(new) > 1 or new & named):  # one ordinary word in common is chance
            found |= new
            support.append(quote.passage)
    support = list(dict.fromkeys(support))
    if not support:
        return []
    if trajectory.steps[-1].label == "bad":  # then words from two passages may be just the fault that was found
        return support[:1] if wanted <= terms(support[0].whole) else []
    if is_foreign(f"{trajectory.question} {sentence}") != is_foreign(support[0].text):
        return support if found & named else []  # only names and numbers survive translation
    return support if len(found) >= _ENOUGH * len(wanted) and not unknown_names(sentence, known) else []
