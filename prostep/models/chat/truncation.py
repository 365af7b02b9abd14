"""Tell from a reply's token counts that the server dropped a part of the prompt, which it does with no error."""

from collections.abc import Sequence

from prostep.schema.steps import Message

_OLLAMA_WINDOW = 4096
"""Ollama's context window on most machines, unless it is given another."""
_LEAST_COUNT = 1000
"""No server cuts a prompt to less by default. A lower count is of the tokens that were not in its cache."""
_EXAMPLE_TOKENS = 128
"""Ollama drops whole messages first, so a prompt this close to the window may have lost its example."""
_STEP_TOKENS = 400


def is_missing_text(messages: Sequence[Message], input_tokens: int) -> bool:
    """Return whether the server counted fewer tokens than any tokenizer makes of these messages."""
    words, characters = sum(len(text.split()) for _, text in messages), sum(len(text) for _, text in messages)
    return _LEAST_COUNT <= input_tokens < min(0.8 * words, characters / 6)


def ollama_window(input_tokens: int) -> int:
    """Return the smallest of the usual context windows that holds so many tokens."""
    return 1 << (input_tokens - 1).bit_length()


def filled_ollama_window(input_tokens: int, output_tokens: int, window: int | None) -> int | None:
    """Return the context window that Ollama seems to have cut a prompt to, or None if the counts show no cut.

    Older releases cut a prompt to the window. Newer ones cut it to half of it, and up to three tokens more.
    """
    window = window or max(_OLLAMA_WINDOW, ollama_window(input_tokens))
    full = input_tokens + min(output_tokens, _STEP_TOKENS) + _EXAMPLE_TOKENS > window
    return window if full or 0 <= input_tokens - window // 2 <= 3 else None
