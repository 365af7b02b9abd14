"""The pieces of text that `ProStep.stream_answer` yields while an answer is being written."""

from dataclasses import dataclass

from prostep.schema.steps import Passage


@dataclass(frozen=True)
class AnswerDelta:
    """The next piece of the reader's text. A question's pieces, joined, are its `Result.text`.

    Attributes:
        text: What to add to what the reader has been shown, with the space before it and its citation markers.
        sources: The passages that are cited so far. The marker `[n]` stands for `sources[n - 1]`.
        withdraws: Whether `text` is the notice that takes back all the pieces before it. An application that can redraw
            may clear them, and leave the notice out.
    """

    text: str
    sources: tuple[Passage, ...] = ()
    withdraws: bool = False


@dataclass(frozen=True)
class DraftDelta:
    """The next tokens that the policy has written. Nothing has judged them, so never show them as the answer.

    Attributes:
        tokens: One or more tokens, as the model wrote them, with its thought and its tags.
        reply: The number of the model's reply that they belong to, from 1. Several may be written at once.
    """

    tokens: str
    reply: int
