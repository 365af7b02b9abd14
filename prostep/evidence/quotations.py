"""The forms of an answer that quotes its sources, in one place for the policy that writes it and the verifier.

One is an extract of a passage, perhaps after "Yes." or "No.". Another is a planner's yes or no, and then the sentence
behind each of its facts. The last is the extract that a value was read from, in place of that value.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from prostep.evidence.claims import YES_NO
from prostep.evidence.extracts import extracts, source_of
from prostep.evidence.facts import facts_of, last_facts
from prostep.evidence.follow_ups import standalone
from prostep.evidence.question_forms import needs_facts
from prostep.evidence.quotes import Quote, QuoteIndex
from prostep.evidence.reader import Reader, found_for, passage_containing
from prostep.runtime.tasks import Task
from prostep.schema.steps import Passage, Trajectory
from prostep.text.words import contains_phrase, coverage, normalize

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
    answer, values = trajectory.steps[-1].answer or "", [fact.value for fact in last_facts(trajectory.steps)]
    for_a_value = values and answer not in values and source_of(answer, trajectory.before.passages)
    return bool(lead_of(answer) or extract_in(trajectory) or for_a_value)


def sentences_behind(trajectory: Trajectory, reader: Reader) -> Task[list[Quote]]:
    """Return the sentence that each fact of a path was read from; with no facts, the one nearest to the question."""
    index = QuoteIndex((yield from reader.best_passages(trajectory)))
    wanted = [(fact.question, fact.value) for fact in facts_of(trajectory.steps) if fact.value]
    return [
        quote
        for question, value in wanted or [(trajectory.question, "")]
        for quote in index.nearest(f"{question} {value}", 1, "" if value.lower() in YES_NO else value)
    ]


def extract_behind(trajectory: Trajectory, reader: Reader) -> Task[Passage | None]:
    """Return the extract that the last step's value was read from, if that one fact answers the question itself.

    It holds the sentence on which the fact is judged, so the fact's verdict is the extract's too.
    """
    facts = facts_of(trajectory.steps)
    if len(facts) != 1 or facts != last_facts(trajectory.steps):
        return None
    question, value = facts[0].question, facts[0].value
    if not value or value.lower() in YES_NO or normalize(question) != normalize(trajectory.question):
        return None
    ranked = yield from reader.rank(question, found_for(question, trajectory.before))
    if (source := passage_containing(value, list(ranked))) is None:
        return None
    nearest = QuoteIndex([source]).nearest(f"{question} {value}", 1, value)
    stating = [quote for quote in nearest if contains_phrase(quote.text, value)]  # it may be only in the title
    holding = [text for quote in stating for text in extracts(source) if quote.text in text]
    return replace(source, text=max(holding, key=lambda text: coverage(question, text))) if holding else None
