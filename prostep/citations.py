"""Markers such as [2] on each sentence of an answer. They are placed by code, so each one names a real source."""

import re
from collections.abc import Sequence
from dataclasses import replace

from prostep.results import Result
from prostep.steps import Passage, Trajectory
from prostep.text import names, sentences, terms, words
from prostep.verifiers.claims import known_terms, nearest, quotes, unknown_names
from prostep.verifiers.language import is_foreign

_PHRASE_WORDS = 4
_QUOTES = 4
_ENOUGH = 0.5
"""The share of a sentence's terms that its passages must hold."""

_STOPS = ".!?。！？"
_FENCED = re.compile(r"(```.*?(?:```|\Z))", re.DOTALL)
_DOC = r"(?:doc(?:ument)?s?|sources?|passages?) ?"
_NUMBERS = rf"\d{{1,3}}(?: ?(?:[,;–-]|and) ?(?:{_DOC})?\d{{1,3}})*"
_MARKER = re.compile(rf"`[^`\n]*`|(\w{{1,40}}| )?(\[\^?(?:{_DOC})?{_NUMBERS}\]|\({_DOC}{_NUMBERS}\))", re.IGNORECASE)


def cited(result: Result) -> Result:
    """The result with markers in its answer, and with every passage that they name among its sources."""
    if result.answer is None:
        return result
    if result.steps[-1].direct:  # it has no sources, but a model may copy a marker from the conversation
        return replace(result, answer=unmarked(result.answer, ()))
    trajectory = Trajectory(result.question, result.steps)
    sources = list(result.sources)

    def marked(sentence: str) -> str:
        support = _support(sentence, trajectory)
        sources.extend(passage for passage in support if passage not in sources)
        markers = "".join(f"[{number}]" for number, passage in enumerate(sources, 1) if passage in support)
        body = sentence.rstrip(f"{_STOPS} :|")
        return f"{body} {markers}{sentence[len(body) :]}" if markers else sentence

    def prose(text: str) -> str:
        done = []
        for sentence in sentences(text):
            gap, _, text = text.partition(sentence)
            done += [gap, marked(sentence)]
        return "".join([*done, text])

    answer = unmarked(result.answer, trajectory.passages)
    if answer.endswith(tuple(_STOPS)) or len(words(answer)) > _PHRASE_WORDS:  # a bare name or number is no sentence
        answer = "".join(part if n % 2 else prose(part) for n, part in enumerate(_FENCED.split(answer)))
    others = tuple(passage for passage in result.passages if passage not in sources)
    return replace(result, answer=answer, sources=tuple(sources), passages=others)


def unmarked(answer: str, passages: Sequence[Passage]) -> str:
    """An answer without the markers that its writer put in. Code and quoted data, such as argv[1], are not markers."""

    def kept(match: re.Match[str]) -> str:
        word, marker = (match[1] or "").strip(), match[2]
        if marker is None or ((word or "," in marker) and any(word + marker in item.text for item in passages)):
            return match[0]
        return word

    parts = _FENCED.split(answer)
    return "".join(part if n % 2 else _MARKER.sub(kept, part) for n, part in enumerate(parts)).strip() or answer


def _support(sentence: str, trajectory: Trajectory) -> list[Passage]:
    """The passages whose sentences together say most of what this one says. None, if that is too little."""
    wanted, found = terms(sentence), set[str]()
    named, support = terms(" ".join(names(sentence))), list[Passage]()
    for quote in nearest(sentence, quotes(trajectory.passages), _QUOTES):
        new = (wanted & quote.terms) - found
        if new and (not support or len(new) > 1 or new & named):  # one ordinary word in common is chance
            found |= new
            support.append(quote.passage)
    support = list(dict.fromkeys(support))
    if not support or sentence.endswith(("?", "？")):
        return []
    if trajectory.steps[-1].label == "bad":  # then words from two passages may be just the fault that was found
        return support[:1] if wanted <= terms(support[0].whole) else []
    if is_foreign(f"{trajectory.question} {sentence}") != is_foreign(support[0].text):
        return support if found & named else []  # only names and numbers survive translation
    return (
        support if len(found) >= _ENOUGH * len(wanted) and not unknown_names(sentence, known_terms(trajectory)) else []
    )
