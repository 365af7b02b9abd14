"""A check: one yes-or-no question about a step, worded in one place for training and for serving."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from prostep.evidence.quotes import Quote
from prostep.text.transliteration import transliterate

Kind = Literal["fact", "answer", "claim", "conclusion", "reply", "extract", "search", "passage"]

GROUNDING: tuple[Kind, ...] = ("fact", "answer", "claim")
"""The kinds that ask whether passages support something. The others ask whether a step follows."""

FAULTS = {
    "person": "it is about someone or something else",
    "relation": "the passages relate these things differently",
    "number": "the passages give another number or date",
    "opposite": "the passages say the opposite",
    "missing": "the passages do not give it",
    "type": "it is not the kind of thing that was asked for",
    "early": "a link between the question and this answer is missing",
    "off": "it does not lead towards what the question asks",
}
"""The model's critique is the one word that it writes after "no". Each is a single T5 token."""

_IS_ANSWER = '{context} Based on this text, is "{statement}" the answer to "{question}"? yes or no'
_PROMPTS: dict[Kind, str] = {
    "fact": _IS_ANSWER,  # the context is from one passage
    "answer": _IS_ANSWER,  # from several
    "conclusion": _IS_ANSWER,  # the facts so far, and no passage
    "claim": '{context} Based on this text, is it true that "{statement}"? yes or no',
    "reply": '{statement} Does this text answer "{question}"? yes or no',
    "extract": '{context} Does this text answer "{question}"? yes or no',  # a reply that is quoted from one passage
    "search": 'Question: {question} So far: {context} Is "{statement}" a useful next search? yes or no',
    "passage": '{context} Does this text help to answer "{question}"? yes or no',
}
_FIELD_CHARACTERS = 400


@dataclass(frozen=True)
class Veto:
    """A fault that code found. The check fails, whatever a model says."""

    reason: str
    refutes: bool | None = True
    """False if it only casts doubt, as when two sources disagree. None if it refutes where the model says no too."""


@dataclass(frozen=True)
class Check:
    """What a model is asked, and what is weighed with its reply."""

    kind: Kind
    subject: str
    """What is judged, in the words that a reason shows."""
    context: str = ""
    statement: str = ""
    question: str = ""
    signals: Mapping[str, float] = field(default_factory=dict)
    """Causes for doubt, as `signals.SIGNALS` describes them."""
    evidence: tuple[Quote, ...] = ()
    """The sentences of the context that bear on it, the closest first."""
    veto: Veto | None = None
    verbatim: bool = False
    """Whether it is a sentence of a quotation. No model is asked about it, and only a veto can fail it."""

    @property
    def prompt(self) -> str:
        """The check as a question for a T5 model."""
        return _PROMPTS[self.kind].format(
            context=transliterate(self.context),
            statement=transliterate(_clipped(self.statement)),
            question=transliterate(_clipped(self.question)),
        )

    @property
    def hypothesis(self) -> str:
        """A grounding check as a sentence that its context should entail."""
        if self.kind == "claim":
            return self.statement
        return f'The answer to "{_clipped(self.question)}" is: {self.statement}'


def _clipped(text: str) -> str:
    """The question in a long message is at its start or at its end, so both are kept."""
    half = _FIELD_CHARACTERS // 2
    return text if len(text) <= _FIELD_CHARACTERS else f"{text[:half]} ... {text[-half:]}"
