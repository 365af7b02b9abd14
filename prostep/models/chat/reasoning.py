"""Tell a model's reasoning from the rest of its reply."""

import re

from prostep.models.chat.base import ChatReply

_REASONING = re.compile(r"\A.*</think>|<think>.*\Z", re.DOTALL | re.IGNORECASE)


def without_reasoning(text: str) -> str:
    """Return a reply without the model's thinking, where it may try out labels and values that it does not mean."""
    return _REASONING.sub("", text)


def was_thinking(reply: ChatReply) -> bool:
    """Return whether most of a reply went on reasoning, be that hidden by the server or inside `<think>`."""
    shown = without_reasoning(reply.text)
    return not shown.strip() or reply.output_tokens > len(shown.encode(errors="replace")) // 2
