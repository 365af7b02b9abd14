"""Build the requests of one exchange with a chat model, each adjusted to what went wrong with the one before."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from prostep.models.chat.base import LIMIT_OPTIONS, MAX_TOKENS, ChatModel, ChatReply, ChatRequest
from prostep.models.chat.json_replies import JsonForm
from prostep.models.chat.reasoning import was_thinking
from prostep.schema.steps import Message

WHOLE = sys.maxsize
"""The context budget of a prompt from which nothing is cut."""
MARGIN = 0.95

_FORMAT = "response_format"
_MIN_CHARS = 250
_MIN_TOKENS = 64
_THINKING_TOKENS = 6400
"""The least reply limit for a model that has been cut off while it was thinking."""
_MOST_TOKENS = 25_600
_JSON_REMINDER = "Reply with one short JSON object."


class Exchange:
    """The prompt's size, the reply limit and the options for the next try.

    `prompt` is given the number of characters that the passages may have.
    """

    def __init__(
        self,
        model: ChatModel,
        prompt: Callable[[int], Sequence[Message]],
        max_chars: int,
        options: Mapping[str, Any],
        json_form: JsonForm | None = None,
    ) -> None:
        self._model, self._prompt, self._max_chars, self._options = model, prompt, max_chars, dict(options)
        self._json_form = json_form
        self._whole: tuple[Message, ...] = ()
        self._messages: tuple[Message, ...] = ()
        self._limit: int = max(model.learned.reply_limit, options.get("max_tokens", 0))
        self._ceiling = _MOST_TOKENS
        self._window = min(filter(None, (model.context_window, model.learned.context_window)), default=None)
        self._cut_for_window = False
        self._refused: set[str] = set()
        self._reminder = self._number = ""

    def request(self) -> ChatRequest:
        """Return the next request, with its prompt cut to leave the reply room in the context window."""
        limit = self._model.max_tokens or self._limit
        refused = self._refused | self._model.learned.refused
        holds = self._model.learned.needs_json and self._model.can_send(_FORMAT) and _FORMAT not in refused
        form = self._json_form if holds else None
        self._whole = tuple((form.prompt if form else self._prompt)(WHOLE))
        messages = self._render(form)
        if self._window:
            room = self._window - min(limit, self._window // 2)
            while (size := self._size(messages)) > room and self.shorten(room / size * MARGIN):
                messages, self._cut_for_window = self._render(form), True
            # The size is an estimate, so a prompt that cannot be cut any further is still sent.
            limit = min(limit, max(self._window - size, MAX_TOKENS))
        held = _held_to(form.schema) if form else {}
        options = self._model.accepted({**self._options, **held, "max_tokens": limit}, refused)
        # A user's limit can be the model's maximum, and reserving all of that would leave the search no budget.
        return ChatRequest(messages, options, reserve=min(limit, self._limit))

    @property
    def warning(self) -> str:
        """What the result should say if the last request is answered."""
        if self._messages == self._whole:
            return ""
        window = f", for a context window of {self._window} tokens" if self._cut_for_window else ""
        return f"passages or earlier turns were cut to fit the prompt of {self._model.name}{window}"

    def shorten(self, share: float) -> bool:
        """Keep only a share of the prompt. Return False if there is nothing left to cut."""
        if self._max_chars <= _MIN_CHARS:
            return False
        size = sum(len(text) for _, text in self._messages[1:])
        self._max_chars = int(min(self._max_chars, size) * share)
        return True

    def lower_limit(self) -> bool:
        """Halve a reply limit that had been raised, for good. Return False if it had not been."""
        if self._limit <= MAX_TOKENS:
            return False
        self._limit = self._ceiling = max(self._limit // 2, MAX_TOKENS)
        return True

    def raise_limit(self, request: ChatRequest, *, thinking: bool) -> bool:
        """Allow a longer reply than `request` did. Return False if the user or the server has ruled that out."""
        if self._model.max_tokens or LIMIT_OPTIONS.isdisjoint(request.options) or self._limit >= self._ceiling:
            return False
        self._limit = min(max(4 * self._limit, _THINKING_TOKENS if thinking else 0), self._ceiling)
        return True

    def fit_server(self, request: ChatRequest) -> bool:
        """Halve the prompt or the reply limit, whichever is larger. Return False if neither can be."""
        limit_is_larger = request.reserve > self._size(request.messages)
        return (limit_is_larger and self.lower_limit()) or self.shorten(0.5) or self.lower_limit()

    def fit_window(self, window: int) -> bool:
        """Fit the prompt to a context window that it has overflowed. Return False if there is nothing left to cut."""
        self._window, self._cut_for_window = min(window, self._window or window), True
        return self.shorten(0.75)

    def fit_budget(self) -> bool:
        """Shrink both the prompt and the reply limit. Return False if there is nothing left to cut."""
        self._limit = self._ceiling = max(self._limit * 3 // 4, _MIN_TOKENS)
        return self.shorten(0.5)

    def drop(self, options: frozenset[str]) -> None:
        """Leave out options that were refused. If the reply limit had been raised, it is its number that was."""
        if LIMIT_OPTIONS.isdisjoint(options) or not self.lower_limit():
            self._refused |= options

    def insist(self, reminder: str, tries: int, schema: Mapping[str, Any] | None) -> None:
        """Remind the model of the reply's form, and have the server hold it to a JSON schema if there is one."""
        self._reminder, self._number = reminder, f"(Try {tries + 1}.)"  # so that no cache repeats the reply
        if schema:
            self._options |= _held_to(schema)

    def prefer_json(self, reply: ChatReply) -> None:
        """Use the JSON form for this model from now on, if the server of its reply can hold it to that."""
        if self._json_form and reply.can_constrain:
            self._model.learned.needs_json = True

    def learn(self, reply: ChatReply) -> None:
        """Remember what led to a reply, for later exchanges.

        An option counts as refused only now, since an error can hold a word such as "stop" by chance.
        """
        learned = self._model.learned
        learned.refused.update(self._refused)
        if not reply.cut_off and was_thinking(reply):
            learned.reply_limit = max(learned.reply_limit, self._limit)

    def _render(self, form: JsonForm | None) -> tuple[Message, ...]:
        prompt, reminder = (form.prompt, _JSON_REMINDER) if form else (self._prompt, self._reminder)
        self._messages = self._whole if self._max_chars == WHOLE else tuple(prompt(self._max_chars))
        *earlier, (role, text) = self._messages
        return (*earlier, (role, f"{text}\n\n{reminder} {self._number}" if self._reminder else text))

    def _size(self, messages: tuple[Message, ...]) -> int:
        return self._model.estimate(ChatRequest(messages, {"max_tokens": MAX_TOKENS})).input_tokens


def _held_to(schema: Mapping[str, Any]) -> dict[str, Any]:
    return {_FORMAT: {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}}
