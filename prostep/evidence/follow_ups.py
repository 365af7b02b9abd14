"""Rewrite a follow-up so that it stands alone, for the small models, which cannot follow a conversation.

This covers the two commonest kinds: a new subject for the last question, and a pronoun. Any other is left as it is,
and can be searched for together with the conversation's topic.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from prostep.schema.steps import Message, Trajectory
from prostep.text.words import STOP_WORDS, terms

_TURNS = 6
_CHARACTERS = 400
_OPENING = re.compile(r"(?:(?:and|so|ok|okay),? )?(?:(?:what|how) about|same for) |and (?:for )?", re.IGNORECASE)
_WHOLE_QUESTION = re.compile(r"(?:wh[a-z]{1,3}|how|is|are|was|were|do|does|did|can|has|have|will)\b", re.IGNORECASE)
_NAME = re.compile(r"(?:\b[Tt]he )?\b[A-Z][\w-]*(?: (?:(?:of|and|&) )?[A-Z0-9][\w-]*)*")
_NUMBER = re.compile(r"(?:\b(?:in|on|at) )?\b\d[\d.,:]*\b")
_PRONOUN = re.compile(r"\b(?:(?P<person>he|she|him|his|her)|its?)\b", re.IGNORECASE)
_POINTS_BACK = re.compile(
    r"\b(?:(?:he|she|him|his|her|its?|they|them|their|(?<!\bis )(?<!\bare )there)\b|th(?:at|is|ose|ese)(?: one)?\W*$)",
    re.IGNORECASE,
)
_POSSESSIVE = re.compile(r"(?:his|its|her(?= (?!(?:in|to|for|at|on|from|by)\b)\w))\b", re.IGNORECASE)
_OWN_SUBJECT = re.compile(r"\s(?:an?|any|my|our|each|every|when|if|after|before|while|because|once|and)\b")
_EMPTY_IT = re.compile(r"it(?: \w{1,20}){1,3} (?:to|that|if)\b", re.IGNORECASE)
_ASKS_FOR_A_THING = re.compile(r"(?:which|what) (?!is\b|was\b|are\b|does\b|did\b|year\b)", re.IGNORECASE)
_TWO_PEOPLE = re.compile(
    r"\b(?:husband|wife|spouse|marr|father|mother|son\b|daughter|brother|sister|boss|manage)|['’]s\b"
)
_FRAGMENT_WORDS = 3
_TOPIC_WORDS = 12
_NO_TOPIC = terms(
    "I me my we us our you your him those can could should would may must am not no yes ok please tell know want need "
    "about any more some if so"
)


def standalone(trajectory: Trajectory) -> Trajectory:
    """Return the trajectory with its question spelled out and no history, or unchanged if that cannot be done."""
    question = _rewritten(trajectory.question, trajectory.history[-_TURNS:])
    return trajectory if question == trajectory.question else replace(trajectory, question=question, history=())


def spelled_out(trajectory: Trajectory) -> Trajectory:
    """Return `standalone`, with a search for the question as it was typed counting as one for what it means."""
    alone = standalone(trajectory)
    if alone is trajectory:
        return trajectory
    steps = (
        replace(step, search=alone.question) if step.search == trajectory.question else step for step in alone.steps
    )
    return replace(alone, steps=tuple(steps))


def leans_on_history(trajectory: Trajectory) -> bool:
    """Return whether a question makes no sense without an earlier one: it is a fragment, or it points back."""
    question = trajectory.question[:_CHARACTERS]
    leans = len(question.split()) <= _FRAGMENT_WORDS or _OPENING.match(question) or _POINTS_BACK.search(question)
    return bool(leans) and any(role == "user" for role, _ in trajectory.history)


def needs_context(trajectory: Trajectory) -> bool:
    """Return whether searching for a question by itself is no use. Keywords, and a pronoun's own subject, will do."""
    if not leans_on_history(trajectory):
        return False
    question = trajectory.question[:_CHARACTERS]
    if _OPENING.match(question) or standalone(trajectory).question != trajectory.question:
        return True
    if pointer := _POINTS_BACK.search(question):
        return not _refers_within(question, pointer)
    return len(_topic(question)) < 2


def search_in_context(trajectory: Trajectory) -> str:
    """Return the question spelled out, or else with the conversation's topic in brackets after it.

    The earlier question itself is left out. With it, a reranker and a verifier would take its answer for this one's.
    """
    if (question := standalone(trajectory).question) != trajectory.question:
        return question
    turns, topic = trajectory.history[-_TURNS:], list[str]()
    for number in reversed([number for number, (role, _) in enumerate(turns) if role == "user"]):
        earlier = Trajectory(turns[number][1][-_CHARACTERS:], history=turns[:number])
        spelled = standalone(earlier)
        topic += [
            word for word in _topic(spelled.question) if not terms(word) <= terms(question) | terms(" ".join(topic))
        ]
        if not needs_context(spelled):
            break
    return f"{question} ({' '.join(topic[:_TOPIC_WORDS])})" if topic else question


def useful_search(trajectory: Trajectory) -> str:
    """Return the question if a search for it is of use, and else that search in context."""
    return search_in_context(trajectory) if needs_context(trajectory) else trajectory.question


def as_asked(trajectory: Trajectory) -> str:
    """Return the question. A follow-up that could not be rewritten means what its last search spelled out."""
    searches = [step.search for step in trajectory.steps if step.search]
    return searches[-1] if searches and leans_on_history(trajectory) else trajectory.question


def _topic(question: str) -> list[str]:
    """Return the words of a question that say what it is about."""
    found = (word.partition("'")[0].strip('.,;:!?"()') for word in question.replace("’", "'").split())
    return [word for word in found if terms(word) - _NO_TOPIC]


def _rewritten(question: str, history: Sequence[Message]) -> str:
    asked = [number for number, (role, _) in enumerate(history) if role == "user"]
    if not asked or max(len(question), len(history[asked[-1]][1])) > _CHARACTERS:
        return question
    last = _rewritten(history[asked[-1]][1], history[: asked[-1]])
    reply = next((text for role, text in history[asked[-1] :] if role == "assistant"), "")
    opening = _OPENING.match(question)
    rest = question[opening.end() :] if opening else question
    if opening and not _WHOLE_QUESTION.match(rest):
        return question if _PRONOUN.search(rest) else _with_subject(last, rest.rstrip("?. ")) or question
    pronoun = _PRONOUN.search(rest)
    if not pronoun or _refers_within(rest, pronoun):
        return question
    if not (referent := _referent(last, reply, person=bool(pronoun["person"]))):
        return question
    owner = "'s" if _POSSESSIVE.match(rest, pronoun.start()) else ""
    spelled = rest[: pronoun.start()] + referent + owner + rest[pronoun.end() :]
    return spelled[0].upper() + spelled[1:]


def _refers_within(question: str, pronoun: re.Match[str]) -> bool:
    """Whether a pronoun may mean something earlier in its own question, or nothing, as in "Is it safe to…"."""
    before = question[: pronoun.start()]
    owner = _POSSESSIVE.match(question, pronoun.start()) and terms(before)
    return bool(_names(before) or owner or _OWN_SUBJECT.search(before) or _EMPTY_IT.match(question, pronoun.start()))


def _with_subject(question: str, subject: str) -> str | None:
    """Put a new subject in place of the question's one name or number. With two to choose from, give up."""
    is_number = _NUMBER.fullmatch(subject)
    old = list(_NUMBER.finditer(question)) if is_number else _names(question)
    if len(old) != 1 or not (is_number or _NAME.fullmatch(subject)):
        return None
    bare_number = subject[0].isdigit() and old[0][0][0].isalpha()
    return question[: old[0].start() + 3 * bare_number] + subject + question[old[0].end() :]


def _referent(question: str, reply: str, *, person: bool) -> str | None:
    """The last answer, if it names what the pronoun can mean, and otherwise the last question's subject."""
    answer = reply[-_CHARACTERS:].rpartition(": ")[2].strip(". ")  # without its mark, if it was unverified
    if question.lower().startswith("who") if person else _ASKS_FOR_A_THING.match(question):
        return answer if _NAME.fullmatch(answer) and not (person and _TWO_PEOPLE.search(question)) else None
    names = _names(question)
    return names[0][0] if len(names) == 1 else None


def _names(question: str) -> list[re.Match[str]]:
    """The first word has its capital in any case, so the search starts after it."""
    found = _NAME.finditer(question, question.find(" ") + 1 or len(question))
    return [name for name in found if name[0] != "I" and name[0].lower() not in STOP_WORDS]
