"""Validate what a retriever returns, and give each passage an id that is unique within a result."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, count
from typing import Any

from prostep.errors import InputError
from prostep.schema.steps import Passage

MAX_PASSAGES = 50
"""The most passages that are kept from one search. Retrievers return the best first."""


class PassageRegistry:
    """The passages of one result."""

    def __init__(self) -> None:
        self._passages: dict[tuple[str, str], Passage] = {}
        self._ids: set[str] = set()

    def add(self, found: Any) -> tuple[Passage, ...]:
        """Register what one search returned, and return its passages without duplicates."""
        return tuple(dict.fromkeys(map(self._register, checked(found))))

    def _register(self, passage: Passage) -> Passage:
        """Return the one object that stands for this title and text. Two different passages never share an id."""
        key = passage.title, passage.text
        if key not in self._passages:
            name = passage.id or f"p{len(self._passages) + 1}"
            names = chain([name], (f"{name}#{n}" for n in count(2)))
            unique = next(id for id in names if id not in self._ids)
            self._ids.add(unique)
            self._passages[key] = replace(passage, id=unique)
        return self._passages[key]


def checked(found: Any) -> list[Passage]:
    """Return a retriever's output as passages, without the empty ones, or raise `InputError` if it is malformed."""
    if isinstance(found, str | Mapping) or not isinstance(found, Iterable):
        raise InputError(f"a retriever must return a list of Passage or str, not {type(found).__name__}")
    passages = []
    for item in found:
        passage = Passage(item) if isinstance(item, str) else item
        if not isinstance(passage, Passage):
            raise InputError(f"a retriever must return a list of Passage or str, not of {type(item).__name__}")
        if not isinstance(passage.text, str | None):
            raise InputError(f"a passage's text must be a string, not {passage.text!r:.60}")
        if passage.text and passage.text.strip():
            score = None if passage.score is None else float(passage.score)
            id = "" if passage.id is None else str(passage.id)
            passages.append(replace(passage, title=str(passage.title or ""), id=id, score=score))
    return passages[:MAX_PASSAGES]
