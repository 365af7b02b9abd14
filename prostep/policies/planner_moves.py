"""The planner's language, in one place for training and for serving.

The planner reads the question and the facts so far, never a passage, and writes one move:

    Where was #1 born?     ask this; `#n` stands for the value of fact n
    =                      ask the question itself
    answer #2              the answer is the value of fact 2
    lowest A | B           A or B, whichever has the lower value found; `highest` likewise
    same, different        yes or no: whether the two values found are the same, or differ
    all                    yes if every fact is a yes
    read                   read the answer from the passages behind the facts
    quote                  the answer is the last fact's value, given in its source's own sentences
    decline                the documents do not answer the question

It can only point at a fact, so it cannot invent one.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from prostep.evidence.facts import Fact, end_values
from prostep.schema.steps import Message
from prostep.text.quantities import compare, same_entity
from prostep.text.transliteration import respell, transliterate

STEP_FORMAT = "t5-plan-1"
ITSELF = "="

_REFERENCE = re.compile(r"#([1-9])\b")
_STAND_IN = re.compile(r"®([1-9])\b")
"""What `transliterate` makes of a "#1", so that the user's own is not taken for a reference."""
_SPELLED_STAND_IN = re.compile(r"\(R\)(?=[1-9]\b)")
_BARE_FINISHES = ("same", "different", "all", "read", "quote", "decline")
_MISTYPED_FINISH = re.compile(rf"\W*(?:answer|lowest|highest|null|{'|'.join(_BARE_FINISHES)})\b[^?]*", re.IGNORECASE)
_CHOICE = re.compile(r"(lowest|highest):? (.+?) ?\| ?(.+)")
_QUESTION_WORDS = 120
_HISTORY_WORDS = 30


@dataclass(frozen=True)
class Move:
    """`ask` and `answer` carry one text, `lowest` and `highest` carry two options, the others none."""

    kind: str
    texts: tuple[str, ...] = ()


def planner_input(question: str, facts: Sequence[Fact], history: Sequence[Message] = ()) -> str:
    parts = [f"{role}: {_clip(text, _HISTORY_WORDS)}" for role, text in history[-2:]]
    parts.append(f"question: {_clip(question, _QUESTION_WORDS)} facts:")
    for number, fact in enumerate(facts, 1):
        asked = ITSELF if fact.question == question else _clip(fact.question, _QUESTION_WORDS)
        parts.append(f"#{number} {asked} {transliterate(fact.value or 'nothing found')}.")
    return " ".join([*parts, "next:"])


def resolve(text: str, facts: Sequence[Fact]) -> str:
    """Replace each reference to one of the facts by its value."""
    values = {str(number): fact.value for number, fact in enumerate(facts, 1)}
    return _REFERENCE.sub(lambda match: values.get(match[1]) or match[0], text)


def write_move(move: str, known: int) -> str:
    """A sub-question or finish as the planner writes it, after `known` facts. One in that form is not changed."""
    if _REFERENCE.fullmatch(move):
        return f"answer {move}"
    if choice := _CHOICE.fullmatch(move):
        move = "{} {} | {}".format(*choice.groups())
    written = _STAND_IN.sub(lambda match: f"#{match[1]}" if int(match[1]) <= known else match[0], transliterate(move))
    return _SPELLED_STAND_IN.sub("®", written)


def read_move(reply: str, question: str, facts: Sequence[Fact], history: Sequence[Message] = ()) -> Move | None:
    """The move that a reply makes, or None if it points at a fact that is not there."""
    found = {str(number) for number, fact in enumerate(facts, 1) if fact.value}
    if not reply or not found.issuperset(_REFERENCE.findall(reply)):
        return None
    if reply == ITSELF:
        return Move("ask", (question,))
    if reply in _BARE_FINISHES:
        return Move(reply)
    source = " ".join([question, *(text for _, text in history[-2:]), *(fact.value or "" for fact in facts)])

    def spelled(text: str) -> str:
        parts = re.split(r"(#[1-9])\b", text)
        return "".join(resolve(part, facts) if n % 2 else respell(part, source) for n, part in enumerate(parts))

    if answer := re.fullmatch(r"answer (#[1-9])", reply):
        return Move("answer", (spelled(answer[1]),))
    if choice := _CHOICE.fullmatch(reply):
        return Move(choice[1], (spelled(choice[2]), spelled(choice[3])))
    return Move("ask", (spelled(reply),))


def can_make(move: str, question: str, facts: Sequence[Fact]) -> bool:
    """Whether a move is valid: it points only at facts with a value, and no finish comes first."""
    made = read_move(write_move(move, len(facts)), question, facts)
    if made is None or made.kind != "ask":
        return bool(made and facts)
    own = _REFERENCE.findall(" ".join([question, *(fact.value or "" for fact in facts)]))
    points_ahead = any(int(number) > len(facts) and number not in own for number in _REFERENCE.findall(move))
    return not (points_ahead or _MISTYPED_FINISH.fullmatch(move))


def conclude(move: Move, facts: Sequence[Fact]) -> str | None:
    """The answer that a last move gives. None if the facts do not give one."""
    if move.kind == "quote":
        return facts[-1].value if facts else None
    if move.kind == "answer":
        return move.texts[0]
    values = end_values(facts)
    if move.kind == "all" and values and {value.lower() for value in values} <= {"yes", "no"}:
        return "no" if any(value.lower() == "no" for value in values) else "yes"
    if len(values) != 2:
        return None
    if move.kind in ("same", "different"):
        return "yes" if same_entity(*values) == (move.kind == "same") else "no"
    if move.kind in ("lowest", "highest") and (order := compare(*values)):
        return move.texts[(order < 0) != (move.kind == "lowest")]
    return None


def _clip(text: str, words: int) -> str:
    return transliterate(" ".join(text.split()[:words]))
