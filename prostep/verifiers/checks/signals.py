"""Cheap causes for doubt, which are weighed with a model's reply to a check.

Each is 0 where there is no such cause, and its weight is never positive. So a signal can lower a score, but cannot
accept a step: a trap shares nearly every word with its question.
"""

from collections.abc import Mapping

from prostep.evidence.claims import admits_gap, known_terms, unknown_names, unknown_run
from prostep.evidence.facts import facts_of
from prostep.evidence.reader import Reading
from prostep.schema.steps import Passage, Trajectory
from prostep.text.quantities import same_entity
from prostep.text.sentences import names
from prostep.text.words import contains_phrase, coverage, subject, terms
from prostep.verifiers.checks.check import Kind

_OF_A_VALUE = {
    "unsure": "How far the reader is from certain of this value.",
    "disagrees": "How sure the reader is of another value.",
    "echo": "The value only repeats words of the question.",
}
_OF_A_PASSAGE = {
    "behind": "How far the reranker puts the passage behind the best one.",
    "irrelevant": "How far the reranker's score falls short of a clear match.",
}
SIGNALS: Mapping[Kind, Mapping[str, str]] = {
    "fact": _OF_A_VALUE | _OF_A_PASSAGE,
    "answer": _OF_A_VALUE
    | {
        "unchained": "Facts were read on the way, and yet the answer is not drawn from them.",
        "hasty": "It needs several passages, and yet follows only one search.",
    },
    "claim": {
        "run": "The most terms in a row that nothing so far has given.",
        "invented": "It has a name or number that nothing so far has given.",
    },
    "conclusion": {},
    "reply": {"unasked": "The share of the question's terms that the answer does not take up."},
    "extract": {
        "unnamed": "The share of the question's names and numbers that its passage lacks.",
        "irrelevant": _OF_A_PASSAGE["irrelevant"],
    },
    "search": {
        "irrelevant": _OF_A_PASSAGE["irrelevant"],
        "repeat": "How close the query is to an earlier one.",
        "stale": "Its best passage had been found before, and no fact was read from that.",
        "stray": "The share of its terms that neither the question nor a fact has.",
        "gap": "Its thought admits that the last search failed.",
    },
    "passage": _OF_A_PASSAGE
    | {
        "untitled": "The question does not name the passage's subject.",
        "redundant": "The share of the question's terms that it does not add to the best other passage.",
    },
}
"""For each kind of check, the name and meaning of each of its signals."""

_CLEAR_MATCH = 5.0
"""A reranker's logit. Signals from it are divided by this, which brings them to the scale of the others."""


def of_value(question: str, value: str, reading: Reading) -> dict[str, float]:
    """Return the signals of a value that answers a question, where the reader found `reading`."""
    agrees = reading.value is not None and (reading.value == value or same_entity(reading.value, value))
    return {
        "unsure": 1 - reading.probability if agrees else 1.0,
        "disagrees": 0.0 if agrees else reading.probability,
        "echo": contains_phrase(question, value) and " or " not in question,
    }


def of_path(trajectory: Trajectory) -> dict[str, float]:
    """Return the signals of an answer that is read from several passages at once."""
    searches = sum(step.search is not None for step in trajectory.steps)
    return {"unchained": bool(facts_of(trajectory.steps)), "hasty": searches < 2}


def of_rank(passage: Passage, ranked: Mapping[Passage, float]) -> dict[str, float]:
    """Return the signals that the reranker gives for one of a search's passages."""
    return {
        "behind": (max(ranked.values()) - ranked[passage]) / _CLEAR_MATCH,
        "irrelevant": _shortfall(ranked[passage]),
    }


def of_claim(claim: str, known: frozenset[str]) -> dict[str, float]:
    """Return the signals of a claim, given the terms of the question, the conversation and the passages."""
    return {
        "run": max(0, min(unknown_run(claim, known), 6) - 1) / 3,  # one new word is a rewording
        "invented": bool(unknown_names(claim, known)),
    }


def of_cover(question: str, text: str) -> dict[str, float]:
    """Return the signal of an answer in prose, which should take up the whole question."""
    return {"unasked": 1 - coverage(question, text)}


def of_extract(question: str, source: Passage, relevance: float) -> dict[str, float]:
    """Return the signals of a part of a passage that is quoted as the answer."""
    return {
        "unnamed": 1 - coverage(" ".join(names(question)), source.whole),
        "irrelevant": _shortfall(relevance),
    }


def of_search(trajectory: Trajectory, ranked: Mapping[Passage, float]) -> dict[str, float]:
    """Return the signals of a trajectory's last search, given its ranked passages."""
    step, before = trajectory.steps[-1], trajectory.before
    query, facts = step.search or "", facts_of(trajectory.steps)
    earlier = [item.search for item in before.steps if item.search and item.search != trajectory.question]
    # An agent's links are in its passages. The planner's are its facts, and it looks for what its first search found.
    plans = bool(facts) or not (step.thought or earlier)
    linked = terms(" ".join([trajectory.question, *map(str, facts)])) if plans else known_terms(before)
    seen = {passage.whole for passage in before.passages}
    return {
        "irrelevant": _shortfall(max(ranked.values(), default=-_CLEAR_MATCH)),
        "repeat": max((min(coverage(query, other), coverage(other, query)) for other in earlier), default=0.0) ** 2,
        "stale": not plans and all(passage.whole in seen for passage in list(ranked)[:1]),
        "stray": len(terms(query) - linked) / max(1, len(terms(query))),
        "gap": admits_gap(step),
    }


def of_passage(question: str, passage: Passage, ranked: Mapping[Passage, float]) -> dict[str, float]:
    """Return the signals of a passage that is screened among others."""
    other = next((item.whole for item in ranked if item != passage), "")
    added = (terms(question) - terms(other)) & terms(passage.whole)
    return of_rank(passage, ranked) | {
        "untitled": not contains_phrase(question, subject(passage.title)),
        "redundant": 1 - len(added) / max(1, len(terms(question))),
    }


def _shortfall(relevance: float) -> float:
    return max(0.0, _CLEAR_MATCH - relevance) / _CLEAR_MATCH
