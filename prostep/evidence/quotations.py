"""The forms of an answer that quotes its sources, in one place for the policy that writes it and the verifier.

One is an extract of a passage, perhaps after "Yes." or "No.". The other is a planner's yes or no, and then the
sentence behind each of its facts.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from prostep.evidence.claims import YES_NO
from prostep.evidence.extracts import source_of
from prostep.evidence.facts import facts_of
from prostep.evidence.follow_ups import standalone
from prostep.evidence.question_forms import needs_facts
from prostep.evidence.quotes import Quote, QuoteIndex
from prostep.evidence.reader import Reader
from prostep.runtime.tasks import Task
from prostep.schema.steps import Passage, Trajectory

_LEAD = re.compile(r"\A(Yes|No)\.(?: (?=[^\W\d_])|\n\n(?=\s*\S))")
_STANCE = re.compile(r"\W{0,4}(yes|no)\**(?:[,:;!]|\.(?! ?\d))", re.IGNORECASE)


def with_lead(stance: str, texts: Sequence[str]) -> str:
    """Return "Yes." or "No.", and then the texts. A list, a table or a block of code must start on its own line."""
    quoted = "\n\n".join(dict.fromkeys(texts))
    gap = " " if quoted[:1].isalpha() else "\n\n"
    return f"{stance.capitalize()}.{gap}{quoted}" if quoted else stance


def lead_of(answer: str) -> str | None:
    """Return the `yes` or `no` that `with_lead` would have put at the start of this answer."""
    return match[1].lower() if (match := _LEAD.match(answer)) else None


def stance_of(text: str) -> str | None:
    """Return the `yes` or `no` that a text opens with, as the answer in a list of FAQs may."""
    return match[1].lower() if (match := _STANCE.match(text)) else None


def extract_in(trajectory: Trajectory) -> tuple[Passage, Passage] | None:
    """Return the extract that a path's answer is, less any lead, and the passage that it is from.

    An answer that is drawn from facts is never one. Nor is the answer to a question that needs them, unless its
    thought is that no value was found.
    """
    step = trajectory.steps[-1]
    if not step.answer or step.kind != "whole":
        return None
    facts = facts_of(trajectory.steps)
    stands_in = [fact.value for fact in facts] == [None]
    if not stands_in and (facts or needs_facts(standalone(trajectory).question)):
        return None
    for text in dict.fromkeys([step.answer, _LEAD.sub("", step.answer)]):
        if source := source_of(text, trajectory.before.passages):
            return replace(source, text=text), source
    return None


def is_quotation(trajectory: Trajectory) -> bool:
    """Return whether the quoting policy's answer is in one of these forms, and so is no bare value."""
    return bool(lead_of(trajectory.steps[-1].answer or "") or extract_in(trajectory))


def sentences_behind(trajectory: Trajectory, reader: Reader) -> Task[list[Quote]]:
    """Return the sentence that each fact of a path was read from; with no facts, the one nearest to the question."""
    index = QuoteIndex((yield from reader.best_passages(trajectory)))
    wanted = [(fact.question, fact.value) for fact in facts_of(trajectory.steps) if fact.value]
    return [
        quote
        for question, value in wanted or [(trajectory.question, "")]
        for quote in index.nearest(f"{question} {value}", 1, "" if value.lower() in YES_NO else value)
    ]
